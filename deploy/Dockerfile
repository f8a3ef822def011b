# From the top of the checkout: docker build -f deploy/Dockerfile -t fleetsweep:0.1.0 .
FROM --platform=$BUILDPLATFORM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH VERSION=devel
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X github.com/fleetsweep/fleetsweep/cmd/internal/cli.version=$VERSION" -o /out/ ./cmd/fleetsweep

# It has CA certificates and time zones, and no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/fleetsweep /usr/local/bin/fleetsweep
USER 65532:65532
ENTRYPOINT ["fleetsweep"]
