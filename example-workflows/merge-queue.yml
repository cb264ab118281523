# The queue honours a pull request's accept label.
name: evalgate

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  push:
    branches: [main]
  merge_group:

permissions:
  contents: read
  actions: read # to fetch the baseline
  pull-requests: write # to comment

concurrency:
  group: evalgate-${{ github.event.pull_request.number || format('{0}-{1}', github.event_name, github.sha) }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  evalgate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: org/evalgate@v1
        id: evalgate
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.evalgate.outputs.report-dir }}
        with:
          name: ${{ steps.evalgate.outputs.artifact-name }}
          path: ${{ steps.evalgate.outputs.report-dir }}
          overwrite: true
