import subprocess

import pytest
import yaml

from tests.helpers.project import REPOSITORY

pytestmark = pytest.mark.long

GITLAB = REPOSITORY / "example-workflows/gitlab-ci.yml"
ACTIONS = [REPOSITORY / "action.yml", REPOSITORY / "host/action.yml"]
WORKFLOWS = [
    path
    for pattern in (
        "example-workflows/*.yml",
        ".github/workflows/*.yml",
        "evalgate/app/commands/starters/*.yml",
    )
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


@pytest.mark.parametrize("path", WORKFLOWS, ids=lambda path: path.name)
def test_a_label_cancels_no_run_of_the_same_commit(path):
    workflow = yaml.safe_load(path.read_text())
    if "labeled" in (workflow[True].get("pull_request") or {}).get("types", ()):
        assert workflow["concurrency"]["cancel-in-progress"] == "${{ github.event.action == 'synchronize' }}"
        assert workflow["concurrency"]["group"].endswith("|| github.run_id }}")


def test_a_runners_failing_tests_are_tolerated_and_its_crash_is_not():
    steps = yaml.safe_load((REPOSITORY / "example-workflows/promptfoo.yml").read_text())["jobs"]["evalgate"][
        "steps"
    ]
    tolerance = steps[-2]["run"].partition("||")[2]
    codes = [subprocess.call(["bash", "-ec", f"(exit {code}) || {tolerance}"]) for code in (0, 100, 2)]
    assert codes == [0, 0, 1]
