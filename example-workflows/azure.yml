# Logs in to Azure without a key. That needs the host action, which sees the login of the Azure CLI.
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
      - uses: azure/login@v3
        if: ${{ !github.event.pull_request.head.repo.fork }} # A fork gets no login, and can only replay.
        with:
          client-id: ${{ vars.AZURE_CLIENT_ID }}
          tenant-id: ${{ vars.AZURE_TENANT_ID }}
          allow-no-subscriptions: true
      - uses: org/evalgate/host@v1
        with:
          extras: azure
        env:
          AZURE_OPENAI_ENDPOINT: ${{ vars.AZURE_OPENAI_ENDPOINT }}
          OPENAI_API_VERSION: "2024-10-21"
