name: evalgate on the host
description: evalgate for targets that need the job's own Python, Node or services. It uploads the artifact itself.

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
  upload:
    description: Whether to upload the artifact. With false, add an upload step of your own.
    default: "true"

outputs:
  verdict:
    description: pass, fail or inconclusive. Empty for a shard, and when the suite could not run.
    value: ${{ steps.evalgate.outputs.verdict }}
  pass-rate:
    description: From 0 to 1.
    value: ${{ steps.evalgate.outputs.pass-rate }}
  mean-score:
    description: From 0 to 1.
    value: ${{ steps.evalgate.outputs.mean-score }}
  regression:
    description: The baseline's mean score minus this run's, on shared cases. Empty without a baseline.
    value: ${{ steps.evalgate.outputs.regression }}
  report-dir:
    description: The folder to upload. Empty when there is no report.
    value: ${{ steps.evalgate.outputs.report-dir }}
  artifact-name:
    description: The name to upload it under.
    value: ${{ steps.evalgate.outputs.artifact-name }}

runs:
  using: composite
  steps:
    - name: Install evalgate
      id: install
      shell: bash
      env:
        EXTRAS: ${{ inputs.extras }}
      run: bash "$GITHUB_ACTION_PATH/install.sh"
    - name: Run evalgate
      id: evalgate
      shell: bash
      env:
        EVALGATE_PYTHON: ${{ steps.install.outputs.python }}
        INPUT_CONFIG: ${{ inputs.config }}
        INPUT_GITHUB_TOKEN: ${{ inputs.github-token }}
        INPUT_SETUP: ${{ inputs.setup }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_BASELINE_WORKFLOW: ${{ inputs.baseline-workflow }}
        INPUT_ACCEPT: ${{ inputs.accept }}
        INPUT_COMMENT: ${{ inputs.comment }}
        INPUT_CACHE: ${{ inputs.cache }}
        INPUT_SHARD: ${{ inputs.shard }}
        INPUT_REPORTS: ${{ inputs.reports }}
      run: |
        EVALGATE_HOST_PYTHON=$(command -v python || command -v python3 || true)
        export EVALGATE_HOST_PYTHON
        exec "$EVALGATE_PYTHON" -I "$GITHUB_ACTION_PATH/../entrypoint.py"
    - name: Upload the report
      if: ${{ !cancelled() && inputs.upload != 'false' && steps.evalgate.outputs.report-dir }}
      uses: actions/upload-artifact@v7
      with:
        name: ${{ steps.evalgate.outputs.artifact-name }}
        path: ${{ steps.evalgate.outputs.report-dir }}
        overwrite: true
