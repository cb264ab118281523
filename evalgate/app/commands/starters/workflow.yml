name: evalgate

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  push:
    branches: [main]

permissions:
  contents: read
  actions: read # to fetch the baseline
  pull-requests: write # to comment

# Only a new commit cancels a run. A cancelled run of the same commit could fail the check.
concurrency:
  group: evalgate-${{ (github.event.action == 'opened' || github.event.action == 'synchronize') && format('pr-{0}', github.event.pull_request.number) || github.run_id }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}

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
        # options
      # A push to the main branch leaves the next baseline here.
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.evalgate.outputs.report-dir }}
        with:
          name: ${{ steps.evalgate.outputs.artifact-name }}
          path: ${{ steps.evalgate.outputs.report-dir }}
          overwrite: true
