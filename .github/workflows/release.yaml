name: Release

on:
  push:
    tags: ["v[0-9]+.[0-9]+.[0-9]+", "v[0-9]+.[0-9]+.[0-9]+-*"]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      - uses: actions/setup-go@v7
        with: {go-version-file: go.mod}
      # Without CI=true, a test that needs another program is skipped.
      - run: env -u CI make test

  publish:
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 60
    permissions:
      contents: write
      packages: write
    steps:
      - uses: actions/checkout@v7
        with: {persist-credentials: false}
      # A release is built from its source alone, without a cache that another run could have filled.
      - uses: actions/setup-go@v7
        with: {go-version-file: go.mod, cache: false}
      - name: Install Helm
        run: go install "helm.sh/helm/v4/cmd/helm@v$(sed -n 's/^helm_version=//p' .ci/run)"
      - name: Log in to the registry
        env:
          TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<< "$TOKEN"
      - name: Build everything, and push the image and the chart
        run: |
          repository=ghcr.io/${GITHUB_REPOSITORY,,}
          make dist VERSION="$GITHUB_REF_NAME" IMAGE="$repository" PUSH=true
          helm push dist/fleetsweep-*.tgz "oci://${repository%/*}/charts"
      - name: Publish the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          flags=(--verify-tag --generate-notes)
          if [[ $GITHUB_REF_NAME == *-* ]]; then flags+=(--prerelease); fi
          gh release create "$GITHUB_REF_NAME" "${flags[@]}" dist/*
