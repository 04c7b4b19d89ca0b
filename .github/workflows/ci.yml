name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  all:
    name: All tests and linters
    runs-on: ubuntu-latest
    container:
      image: debian:12  # .ci/install-tools names Debian's packages
      options: --init --shm-size=1g
    timeout-minutes: 90
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends bzip2 ca-certificates curl git python3-dev python3-venv
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: .ci/run
      - run: ./release
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: dist/

  python:
    name: Python ${{ matrix.version }}
    runs-on: ubuntu-latest
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        version: ["3.12", "3.13", "3.14"]  # 3.11 is Debian's, above
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.version }}
      - run: ./run-tests
