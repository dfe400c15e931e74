name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  suite:
    name: Every test, on Debian
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    container:
      image: rust:1.95.0-bookworm
      # The tests make namespaces, and need orphans to be reaped.
      options: --privileged --init
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup component add clippy rustfmt
      - run: rustup target add x86_64-pc-windows-msvc aarch64-apple-darwin
      - run: tests/run

  build:
    name: Unit tests and a short run on ${{ matrix.system }}
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-24.04, macos-15, windows-2022]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 24
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: cargo test --locked -p gatepost-proto -p gatepost-client -p gatepost-daemon
        env:
          AWS_LC_SYS_PREBUILT_NASM: 1
      - run: cargo build --locked --bins
        env:
          AWS_LC_SYS_PREBUILT_NASM: 1
      - run: PATH=$PWD/target/debug:$PATH tests/scripts/smoke
