import os
import re

import pytest
import yaml

from tests.helpers.github_server import FORK, TOKEN
from tests.helpers.project import REPOSITORY, numbered

pytestmark = pytest.mark.long

GATE = {"max_regression": 0.05, "min_pass_rate": 0.5}


def test_a_push_leaves_a_baseline_a_worse_change_fails_and_its_fix_edits_the_comment(
    project, repository, github
):
    project.recorded([True] * 4, gate=GATE)
    repository.push().exits(0)
    project.recorded([False] + [True] * 3, gate=GATE)
    worse = repository.pull_request().exits(1, "::error file=eval.yml,title=evalgate default::max_regression")
    assert worse.outputs == {
        "verdict": "fail",
        "pass-rate": "0.75",
        "mean-score": "0.75",
        "regression": "0.25",
        "report-dir": "evalgate-out/default",
        "artifact-name": "evalgate-default",
    }
    assert github.comments[0]["body"].startswith("<!-- evalgate:default -->")
    assert worse.job_summary.strip() in github.comments[0]["body"]
    project.recorded([True] * 4, gate=GATE)
    repository.pull_request().exits(0)
    assert ["quality held" in comment["body"] for comment in github.comments] == [True]


def test_on_a_push_a_regression_warns_and_a_failed_floor_still_leaves_a_baseline(project, repository):
    for outputs, code in (([True] * 4, 0), ([False] + [True] * 3, 0), ([False] * 4, 1)):
        project.recorded(outputs, gate=GATE | {"max_drift": False}, max_repeats=2)
        step = repository.push().exits(code, "::warning")
        assert (step.report["complete"], len(step.result["trials"])) == (True, 2)
    assert step.sha[:7] in repository.pull_request().job_summary


def test_the_target_gets_no_token_and_runs_no_workflow_command(project, repository):
    project.env |= {"GITHUB_TOKEN": TOKEN, "ALIAS": f"Bearer {TOKEN}", "ACTIONS_RUNTIME_TOKEN": "runtime"}
    project.suite(
        target={"command": "env > env.log; printf '::set-output name=a::b\\n##[error]x' >&2; exit 1"}
    )
    step = repository.push().exits(1)
    assert not re.search(f"{TOKEN}|ACTIONS_|INPUT_|GITHUB_OUTPUT", (project.path / "env.log").read_text())
    assert not re.search(r"::set-output|##\[", step.said)


def test_a_fork_without_a_key_replays_or_says_why_not(project, repository, model):
    project.suite(target={"model": "openai/m"}, gate=GATE)
    repository.push()
    project.env["OPENAI_API_KEY"] = ""
    repository.pull_request(repository.open_or_update(repository=FORK)).exits(0)
    project.suite(target={"model": "openai/m", "system": "New."}, gate=GATE)
    step = repository.pull_request(repository.open_or_update(repository=FORK)).exits(2)
    assert "could not be called: OPENAI_API_KEY is empty" in step.job_summary


@pytest.mark.slow
def test_setup_installs_apart_from_evalgate(project, repository):
    project.suite(
        app="import importlib.util as u, extra\ndef answer(text):\n    return u.find_spec('pydantic') or text"
    )
    repository.push(
        setup='touch "$(python -c "import site; print(site.getsitepackages()[0])")/extra.py"'
    ).exits(0)


def test_shards_and_their_merge(project, repository, github):
    project.suite(numbered(6), gate=GATE)
    repository.push()
    pull = repository.open_or_update()
    names = [repository.pull_request(pull, shard=f"{n}/2").exits(0).outputs["artifact-name"] for n in (1, 2)]
    assert (names, github.comments) == (["evalgate-default-shard-1", "evalgate-default-shard-2"], [])
    assert repository.pull_request(pull, reports="evalgate-out/*-shard-*").exits(0).report["total"] == 6
    for reports in ("evalgate-out/default-shard-1", "nowhere"):
        assert repository.pull_request(pull, reports=reports).exits(3).outputs["verdict"] == "inconclusive"
        assert "inconclusive" in github.comments[0]["body"]


@pytest.mark.parametrize(
    "inputs", [{"comment": "yes"}, {"cache": "no"}, {"shard": "x"}, {"config": "none.yml"}]
)
def test_a_bad_input_is_refused(project, repository, inputs):
    project.suite()
    assert "could not run" in repository.push(**inputs).exits(2).job_summary


def test_no_file_of_roots_is_left(project, repository):
    if os.geteuid():
        pytest.skip("only root can own files that the runner cannot remove")
    os.chown(project.suite(target={"command": "mkdir made; cat"}).path, 1001, 1001)
    repository.push().exits(0)
    assert {path.lstat().st_uid for path in project.path.rglob("*")} == {1001}


def test_both_actions_have_the_same_inputs_and_outputs():
    container, host = (
        yaml.safe_load((REPOSITORY / name).read_text()) for name in ("action.yml", "host/action.yml")
    )
    assert host["inputs"] == container["inputs"] | {"upload": host["inputs"]["upload"]}
    assert host["outputs"].keys() == container["outputs"].keys()
    passed = host["runs"]["steps"][1]["env"]
    assert all(
        passed[f"INPUT_{name.upper().replace('-', '_')}"] == f"${{{{ inputs.{name} }}}}"
        for name in container["inputs"].keys() - {"extras"}
    )
