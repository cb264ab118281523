#!/usr/bin/env bash
# Installs evalgate into an environment of its own, and leaves the job's as it is.
set -euo pipefail

source_folder=$(cd "$(dirname "$0")/.." && pwd)

python=
for candidate in python3 python3.13 python3.12 python3.11 "${RUNNER_TOOL_CACHE:-/opt/hostedtoolcache}"/Python/3.*/*/bin/python3; do
  if "$candidate" -c 'import sys, venv; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
    python=$candidate
    break
  fi
done
if [[ -z $python ]]; then
  echo "::error title=evalgate::The runner has no Python 3.11 or later. Add actions/setup-python before this step."
  exit 2
fi

requirements=(--requirement "$source_folder/requirements/base.txt")
read -ra extras <<<"$(tr ',\n' '  ' <<<"${EXTRAS:-}")"
for extra in ${extras[@]+"${extras[@]}"}; do
  if [[ ! $extra =~ ^(azure|bedrock|langsmith|ray|redis|vertex)$ ]]; then
    echo "::error title=evalgate::The input extras takes azure, bedrock, langsmith, ray, redis and vertex."
    exit 2
  fi
  requirements+=(--requirement "$source_folder/requirements/$extra.txt")
done

environment=$(mktemp -d "${RUNNER_TEMP:-/tmp}/evalgate-env.XXXXXX")
unset PYTHONPATH PYTHONHOME
"$python" -I "$source_folder/requirements/install.py" "$environment" "${requirements[@]}"
echo "$source_folder" >"$("$environment/bin/python" -c 'import sysconfig; print(sysconfig.get_path("purelib"))')/evalgate.pth"
echo "python=$environment/bin/python" >>"$GITHUB_OUTPUT"
