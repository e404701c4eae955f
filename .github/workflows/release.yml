# A tag such as v0.2.0 publishes wheels, binaries and the image. A run by hand only builds them.
# It needs a trusted publisher on PyPI for the environment `release`, the variable IMAGE (the
# image's full name), and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, target: x86_64-unknown-linux-gnu }
          - { runner: ubuntu-24.04-arm, target: aarch64-unknown-linux-gnu }
          - { runner: macos-15-intel, target: x86_64-apple-darwin }
          - { runner: macos-15, target: aarch64-apple-darwin }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - uses: PyO3/maturin-action@v1
        with:
          target: ${{ matrix.target }}
          manylinux: "2_28"
          args: --release --out dist --interpreter python3.12
      # maturin takes jiter's optional pyo3 for a link to Python, which the binary does not have.
      - name: Mark the wheel as fit for every Python
        run: |
          python -m pip install wheel
          python -m wheel tags --remove --python-tag py3 --abi-tag none dist/*.whl
      - name: Try the wheel, and pack its binary
        env:
          TARGET: ${{ matrix.target }}
        run: |
          python3 -m venv trial
          trial/bin/pip install dist/*.whl
          trial/bin/hyperslab get --demo demo/climate.zarr/temperature --sel 0,45,:3
          cp trial/bin/hyperslab .
          tar -czf "hyperslab-$TARGET.tar.gz" hyperslab LICENSE-*
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: |
            dist/*.whl
            hyperslab-*.tar.gz

  image:
    strategy:
      matrix:
        include:
          - { runner: ubuntu-24.04, architecture: amd64 }
          - { runner: ubuntu-24.04-arm, architecture: arm64 }
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v5
      - env:
          TAG: hyperslab:${{ matrix.architecture }}
        run: |
          docker build --tag "$TAG" .
          docker run --rm "$TAG" info --demo demo
          docker save --output "${TAG/:/-}.image" "$TAG"
      - uses: actions/upload-artifact@v4
        with:
          name: image-${{ matrix.architecture }}
          path: "*.image"

  publish:
    if: github.ref_type == 'tag'
    needs: [build, image]
    runs-on: ubuntu-24.04
    environment: release
    permissions:
      contents: write
      id-token: write
    steps:
      - uses: actions/download-artifact@v5
        with:
          merge-multiple: true
      - uses: pypa/gh-action-pypi-publish@release/v1
      - name: Push the image
        env:
          IMAGE: ${{ vars.IMAGE }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
        run: |
          docker login --username "$REGISTRY_USER" --password-stdin "${IMAGE%%/*}" <<<"$REGISTRY_PASSWORD"
          tag=$IMAGE:${GITHUB_REF_NAME#v}
          for architecture in amd64 arm64; do
            docker load --input "hyperslab-$architecture.image"
            docker tag "hyperslab:$architecture" "$tag-$architecture"
            docker push "$tag-$architecture"
          done
          docker buildx imagetools create --tag "$tag" --tag "$IMAGE:latest" "$tag-amd64" "$tag-arm64"
      - name: Attach the binaries
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --notes "See CHANGELOG.md." hyperslab-*.tar.gz
