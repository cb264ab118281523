name: evalgate
description: Block pull requests that lower the quality of an LLM feature or agent, and say why.
branding:
  icon: shield
  color: green

inputs:
  config:
    description: The suite's file. A glob, or a list with one on each line, runs several suites as one.
    default: eval.yml
  github-token:
    description: Reads the baseline and writes the comment. The target never gets it.
    default: ${{ github.token }}
  setup:
    description: A shell line that installs the target's dependencies.
    default: ""
  baseline:
    description: A report.json or its folder, in place of the target branch's artifact.
    default: ""
  baseline-workflow:
    description: The workflow file whose pushes leave the baseline, if it is not this one.
    default: ""
  accept:
    description: true accepts a drop, and makes this run the reference that drift is measured from.
    default: "false"
  comment:
    description: Whether to comment on the pull request (true, false, or changes for no news of a plain pass).
    default: "true"
  cache:
    description: How recorded model calls are used (use, refresh, only or off). Default is eval.yml's.
    default: ""
  shard:
    description: I/N, to run one part of the suite and apply no rules.
    default: ""
  reports:
    description: Reports, folders or globs to merge and gate, instead of running.
    default: ""
  extras:
    description: Further parts of evalgate to install, from azure, bedrock, langsmith, ray, redis and vertex.
    default: ""

outputs:
  verdict:
    description: pass, fail or inconclusive. Empty for a shard, and when the suite could not run.
  pass-rate:
    description: From 0 to 1.
  mean-score:
    description: From 0 to 1.
  regression:
    description: The baseline's mean score minus this run's, on shared cases. Empty without a baseline.
  report-dir:
    description: The folder to upload. Empty when there is no report.
  artifact-name:
    description: The name to upload it under.

runs:
  using: docker
  image: Dockerfile
