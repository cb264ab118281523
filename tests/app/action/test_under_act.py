"""The real container and the real composite action, in the example workflows."""

import os
import shutil

import pytest

from tests.helpers.act import ActRepository
from tests.helpers.git_server import as_checked_out, serve_git
from tests.helpers.github_server import FORK, WORKFLOW
from tests.helpers.project import numbered
from tests.helpers.server import Server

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
        "id: evalgate\n        with: {setup: pip install six, extras: vertex}",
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


@pytest.mark.parametrize("template", ["pytest", "node"])
def test_the_workflows_of_pytest_and_node(project, github, node_modules, template):
    (project.path / "eval.yml").unlink()
    project.evalgate("init", "--template", template).exits(0)
    repository = ActRepository(project, github, f"{template}.yml")
    project.write("requirements.txt", "pytest\n")
    if template == "node":
        repository.give_node("- run: npm ci", node_modules)
    with repository.without_act():
        repository.push().exits(0)
    project.edit("sample_app.mjs" if template == "node" else "sample_bot.py", "takes 5 days.", "takes long.")
    repository.pull_request().exits(1)
    assert "1 case regressed" in github.comments[0]["body"]


def test_the_nightly_run_is_compared_with_the_last_push(project, github):
    repository = ActRepository(project, github, "nightly-drift.yml")
    with repository.without_act():
        main = repository.push().exits(0)
    project.edit("bot.py", GOOD, WORSE)  # It stands for a provider's drift.
    run = github.add_run("schedule", main.sha, "main", path=".github/workflows/drift.yml")
    repository.start(run, main.sha, "refs/heads/main", {"schedule": "17 3 * * *"}, {}).exits(
        1, "quality regressed"
    )
    assert (github.artifacts[-1]["workflow_run"]["id"], github.comments) == (run["id"], [])


def test_a_merge_group_is_gated_without_a_comment(project, github):
    repository = ActRepository(project, github, "merge-queue.yml")
    with repository.without_act():
        main = repository.push().exits(0)
    project.edit("bot.py", GOOD, WORSE)
    repository.open_or_update()
    sha, branch = repository.commit(main.sha), f"gh-readonly-queue/main/pr-7-{main.sha}"
    group = {
        "base_sha": main.sha,
        "base_ref": "refs/heads/main",
        "head_sha": sha,
        "head_ref": f"refs/heads/{branch}",
    }
    event = {"action": "checks_requested", "merge_group": group}
    step = repository.start(github.add_run("merge_group", sha, branch), sha, group["head_ref"], event, {})
    step.exits(1, "quality regressed", f"against main at {main.sha[:7]}")
    assert not github.comments


def test_a_forks_comment_is_posted_by_the_second_workflow(project, github):
    repository = ActRepository(project, github, "fork-comments.yml")
    project.edit("eval.yml", "name: support-bot", "name: default")
    with repository.without_act():
        main = repository.push().exits(0)
        project.edit("bot.py", GOOD, WORSE)
        fork = repository.pull_request(repository.open_or_update(repository=FORK), comment="false").exits(1)
    project.git("reset", "--quiet", "--hard", main.sha)
    origin = {"head_repository": {"id": FORK, "owner": {"login": "visitor"}}, "actor": {"login": "visitor"}}
    event = {
        "action": "completed",
        "workflow_run": fork.run | origin | {"conclusion": "failure", "pull_requests": []},
    }
    run = github.add_run("workflow_run", main.sha, "main", path=".github/workflows/comment.yml")
    repository.start(run, main.sha, "refs/heads/main", event, {}).exits(1)
    assert "❌ default: quality regressed" in github.comments[0]["body"]


def test_the_pull_request_that_adds_evalgate_is_compared_with_its_base(project, github):
    suite = (project.path / "eval.yml").read_text()
    (project.path / "eval.yml").unlink()
    repository = ActRepository(project, github, "basic.yml")
    base = repository.advance()
    project.write("eval.yml", suite)
    project.edit("bot.py", GOOD, WORSE)
    repository.pull_request().exits(1, "Evaluating the base commit")
    assert "quality regressed" in github.comments[0]["body"]
    assert f"against `{base[:7]}`" in github.comments[0]["body"]


def test_the_container_gives_the_base_its_own_dependencies(project, github):
    """From one commit of a private repository, with no credentials stored."""
    repository = ActRepository(project, github, "basic.yml")
    setup = "id: evalgate\n        with: {setup: pip install -r requirements.txt}"
    project.edit(".github/workflows/evalgate.yml", "id: evalgate", setup)
    project.write("requirements.txt", "six==1.16.0\n")
    project.edit("bot.py", GOOD, "import six\nMIN_RELEVANCE = 1.5 if six.__version__ == '1.16.0' else 3.0")
    project.commit()
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "help.md")
    project.git("add", "--renormalize", "help.md")
    base = repository.advance()
    project.write("requirements.txt", "six==1.17.0\n")
    pull = repository.open_or_update()
    with Server(lambda request: serve_git(project, request)) as origin:
        as_checked_out(project, origin.url)
        repository.pull_request(pull).exits(1, f"against {base[:7]}", "quality regressed")


@pytest.mark.parametrize("language", ["python", "node"])
def test_the_workflow_that_init_writes_for_a_repository(project, github, node_modules, language):
    shutil.rmtree(project.path)
    project.path.mkdir()
    repository = ActRepository(project, github, "host.yml")
    (project.path / WORKFLOW).unlink()
    project.write("cases.jsonl", numbered(4))
    if language == "python":
        project.write("requirements.txt", "six\n")
        source = project.write("bot.py", "import six\ndef answer(text):\n    return text\n")
    else:
        project.write("package.json", "{}")
        source = project.write("bot.mjs", "export function answer(text) {\n  return text\n}\n")
    project.evalgate("init").exits(0, "Found the cases")
    if language == "node":  # The image has no npm either.
        project.edit(WORKFLOW, 'setup: "npm install"', 'setup: "node --version"')
        project.edit(WORKFLOW, "      # The host action", "      - run: NODE\n      # The host action")
        repository.give_node("- run: NODE", node_modules)
    project.write(".gitignore", "node_modules\n.venv\n")
    repository.push().exits(0)
    project.edit(source.name, "return text", "return 'no'")
    repository.pull_request().exits(1)
    assert "quality regressed" in github.comments[0]["body"]
