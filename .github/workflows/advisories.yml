name: Advisories

# An advisory may be published for a crate that has not changed, so this also runs each day.
on:
  push:
    branches: [main]
  pull_request:
  schedule:
    - cron: "17 5 * * *"

permissions:
  contents: read

env:
  RUSTUP_TOOLCHAIN: 1.95.0

jobs:
  advisories:
    name: Known faults in the crates that Gatepost uses
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - run: micromamba create --quiet --yes --prefix "$RUNNER_TEMP/deny" --channel conda-forge cargo-deny=0.19.0
      - run: PATH=$RUNNER_TEMP/deny/bin:$PATH cargo deny --locked check advisories
