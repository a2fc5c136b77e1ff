# Runs the nox sessions that `nox -s plan` picks, one job each.
name: sessions

on:
  workflow_call:
    inputs:
      plan:
        description: A commit to compare with, or `latest`
        type: string
        required: true

permissions:
  contents: read

jobs:
  plan:
    runs-on: ubuntu-latest
    outputs:
      sessions: ${{ steps.plan.outputs.sessions }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - id: plan
        run: uv run nox -s plan -- "$PLAN"
        env:
          PLAN: ${{ inputs.plan }}

  run:
    name: ${{ matrix.session }}
    needs: plan
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        session: ${{ fromJSON(needs.plan.outputs.sessions) }}
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: astral-sh/setup-uv@v7
      - run: .ci/run -s "$SESSION"
        env:
          SESSION: ${{ matrix.session }}
