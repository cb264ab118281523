"""On a pull request, no baseline is no pass."""

import re

import pytest

from tests.helpers.git_server import as_checked_out, serve_git
from tests.helpers.github_server import FORK, TOKEN, GitRepository
from tests.helpers.project import ECHO, numbered
from tests.helpers.server import Server, closed_url

pytestmark = pytest.mark.long

LIMIT = {"max_regression": 0.05, "min_pass_rate": 0.5}
DROP = [False] + [True] * 3


@pytest.fixture
def repository(project, github):
    return GitRepository(project, github)


@pytest.mark.parametrize(("outputs", "code"), [(DROP, 1), ([True] * 4, 0)])
@pytest.mark.parametrize("loss", ["expired", "renamed"])
def test_the_base_commit_is_run_in_place_of_a_lost_baseline(project, repository, loss, outputs, code):
    project.recorded([True] * 4, gate=LIMIT)
    repository.push().artifact["expired"] = loss == "expired"
    project.recorded(outputs, gate=LIMIT, name="default" if loss == "expired" else "other")
    repository.pull_request().exits(code, "Evaluating the base commit")


def test_a_stacked_change_is_not_blamed_for_its_parents_drop(project, repository):
    project.recorded([True] * 4, gate=LIMIT)
    repository.push()
    project.recorded(DROP, gate=LIMIT)
    repository.advance("parent")
    repository.pull_request(repository.open_or_update("parent")).exits(0, "quality held")
    project.recorded([False, *DROP[:3]], gate=LIMIT)
    assert repository.pull_request(repository.open_or_update("parent")).exits(1).verdict["regressed"] == [
        "c1"
    ]


def test_a_shallow_checkout_without_credentials_fetches_the_base_and_keeps_the_token_from_the_target(
    project, repository
):
    seen = project.scratch / "seen"
    app = f"import os\nprint(os.environ, file=open({str(seen)!r}, 'a'), flush=True)\n{ECHO}"
    project.suite(numbered(4), app, gate=LIMIT)
    base = repository.advance()
    project.edit("app.py", "return text", "return text.replace('0', '')")
    pull = repository.open_or_update()
    with Server(lambda request: serve_git(project, request)) as origin:
        as_checked_out(project, origin.url)
        repository.pull_request(pull).exits(1, f"against {base[:7]}", "quality regressed")
    assert not re.search(
        f"{TOKEN}|(?i:authorization)", seen.read_text() + (project.path / ".git/config").read_text()
    )


def test_a_fork_without_keys_and_a_sharded_workflow_are_inconclusive(project, repository, model):
    project.suite(numbered(2), target={"model": "anthropic/m"}, gate=LIMIT)
    repository.advance()
    pull = repository.open_or_update()
    repository.pull_request(pull, shard="1/1").exits(0)
    merged = {"reports": "evalgate-out/default-shard-1"}
    repository.pull_request(pull, **merged).exits(3, "No baseline yet", "evalgate-accept")
    repository.pull_request(pull, label="evalgate-accept", **merged).exits(0)
    del project.env["ANTHROPIC_API_KEY"], project.env["ANTHROPIC_BASE_URL"]
    project.env["HTTPS_PROXY"] = closed_url()  # Nothing may leave this machine, whatever goes wrong.
    repository.on_a_new_machine().pull_request(repository.open_or_update(repository=FORK)).exits(
        3, "this fork"
    )


@pytest.mark.parametrize("variable", ["GITHUB_BASE_REF", "CI_MERGE_REQUEST_IID"])
def test_the_command_line_needs_a_baseline_only_in_a_pull_requests_pipeline(project, variable):
    project.recorded([True], gate=LIMIT).run(out="main").exits(0, "not compared")
    project.env[variable] = "1"
    project.run().exits(3)
    project.run("--baseline", "main").exits(0)


def test_a_service_is_not_compared_with_itself(project):
    project.suite(target={"http": {"url": closed_url()}}).commit()
    project.run("--base", "HEAD").exits(2, "target.serve")


@pytest.mark.parametrize(("is_kept", "code"), [(True, 1), (False, 3)])
def test_a_rerun_of_an_unrecorded_service_without_a_comment_is_no_second_chance(
    project, repository, github, is_kept, code
):
    with Server(lambda request: answer(request.body["input"])) as service:
        project.suite(numbered(4), target={"http": {"url": service.url}}, gate=LIMIT)
        answer = str
        repository.push()
        answer = lambda text: text.replace("0", "")  # noqa: E731
        first = repository.pull_request(comment="false").exits(1)
        if not is_kept:
            github.artifacts.remove(first.artifact)
        answer = str
        repository.rerun(first).exits(code)
        repository.pull_request(comment="false").exits(0)
