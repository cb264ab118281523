# Require the job `evalgate`. It refuses to pass without every shard.
name: evalgate

on:
  pull_request:
    types: [opened, synchronize, reopened, labeled, unlabeled]
  push:
    branches: [main]

permissions: {}

# Only a new commit cancels a run. A cancelled run of the same commit could fail the check.
concurrency:
  group: evalgate-${{ (github.event.action == 'opened' || github.event.action == 'synchronize') && format('pr-{0}', github.event.pull_request.number) || github.run_id }}
  cancel-in-progress: ${{ github.event.action == 'synchronize' }}

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # to fetch the baseline
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: org/evalgate@v1
        id: evalgate
        with:
          shard: ${{ matrix.shard }}/3
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.evalgate.outputs.report-dir }}
        with:
          name: ${{ steps.evalgate.outputs.artifact-name }}
          path: ${{ steps.evalgate.outputs.report-dir }}
          overwrite: true

  evalgate:
    needs: shard
    if: always() # A skipped job would count as passed.
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # to fetch the baseline
      pull-requests: write # to comment
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        with:
          pattern: evalgate-*-shard-*
          path: shards
      - uses: org/evalgate@v1
        id: evalgate
        with:
          reports: shards
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.evalgate.outputs.report-dir }}
        with:
          name: ${{ steps.evalgate.outputs.artifact-name }}
          path: ${{ steps.evalgate.outputs.report-dir }}
          overwrite: true
      # After a re-run, a shard that failed could still have the artifact of its first attempt.
      - run: test "$RESULT" = success
        env:
          RESULT: ${{ needs.shard.result }}
