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
        system: [ubuntu-24.04, ubuntu-24.04-arm, macos-15, macos-15-intel, windows-2022]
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
      - name: Install the npm packages
        run: |
          npm install --global --ignore-scripts ./target/packages/*.tgz
          gatepost --version
          npm uninstall --global gatepost
          npm install --global --ignore-scripts --offline ./target/packages/npm/*.tgz
          gatepost --version
      - name: Leave the npm package that chooses a platform to one system
        if: matrix.system != 'ubuntu-24.04'
        run: rm target/packages/npm/gatepost-[0-9]*.tgz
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
      - name: Check that each platform has its npm package
        run: |
          tar -xzOf "packages/npm/gatepost-${GITHUB_REF_NAME#v}.tgz" package/package.json |
            jq -r '.optionalDependencies | to_entries[] | "packages/npm/\(.key)-\(.value).tgz"' | xargs ls
      - run: packaging/index packages "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes packages/gatepost* packages/SHA256SUMS
        env:
          GH_TOKEN: ${{ github.token }}
