# Every package against whatever version of its framework is out today, its coverage,
# and the slow tests.
name: weekly

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  latest:
    uses: ./.github/workflows/sessions.yml
    with:
      plan: latest
