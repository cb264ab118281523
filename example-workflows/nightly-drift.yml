# Calls everything anew each night, so that a provider change shows sooner than `max_age` would show it.
name: evalgate drift

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
    inputs:
      accept:
        description: Accept the drop, and measure drift from here on.
        type: boolean

permissions:
  contents: read
  actions: read # to fetch the baseline

concurrency:
  group: evalgate-drift

jobs:
  drift:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: org/evalgate@v1
        id: evalgate
        with:
          cache: refresh
          accept: ${{ inputs.accept }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      # This becomes the baseline, which also keeps a quiet branch's from expiring.
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.evalgate.outputs.report-dir }}
        with:
          name: ${{ steps.evalgate.outputs.artifact-name }}
          path: ${{ steps.evalgate.outputs.report-dir }}
          overwrite: true
