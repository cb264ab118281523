# Logs in to AWS without a key.
# The cloud must trust two subjects: repo:OWNER/REPO:pull_request and repo:OWNER/REPO:ref:refs/heads/main.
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
  evalgate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      actions: read # to fetch the baseline
      pull-requests: write # to comment
      id-token: write # to log in without a key
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: aws-actions/configure-aws-credentials@v6
        if: ${{ !github.event.pull_request.head.repo.fork }} # A fork gets no login, and can only replay.
        with:
          role-to-assume: ${{ vars.AWS_ROLE }}
          aws-region: eu-west-1
      - uses: org/evalgate/host@v1
        with:
          extras: bedrock
        env:
          AWS_REGION: eu-west-1
          AWS_DEFAULT_REGION: eu-west-1
