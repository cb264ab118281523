import shutil

import pytest

from tests.helpers.github_server import FORK, refusal, zipped

pytestmark = pytest.mark.long

LIMIT = {"max_regression": 0.05}


@pytest.fixture(autouse=True)
def _suite(project):
    project.recorded([True] * 4, gate=LIMIT)


def against(step):
    return step.job_summary.partition("against ")[2].partition("\n")[0]


def test_the_baseline_is_that_of_the_merges_first_parent_whatever_the_order(repository, github):
    repository.push()
    wanted = repository.push()
    pull = repository.open_or_update()
    newer = repository.push()
    github.artifacts.reverse()
    github.artifacts[:0] = [newer.artifact] * 150
    assert against(repository.pull_request(pull).exits(0)) == f"`main` at `{wanted.sha[:7]}`"


def test_expired_incomplete_and_missing_runs_are_walked_past(project, repository, github):
    wanted = repository.push()
    repository.push().artifact["expired"] = True
    filtered = project.run("--id", "c0").text("report.json")
    github.archives[repository.push().artifact["id"]] = zipped({"report.json": filtered})
    for _ in range(40):
        repository.advance()
    assert against(repository.pull_request().exits(0)) == f"`main` at `{wanted.sha[:7]}`, 42 commits behind"
    assert len(github.requests) < 40


@pytest.mark.parametrize(
    "origin",
    [
        {"event": "push", "branch": "main", "repository": FORK},
        {"event": "pull_request", "branch": "main"},
        {"event": "pull_request_target", "branch": "main"},
        {"event": "push", "branch": "other"},
        {"event": "push", "branch": "main", "path": ".github/workflows/other.yml"},
    ],
)
def test_an_untrusted_run_is_no_baseline(project, repository, github, origin):
    archive = zipped({"report.json": project.run().text("report.json")})
    github.add_artifact(github.add_run(sha=repository.advance(), **origin), "evalgate-default", archive)
    step = repository.pull_request().exits(3, "No baseline yet", "actions/upload-artifact")
    assert step.outputs["verdict"] == "inconclusive"


def test_a_failed_look_up_is_told_from_no_baseline(project, repository, github):
    project.recorded([True], gate=LIMIT | {"min_pass_rate": 1})
    assert "No baseline yet" in repository.pull_request().exits(3).job_summary
    for status, phrase in ((500, "look-up failed"), (403, "actions: read")):
        github.interfere = lambda request, route, status=status: "artifacts" in route and refusal(status)
        assert phrase in repository.pull_request().exits(3).job_summary


def test_a_release_branch_has_its_own_baseline_and_a_stacked_change_the_trunks(repository):
    trunk, release = repository.push(), repository.push("release")
    assert (
        against(repository.pull_request(repository.open_or_update("release")))
        == f"`release` at `{release.sha[:7]}`"
    )
    repository.advance("lower")
    stacked = repository.pull_request(repository.open_or_update("lower"))
    assert against(stacked) == f"`main` at `{trunk.sha[:7]}`, 1 commit behind"


def test_an_archives_paths_and_sizes_are_not_trusted(project, repository, github):
    base = repository.push()
    files = {"report.json": base.text("report.json"), "../../escaped": "x", f"{project.path}/escaped": "x"}
    github.archives[base.artifact["id"]] = archive = zipped(files)
    repository.pull_request().exits(0)
    assert not list(project.path.parent.rglob("escaped"))
    directory = archive.index(b"PK\x01\x02")
    github.archives[base.artifact["id"]] = (
        archive[: directory + 24] + b"\xf0\xff\xff\xff" + archive[directory + 28 :]
    )
    repository.pull_request().exits(3, "unpacks to more than")
    github.archives[base.artifact["id"]] = b"no archive"
    repository.pull_request().exits(3, "damaged archive")


def test_missing_baseline_run_evaluates_the_base_commit_of_a_shallow_checkout(project, repository, tmp_path):
    gate = LIMIT | {"missing_baseline": "run"}
    base = project.recorded([True], gate=gate).commit()
    project.git("checkout", "--quiet", "-b", "feature")
    project.recorded([False], gate=gate).commit()
    project.git("checkout", "--quiet", "-b", "merge", "main")
    project.git("merge", "--quiet", "--no-ff", "--no-edit", "feature")
    project.git("clone", "--quiet", "--depth=1", project.path.as_uri(), tmp_path / "shallow")
    pull = repository.open_or_update() | {"merge_commit_sha": project.git("rev-parse", "HEAD")}
    project.path = tmp_path / "shallow"
    assert against(repository.pull_request(pull).exits(1)) == f"`{base[:7]}`"


def test_recordings_flow_to_a_pull_request_and_never_back(project, repository, model):
    def live_calls(step):
        return step.exits(0).stats["live_calls"]

    project.suite(target={"model": "openai/m"}, gate=LIMIT)
    assert live_calls(repository.push()) == 1
    assert live_calls(repository.pull_request()) == 0
    project.suite(target={"model": "openai/m", "system": "New."}, gate=LIMIT, repeats=1)
    assert live_calls(repository.pull_request()) == 1
    shutil.move(project.path / ".evalgate", project.scratch)
    assert live_calls(repository.pull_request()) == 0
    shutil.copytree(project.scratch / ".evalgate", project.path / ".evalgate", dirs_exist_ok=True)
    assert live_calls(repository.push()) == 1


def test_a_nightly_refresh_catches_drift(project, repository, model):
    project.suite(target={"model": "openai/m"}, gate=LIMIT)
    repository.push()
    model.answer = lambda call: "drifted"
    repository.push().exits(0)
    for _ in range(2):
        night = repository.push(event="schedule", path=".github/workflows/nightly.yml", cache="refresh")
        night.exits(1, "max_regression").run["conclusion"] = "failure"


@pytest.mark.parametrize("refused", ["actions/runs", "commits"])
def test_a_refusal_half_way_is_a_failed_look_up(project, repository, github, refused):
    project.recorded([True], gate=LIMIT | {"min_pass_rate": 1})
    repository.push()
    github.interfere = lambda request, route: refused in route and refusal(403)
    repository.pull_request().exits(3, "look-up failed")


def test_a_shards_failed_look_up_is_not_lost(project, repository, github):
    repository.push()
    project.recorded([True] * 4, scorers=[{"type": "includes"}], gate=LIMIT | {"min_pass_rate": 0})
    pull = repository.open_or_update()
    github.interfere = lambda request, route: "artifacts" in route and refusal(403)
    repository.pull_request(pull, shard="1/1").exits(0, "look-up failed")
    github.interfere = lambda request, route: None
    repository.pull_request(pull, reports="evalgate-out/default-shard-1").exits(3)


def test_a_merge_group_is_compared_with_the_one_ahead(project, repository, github):
    def queued(parent):
        sha, branch = repository.commit(parent), "gh-readonly-queue/main/pr-7-abc"
        group = {"base_sha": parent, "base_ref": "refs/heads/main", "head_ref": branch}
        return repository.start(
            github.add_run("merge_group", sha, branch), sha, branch, {"merge_group": group}, {}
        )

    trunk = repository.push()
    repository.open_or_update()
    project.recorded([False, True, True, True], gate=LIMIT)
    ahead = queued(trunk.sha).exits(1)
    ahead.run["conclusion"] = "success"  # As if it had been accepted.
    queued(ahead.sha).exits(0)
    ahead.run["conclusion"] = "failure"
    queued(ahead.sha).exits(3, "dropped by 0.250", "1 commit behind")


def test_the_target_branch_is_not_passed_off_as_the_pull_request(project, repository, github):
    sha, event = project.commit(), {"pull_request": repository.open_or_update()}
    repository.start(github.add_run("pull_request_target", sha, "main"), sha, "main", event, {}).exits(
        2, "`pull_request`"
    )
