"""The base of a pull request, from checkouts as actions/checkout makes them."""

import os
import re

import pytest

from tests.helpers.git_server import as_checked_out, serve_git
from tests.helpers.github_server import GitRepository
from tests.helpers.project import Project, numbered
from tests.helpers.server import Server
from tests.helpers.shop import GOOD, HARMFUL, HARMLESS, LIMIT, UNUSABLE, against_head, shop

pytestmark = pytest.mark.long

READING = """
import glob
def answer(text):
    return text if any(text in open(name).read() for name in glob.glob("docs/*.txt")) else "no"
"""


@pytest.fixture
def repository(project, github):
    return GitRepository(project, github)


@pytest.fixture
def origin(project):
    with Server(lambda request: serve_git(project, request)) as server:
        yield server.url


def test_the_base_has_its_own_commit_of_a_submodule(project, tmp_path):
    docs = Project(tmp_path / "docs")
    docs.write("a.txt", "c0 c1 c2 c3")
    docs.commit()
    project.env |= {"GIT_ALLOW_PROTOCOL": "file"}
    shop(project, READING).commit()
    project.git("submodule", "--quiet", "add", docs.path, "docs")
    project.commit()
    against_head(project).exits(0, "quality held")
    project.write("docs/a.txt", "c0 c1 c2")
    project.git("-C", "docs", "commit", "--quiet", "--all", "--message=Less.")
    assert against_head(project).exits(1).verdict["regression"] == 0.25
    assert "evalgate-base-" not in project.git("-C", "docs", "worktree", "list")
    project.git("rm", "--quiet", "--force", "docs")
    assert against_head(project).exits(1).verdict["regression"] == 1


@pytest.mark.parametrize("kind", ["partial", "sparse", "ssh", "lfs", "another user's"])
def test_a_private_repository(project, repository, origin, program, kind):
    shop(project, READING).commit()
    if kind == "lfs":
        program("git-lfs")
        project.git("lfs", "install", "--local")
        project.git("lfs", "track", "docs/*")
    project.write("docs/a.txt", "c0 c1 c2 c3")
    project.write("elsewhere/b.txt", "Not needed.")
    repository.advance()
    project.write("docs/a.txt", "c0 c1")
    pull = repository.open_or_update()
    as_checked_out(
        project,
        origin,
        *["--filter=blob:none"] * (kind in ("partial", "sparse")),
        sparse="docs" * (kind == "sparse"),
    )
    if kind == "lfs":
        project.git("lfs", "install", "--local")
    elif kind == "ssh":
        project.git("remote", "set-url", "origin", "git@127.0.0.1:org/shop")
        project.env["GIT_SSH_COMMAND"] = "false"
    elif kind == "another user's":
        if os.geteuid():
            pytest.skip("only root can give files away")
        for path in (project.path, *project.path.rglob("*")):
            os.chown(path, 1001, 1001)
    assert repository.pull_request(pull).exits(1, "quality regressed").verdict["regression"] == 0.5
    assert {each.name for each in project.path.iterdir()} <= {
        *(
            ".evalgate",
            ".git",
            ".gitattributes",
            "app.py",
            "cases.jsonl",
            "docs",
            "elsewhere",
            "eval.yml",
            "evalgate-out",
        )
    }


@pytest.mark.parametrize(("change", "code"), [(HARMFUL, 1), (HARMLESS, 0)])
def test_a_baseline_that_is_behind_lets_no_change_undo_mains_last_fix(project, repository, change, code):
    shop(project, HARMFUL)
    repository.push()
    project.write("app.py", GOOD)
    fixed = repository.advance()
    project.write("app.py", change)
    repository.pull_request().exits(code, f"against {fixed[:7]}")


def test_an_older_baseline_gives_no_pass_where_the_base_cannot_be_used(project, repository):
    project.write(".gitignore", "docs\n")
    shop(project, READING)
    setup = {"setup": "mkdir -p docs && echo c0 c1 c2 c3 > docs/a.txt"}
    repository.push(**setup)
    repository.pull_request(**setup).exits(0, "quality held")
    repository.advance()
    pull = repository.open_or_update()
    repository.pull_request(pull, **setup).exits(3, UNUSABLE, "`docs/a.txt`", "`build: COMMAND`")
    repository.pull_request(pull, label="Evalgate-Accept", **setup).exits(0, "accepted")


def test_a_service_without_serve_is_compared_with_an_older_baseline(project, repository):
    with Server(lambda request: request.body["input"]) as service:
        project.suite(numbered(2), target={"http": {"url": service.url}}, gate=LIMIT)
        repository.push()
        repository.advance()
        repository.pull_request().exits(0, "1 commit behind")


def test_the_last_good_baseline_is_found_behind_any_number_of_outages(project, repository):
    project.recorded([True] * 5, gate=LIMIT)
    repository.push()
    project.recorded([{"error": "429 Too Many Requests"}] * 5, gate=LIMIT)
    for _ in range(13):
        repository.push().exits(3)
    project.recorded([False] * 2 + [True] * 3, gate=LIMIT)
    assert repository.push().exits(1, "13 commits behind").verdict["drift"] == 0.4


def test_a_checkout_below_the_workspace(project, repository):
    project.env["GITHUB_WORKSPACE"], config = str(project.path.parent), {"config": "project/eval.yml"}
    shop(project, GOOD)
    repository.advance()
    project.write("app.py", HARMFUL)
    pull = repository.open_or_update()
    repository.pull_request(pull, **config).exits(1, "::error file=eval.yml,")
    run = repository.github.add_run("pull_request_target", pull["head"]["sha"], "feature")
    repository.start(
        run, project.git("rev-parse", "HEAD"), "refs/heads/main", {"pull_request": pull}, config
    ).exits(2, "Under pull_request_target")


def test_each_suite_keeps_a_reason_among_the_ten_annotations_of_a_step(project, repository):
    cases = [case | {"tags": [case["id"]]} for case in numbered(12)]
    for name in ("a", "b"):
        project.suite(
            cases, HARMFUL, name=name, gate={"tags": {"*": {"min_pass_rate": 1}}, "min_pass_rate": 1}
        )
        (project.path / "eval.yml").rename(project.path / f"{name}.yml")
    titles = re.findall(
        r"::error .*title=evalgate (\w)::", repository.push(config="a.yml b.yml").exits(1).stdout
    )
    assert titles == ["a", "b"] * 5
