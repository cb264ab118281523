# Gates a Vitest suite. eval.yml has `target: {results: results.xml}`.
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
      - run: npm ci
      # The gate says whether a failed test matters. It needs the exit code for errors outside the tests.
      - run: >-
          npx --no-install vitest run --reporter=junit --outputFile=results.xml
          || echo "EVALGATE_RUNNER_EXIT_CODE=$?" >> "$GITHUB_ENV"
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
      - uses: org/evalgate/host@v1
