name: Release

on:
  push:
    tags: ["v*"]
  workflow_dispatch:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0
  AWS_LC_SYS_PREBUILT_NASM: 1

defaults:
  run:
    shell: bash

jobs:
  build:
    name: Packages for ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-22.04, ubuntu-22.04-arm, macos-15, macos-15-intel, windows-2022]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: packaging/build
      - name: Go from an agent to a server with the wheel's programs
        run: |
          pip install --no-index target/packages/*.whl
          tests/scripts/smoke
          pip uninstall --yes gatepost
      - name: Install the npm package
        run: |
          npm install --global --ignore-scripts ./target/packages/*.tgz
          gatepost --version
      - uses: actions/upload-artifact@v4
        with:
          name: packages-${{ matrix.system }}
          path: target/packages/*
          if-no-files-found: error

  draft:
    name: Checksums, formula and a draft release
    needs: build
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: packages
          merge-multiple: true
      - name: Check that the tag is the programs' version
        run: test -f "packages/gatepost-${GITHUB_REF_NAME#v}-x86_64-unknown-linux-gnu.tar.gz"
      - run: packaging/index packages "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes packages/*
        env:
          GH_TOKEN: ${{ github.token }}
