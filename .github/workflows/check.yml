name: check

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/gradmark/ccache
            ~/.cache/gradmark/lint
          key: check-${{ github.sha }}
          restore-keys: check-
      # With CI set, the tests that read other tools' files from ../shared would fail here, and not skip.
      - run: env -u CI ./check
