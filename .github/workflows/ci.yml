name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  checks:
    name: ${{ matrix.os }}, ${{ matrix.dependencies }}
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        dependencies: [oldest, newest]
        include:
          - dependencies: oldest
            python: "3.11"
            constraints: .ci/oldest.txt
          - dependencies: newest
            python: "3.14"
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # asv reads the history
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: .ci/run
        shell: bash
        env:
          CONSTRAINTS: ${{ matrix.constraints }}
          PYTHON: python
