# A tag such as v0.2.0 publishes the image, the chart and the wheel, once the tests have passed.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yaml
    with:
      all: true

  publish:
    needs: test
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      packages: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: azure/setup-helm@v4
      - uses: docker/setup-qemu-action@v3
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ github.token }}

      - name: Name the release
        run: |
          {
            echo "VERSION=${GITHUB_REF_NAME#v}"
            echo "REGISTRY=ghcr.io/${GITHUB_REPOSITORY_OWNER,,}"
          } >> "$GITHUB_ENV"

      - name: Build the wheel, whose version must be the tag's
        run: |
          pipx run build --wheel
          test -e "dist/devwarden-$VERSION-py3-none-any.whl"

      - name: Package the chart, with this image as its default
        run: |
          yq --inplace '.image.repository = strenv(REGISTRY) + "/devwarden"' manifests/chart/values.yaml
          helm lint --strict manifests/chart
          helm package manifests/chart --destination dist

      - name: Build and push the image
        uses: docker/build-push-action@v6
        with:
          context: .
          file: Containerfile
          platforms: linux/amd64,linux/arm64
          tags: ${{ env.REGISTRY }}/devwarden:${{ env.VERSION }}
          labels: org.opencontainers.image.source=${{ github.server_url }}/${{ github.repository }}
          push: true

      - name: Push the chart
        run: helm push "dist/devwarden-$VERSION.tgz" "oci://$REGISTRY/charts"

      - name: Publish the release
        run: gh release create "$GITHUB_REF_NAME" dist/* --verify-tag --generate-notes
