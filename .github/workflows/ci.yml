name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    container:
      # .ci/run installs Debian's packages, and its tests make network namespaces.
      image: golang:1.27-bookworm
      options: --privileged
    steps:
      - uses: actions/checkout@v7
      # The checkout belongs to another user than the container's.
      - run: git config --global --add safe.directory "$PWD"
      - uses: actions/setup-node@v6
        with:
          node-version: 26
      - run: .ci/run
