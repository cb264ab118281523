"""The real container and the real composite action, in the example workflows."""

import os

import pytest

from tests.support.act import ActRepository

pytestmark = pytest.mark.slow
GOOD, WORSE = "MIN_RELEVANCE = 1.5", "MIN_RELEVANCE = 3.0"


@pytest.fixture(autouse=True)
def _example(project, program):
    program("act")
    if not os.environ.get("DOCKER_HOST"):
        pytest.skip("DOCKER_HOST names no container engine")
    project.copy_example("support-bot")


def push_then_break(project, repository, github):
    repository.push().exits(0)
    assert github.artifacts[-1]["name"] == "evalgate-support-bot"
    project.edit("bot.py", GOOD, WORSE)
    step = repository.pull_request().exits(1)
    [comment] = github.comments
    assert "❌ support-bot: quality regressed" in comment["body"], step.said
    assert f"against `main` at `{repository.tips['main'][:7]}`" in comment["body"]
    assert github.artifacts[-1]["workflow_run"]["head_branch"] == "feature"


def test_the_container_blocks_a_worse_change_and_passes_its_fix(project, github):
    repository = ActRepository(project, github, "basic.yml")
    push_then_break(project, repository, github)
    project.edit("bot.py", WORSE, f"{GOOD}\nimport six")
    project.edit(
        ".github/workflows/evalgate.yml",
        "id: evalgate",
        "id: evalgate\n        with: {setup: pip install six}",
    )
    repository.pull_request().exits(0)
    assert ["✅ support-bot: quality held" in comment["body"] for comment in github.comments] == [True]


def test_the_host_action_uses_the_jobs_python_and_leaves_it_untouched(project, github):
    project.write("requirements.txt", "six\n")
    project.edit(
        "bot.py",
        "import re",
        "import re, six, importlib.util\nassert not importlib.util.find_spec('pydantic')",
    )
    push_then_break(project, ActRepository(project, github, "host.yml"), github)


def test_the_sharded_workflow(project, github):
    push_then_break(project, ActRepository(project, github, "sharded.yml"), github)
