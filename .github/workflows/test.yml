name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
    inputs:
      full:
        description: Also run the slow tests
        type: boolean

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: ${{ inputs.full && 180 || 45 }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      # Entries are named by their contents, so an older cache is always safe to start from.
      - uses: actions/cache@v4
        with:
          path: ~/.cache/baikal
          key: baikal-${{ runner.arch }}-${{ github.sha }}
          restore-keys: baikal-${{ runner.arch }}-
      - run: .ci/run ${{ inputs.full && '--full' || '' }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: junit
          path: build/junit.xml
