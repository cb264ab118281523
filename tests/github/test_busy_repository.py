"""GITHUB_TOKEN has 1,000 requests an hour for a whole repository."""

import time

import pytest

from tests.helpers.server import Response

pytestmark = pytest.mark.long

TARGET, LIMIT = {"model": "openai/m"}, {"max_regression": 0}


def bury(github, artifacts=3000):
    """GitHub states no order, so these come first."""
    known = len(github.artifacts)
    for number in range(artifacts):
        run = github.add_run("pull_request", f"{number:040}", f"branch-{number}")
        github.add_artifact(run, "evalgate-default", b"")["expired"] = True
    github.artifacts[:] = github.artifacts[known:] + github.artifacts[:known]


def api_calls(github):
    return [request for request in github.requests if request.path.startswith("/api/")]


@pytest.mark.parametrize("artifacts", [0, 5000])
def test_an_ordinary_pull_request_makes_at_most_12_calls(project, model, repository, github, artifacts):
    project.suite(target=TARGET, gate=LIMIT)
    main = repository.push()
    project.suite(target=TARGET | {"system": "Be brief."}, gate=LIMIT)
    repository.pull_request()
    for number in range(20):
        github.add_run("push", main.sha, "main", path=f".github/workflows/other-{number}.yml")
    bury(github, artifacts)
    github.requests.clear()
    step = repository.on_a_new_machine().pull_request().exits(0, "quality held")
    assert step.stats["live_calls"] == 0
    assert len(api_calls(github)) <= 12


def test_a_baseline_far_back_is_still_found(project, repository, github):
    project.recorded([True], gate=LIMIT)
    repository.push()
    for _ in range(8):
        repository.advance()
    bury(github, 250)
    project.recorded([False], gate=LIMIT)
    repository.pull_request().exits(3, "dropped by 1.000", "8 commits behind")


@pytest.mark.parametrize("refused", ["actions/artifacts", "{archive_format}"])
def test_the_rate_limit_is_named_and_no_permission_is_blamed(project, repository, github, refused):
    project.recorded([True], gate=LIMIT)
    repository.push()
    headers = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3000}
    spent = Response({"message": "API rate limit exceeded for installation ID 1."}, 403, headers)
    github.interfere = lambda request, route: spent if route.endswith((refused, "comments")) else None
    step = repository.pull_request().exits(3, "look-up failed: GitHub's API rate limit is used up")
    assert "actions: read" not in step.said
    assert "pull-requests: write" not in step.said
