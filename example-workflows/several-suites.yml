# Each suite needs its own `name`. Require the job `evalgate`.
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
  suite:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # to fetch the baseline
      pull-requests: write # to comment
    strategy:
      fail-fast: false
      matrix:
        config: [evals/faq/eval.yml, evals/summaries/eval.yml]
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: org/evalgate@v1
        id: evalgate
        with:
          config: ${{ matrix.config }}
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() && steps.evalgate.outputs.report-dir }}
        with:
          name: ${{ steps.evalgate.outputs.artifact-name }}
          path: ${{ steps.evalgate.outputs.report-dir }}
          overwrite: true

  evalgate:
    needs: suite
    if: always() # A skipped job would count as passed.
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - run: test "$RESULT" = success
        env:
          RESULT: ${{ needs.suite.result }}
