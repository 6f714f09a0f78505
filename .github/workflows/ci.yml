name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  RUST_VERSION: 1.95.0

jobs:
  linux:
    name: Linux (${{ matrix.steps || 'default steps' }})
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        steps: ["", containers, install, kernels, limits, platforms]
    # .ci/run unpacks Debian 12's packages. Docker's own filter would hide what ours lets through,
    # and the soak makes namespaces and mounts.
    container:
      image: rust:1.95.0-bookworm
      options: --init --privileged
    steps:
      - run: apt-get update && apt-get install --yes --no-install-recommends python3-venv
      - run: rustup component add clippy rustfmt
      - uses: actions/checkout@v5
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - run: .ci/run ${{ matrix.steps }}

  # Tests that need Linux or Unix are compiled out or shown as ignored here.
  tests:
    name: Tests (${{ matrix.system }})
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [macos-latest, windows-latest]
    defaults:
      run:
        shell: bash
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: rustup toolchain install "$RUST_VERSION" --profile minimal && rustup default "$RUST_VERSION"
      - run: cargo test --locked --no-fail-fast

  wheels:
    name: Wheel (${{ matrix.system }})
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        system: [ubuntu-latest, macos-latest, windows-latest]
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.10"
      - uses: PyO3/maturin-action@v1
        with:
          rust-toolchain: ${{ env.RUST_VERSION }}
          manylinux: "2_28"
          args: --release --out dist
      - name: Call a tool with the installed wheel
        run: |
          python -m pip install --no-index --find-links dist rappmcp
          mkdir "$RUNNER_TEMP/trial" && cd "$RUNNER_TEMP/trial"
          rappmcp init
          rappmcp call Hello --config rappmcp.toml --role reviewer
        env:
          RAPPMCP_OFFLINE: "1"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.system }}
          path: dist/*.whl
          if-no-files-found: error
