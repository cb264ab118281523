# Goes beside basic.yml. A fork's token cannot comment, so this posts its report.
# It runs none of the fork's code, and treats the report as untrusted data.
name: evalgate comment

on: # zizmor: ignore[dangerous-triggers] Only the default branch is checked out, and nothing is run.
  workflow_run:
    workflows: [evalgate]
    types: [completed]

permissions: {}

concurrency:
  group: evalgate-comment-${{ github.event.workflow_run.head_repository.id }}-${{ github.event.workflow_run.head_branch }}

jobs:
  comment:
    if: >-
      github.event.workflow_run.event == 'pull_request' &&
      github.event.workflow_run.conclusion != 'cancelled' &&
      github.event.workflow_run.head_repository.id != github.event.repository.id
    runs-on: ubuntu-latest
    timeout-minutes: 10
    permissions:
      contents: read
      actions: read # to fetch the report and the baseline
      pull-requests: write # to comment
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v8
        continue-on-error: true # Without a report, the comment says so.
        with:
          name: evalgate-default # evalgate-NAME
          path: untrusted-report
          run-id: ${{ github.event.workflow_run.id }}
          github-token: ${{ github.token }}
      - uses: org/evalgate@v1
        with:
          reports: untrusted-report
