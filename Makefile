MODULE    := github.com/fleetsweep/fleetsweep
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
STAMP      = -X $(MODULE)/cmd/internal/cli.version=$(VERSION)
RELEASE_BUILD   ?= CGO_ENABLED=0 go build -trimpath
RELEASE_LDFLAGS ?=

# The image is IMAGE:TAG, for the Linux ones among PLATFORMS. PUSH=true also pushes it.
IMAGE         ?= fleetsweep
TAG            = $(VERSION:v%=%)
IMAGE_ARCHIVE ?= dist/fleetsweep_$(VERSION)_oci.tar
IMAGE_PLATFORMS = $(filter linux/%,$(PLATFORMS))
# Helm wants a semantic version, which a checkout without a tag does not have.
CHART_VERSION  = $(if $(findstring .,$(TAG)),$(TAG),0.0.0-g$(TAG))

LINT_VERSION := 2.16.0
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

# ARGS goes to the program or to go test: make test ARGS='-run Force -v'.
ARGS ?=

.PHONY: help build test lint generate demo sandbox bench chaos dist archives image chart control-plane FORCE

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/fleetsweep
	go build -ldflags '$(STAMP)' -o bin/ ./cmd/fleetsweep

# -count=1, because go's test cache cannot see that the binary under test has changed.
test: control-plane ## Run the unit and end-to-end tests
	go test -count=1 -timeout 1h $$(go list ./... | grep -v /test/chaos) $(ARGS)
	go -C deploy/image test ./...

# A cache that two checkouts share returns the other's paths, which the exclusions do not match.
lint: ## Run the linters
	GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' $(GOLANGCI_LINT) run ./...
	cd deploy/image && GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' $(GOLANGCI_LINT) run ./...

generate: ## Rewrite the generated files
	go generate ./...

# Someone waits for these two, so all that they build is left unoptimized, but for the standard library.
QUICK_BUILD = GOFLAGS="$$(go env GOFLAGS) '-gcflags=all=-N -l -dwarf=false' -gcflags=std=-dwarf=false '-ldflags=-s -w'"

demo: ## Sweep a small fleet of real API servers
	$(info Building the demo. The first time, this takes some minutes.)
	@$(QUICK_BUILD) go run ./test/demo

sandbox: ## Start that fleet and leave it up to play with
	@$(QUICK_BUILD) go run ./test/demo -play

bench: ## Time fleetsweep against its peers; ARGS=-h lists the workloads
	@go run ./test/bench $(ARGS)

SCHEDULES ?= 1000
chaos: control-plane ## Run SCHEDULES seeded schedules of faults
	CHAOS_SCHEDULES=$(SCHEDULES) go test -count=1 -timeout 0 ./test/chaos $(ARGS)

dist: ## Build a release in dist/: an archive for each of PLATFORMS, the image, the chart and checksums
	rm -rf dist
	$(MAKE) archives $(if $(IMAGE_PLATFORMS),image) chart
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) fleetsweep* > checksums.txt

bin/release/%: FORCE
	GOOS=$(*D) GOARCH=$(*F) $(RELEASE_BUILD) -ldflags '-s -w $(STAMP) $(RELEASE_LDFLAGS)' -o $@/ ./cmd/fleetsweep

# git archive writes both formats, so no zip program is needed.
archives: $(PLATFORMS:%=bin/release/%)
	mkdir -p dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/} format=tar.gz; \
		if [ $$os = windows ]; then format=zip; fi; \
		git archive -o dist/fleetsweep_$(VERSION)_$${os}_$$arch.$$format --add-file bin/release/$$platform/* \
			HEAD config.yaml $(wildcard README.md LICENSE); \
	done

image: $(IMAGE_PLATFORMS:%=bin/release/%) ## Build the OCI image IMAGE as an archive; PUSH=true also pushes it
	mkdir -p $(dir $(IMAGE_ARCHIVE))
	go -C deploy/image run . -name '$(IMAGE):$(TAG)' -o '$(abspath $(IMAGE_ARCHIVE))' $(if $(filter true,$(PUSH)),-push) \
		-zoneinfo "$$(go env GOROOT)/lib/time/zoneinfo.zip" $(foreach p,$(IMAGE_PLATFORMS),'$p=$(CURDIR)/bin/release/$p/fleetsweep')

chart: ## Package the chart for that image, with Helm
	rm -rf bin/chart && mkdir -p bin && cp -R deploy/chart bin/chart
	sed 's|^  repository: .*|  repository: $(IMAGE)|' deploy/chart/values.yaml > bin/chart/values.yaml
	helm package bin/chart --version '$(CHART_VERSION)' --app-version '$(TAG)' --destination dist

control-plane: ## Build etcd and Kubernetes for the tests, once, into the user's cache
	@go run ./test/sandbox/prepare
