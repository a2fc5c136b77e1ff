# Every cell of the packages that a change touches.
name: tests

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: tests-${{ github.event.pull_request.number || github.sha }}
  cancel-in-progress: true

jobs:
  touched:
    uses: ./.github/workflows/sessions.yml
    with:
      plan: ${{ github.event.pull_request.base.sha || github.event.before }}
