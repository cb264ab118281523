import subprocess

import pytest
import yaml

from tests.support.project import REPOSITORY

pytestmark = pytest.mark.long

GITLAB = REPOSITORY / "example-workflows/gitlab-ci.yml"
ACTIONS = [REPOSITORY / "action.yml", REPOSITORY / "host/action.yml"]
WORKFLOWS = [
    path
    for pattern in ("example-workflows/*.yml", ".github/workflows/*.yml", "evalgate/cli/starters/*.yml")
    for path in sorted(REPOSITORY.glob(pattern))
    if path != GITLAB
]


def passes(*command):
    ended = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stdout + ended.stderr


@pytest.mark.parametrize(
    ("schema", "files"),
    [("github-actions", ACTIONS), ("github-workflows", WORKFLOWS), ("gitlab-ci", [GITLAB])],
)
def test_schemas(program, schema, files):
    passes(program("check-jsonschema"), "--builtin-schema", f"vendor.{schema}", *files)


@pytest.mark.slow
def test_actionlint(program):
    passes(program("actionlint"), *WORKFLOWS)


def test_zizmor(program):
    passes(
        program("zizmor"),
        "--offline",
        "--strict-collection",
        "--config",
        ".github/zizmor.yml",
        *WORKFLOWS,
        *ACTIONS,
    )


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_no_skipped_job_can_turn_the_check_green(path):
    workflow = yaml.safe_load(path.read_text())
    if check := workflow["jobs"].get("evalgate"):
        assert check.get("if") == ("always()" if "needs" in check else None)
        assert "labeled" in workflow[True]["pull_request"]["types"]  # To YAML 1.1, `on` is true.
    assert "concurrency" in workflow
    assert "permissions" in workflow
