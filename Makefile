MODULE    := github.com/fleetsweep/fleetsweep
VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
STAMP      = -X $(MODULE)/cmd/internal/cli.version=$(VERSION)
RELEASE_BUILD ?= CGO_ENABLED=0 go build -trimpath

LINT_VERSION := 2.16.0
GOLANGCI_LINT ?= go run github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(LINT_VERSION)

# ARGS goes to the program or to go test: make test ARGS='-run Force -v'.
ARGS ?=

.PHONY: help build test lint generate demo sandbox bench chaos dist control-plane

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' Makefile

build: ## Build bin/fleetsweep
	go build -ldflags '$(STAMP)' -o bin/ ./cmd/fleetsweep

# -count=1, because go's test cache cannot see that the binary under test has changed.
test: control-plane ## Run the unit and end-to-end tests
	go test -count=1 -timeout 20m $$(go list ./... | grep -v /test/chaos) $(ARGS)

# A cache that two checkouts share returns the other's paths, which the exclusions do not match.
lint: ## Run the linters
	GOLANGCI_LINT_CACHE='$(CURDIR)/bin/lint-cache' $(GOLANGCI_LINT) run ./...

generate: ## Rewrite the generated files
	go generate ./...

demo: ## Sweep a small fleet of real API servers
	@go run ./test/demo

sandbox: ## Start that fleet and leave it up to play with
	@go run ./test/demo -play

bench: ## Time fleetsweep against its peers; ARGS=-h lists the workloads
	@go run ./test/bench $(ARGS)

SCHEDULES ?= 1000
chaos: control-plane ## Run SCHEDULES seeded schedules of faults
	CHAOS_SCHEDULES=$(SCHEDULES) go test -count=1 -timeout 0 ./test/chaos $(ARGS)

# git archive writes both formats, so no zip program is needed.
dist: ## Build an archive for each of PLATFORMS, and checksums, in dist/
	rm -rf dist
	set -e; for platform in $(PLATFORMS); do \
		os=$${platform%/*} arch=$${platform#*/} format=tar.gz; \
		if [ $$os = windows ]; then format=zip; fi; \
		GOOS=$$os GOARCH=$$arch $(RELEASE_BUILD) -ldflags '-s -w $(STAMP)' -o dist/build/ ./cmd/fleetsweep; \
		git archive -o dist/fleetsweep_$(VERSION)_$${os}_$$arch.$$format --add-file dist/build/* \
			HEAD config.yaml $(wildcard README.md LICENSE); \
		rm -r dist/build; \
	done
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) fleetsweep_* > checksums.txt

control-plane: ## Build etcd and Kubernetes for the tests, once, into the user's cache
	@go run ./test/sandbox/prepare
