"""Several suites as one, on the command line and in the action."""

import json
import shutil

import pytest
import yaml

from evalgate.core.verdict import ACCEPT_LABEL
from tests.helpers.act import ActRepository
from tests.helpers.github_server import TOKEN, WORKFLOW, GitRepository
from tests.helpers.model_server import KEY, error
from tests.helpers.project import ECHO

pytestmark = pytest.mark.long

GLOB = "evals/*/eval.yml"
VERCEL = """
    import { createOpenAI } from "@ai-sdk/openai";
    import { generateText } from "ai";
    export const answer = (prompt) => generateText({ model: createOpenAI().chat("m"), prompt });
"""


def write(project, name, *, right=True, **settings):
    suite = {"name": name, "cases": [{"input": "a", "expected": "a"}], "scorers": [{"type": "exact_match"}]}
    suite |= {"target": {"command": "cat" if right else "echo no"}, "gate": {"max_regression": 0.05}}
    project.write(f"evals/{name}/eval.yml", yaml.safe_dump(suite | settings))


@pytest.fixture(autouse=True)
def _two_suites(project):
    for name in ("faq", "chat"):
        write(project, name)


def test_the_worst_verdict_counts_and_hides_no_other(project):
    project.run("evals/faq", "evals/chat", out="base").exits(0, "PASS  2 suites passed")
    write(project, "chat", right=False)
    run = project.run(GLOB, "--baseline", "base", out="new").exits(1, "1 of 2 suites did not pass")
    assert "#### ❌ chat: quality regressed" in run.summary and "#### ✅" not in run.summary
    assert "| `faq` | ✅ quality held | 1 of 1 | 1.000 | 0.000 | – |" in run.summary
    write(project, "faq", target={"model": "openai/m"}, cache="only")
    project.run("evals/faq", "--baseline", "base/faq").exits(3)
    project.run(GLOB, "--baseline", "base").exits(1)
    write(project, "faq", treshold=1)
    said = json.loads(project.run(GLOB, "--baseline", "base", "--json").exits(2).stdout)["suites"]
    assert (said["chat"]["verdict"], "treshold" in said["faq"]["error"]) == ("fail", True)


@pytest.mark.parametrize("baseline", [("--baseline", "base"), ("--base", "HEAD")])
def test_a_vanished_suite_is_a_gap_and_a_new_one_is_not(project, baseline):
    project.commit()
    project.run(GLOB, out="base").exits(0)
    write(project, "new")
    project.edit("evals/faq/eval.yml", "name: faq", "name: renamed")
    project.run(GLOB, *baseline).exits(0)
    shutil.rmtree(project.path / "evals/chat")
    project.run(project.path / GLOB, *baseline).exits(1, "were not run: chat")
    project.run(GLOB, *baseline, "--accept").exits(0)


def test_two_suites_of_one_name_are_refused(project):
    project.edit("evals/chat/eval.yml", "name: chat", "name: faq")
    project.run(GLOB).exits(2, "both called 'faq'")


def test_they_share_what_a_provider_has_said_of_its_limits(project, model):
    model.answer = lambda _: error(429, "Later.", {"retry-after": 9999})
    for name in ("faq", "chat"):
        write(project, name, target={"model": "openai/m"})
    project.run(GLOB).exits(3)
    assert len(model.requests) == 1


def test_each_keeps_the_baseline_and_history_that_it_had_alone(project, repository, github):
    repository.push(config="evals/faq/eval.yml").exits(0)
    push = repository.push(config=GLOB).exits(0)
    runs = [len(json.loads(push.text(f"{name}/history.json"))["runs"]) for name in ("faq", "chat")]
    assert (runs, push.outputs["artifact-name"]) == ([2, 1], "evalgate.suites")
    write(project, "faq", right=False)
    github.requests.clear()
    step = repository.pull_request(config="evals/faq/eval.yml\nevals/chat/eval.yml").exits(1)
    [comment] = github.comments
    assert "1 of 2 suites did not pass" in comment["body"] and f"`{push.sha[:7]}`" in comment["body"]
    assert len(github.requests) <= 12
    rerun = repository.rerun(step).exits(1)
    assert json.loads(rerun.text("chat/verdict.json"))["verdict"] == "pass"
    project.env |= {"GITHUB_TOKEN": TOKEN, "GITHUB_API_URL": github.api_url, "GITHUB_REPOSITORY": "org/shop"}
    project.evalgate("pull", "evals/faq", "--pr", 7).exits(0, "faq-pr-7-baseline")


@pytest.mark.parametrize("has_artifact", [True, False])
def test_the_action_sees_a_suite_vanish(project, github, has_artifact):
    repository = GitRepository(project, github)
    repository.push(config=GLOB) if has_artifact else repository.advance()
    shutil.rmtree(project.path / "evals/chat")
    repository.pull_request(config=GLOB).exits(1)
    assert "| `chat` | ❌ vanished |" in github.comments[0]["body"]
    repository.pull_request(github.pull, ACCEPT_LABEL, config=GLOB).exits(0)
    repository.push(config=GLOB).exits(0)


@pytest.mark.slow
def test_python_and_two_node_suites_get_one_comment_from_one_step(project, github, model, node_modules):
    repository = ActRepository(project, github, "several-suites.yml")
    repository.give_node("# Install what the suites need here.", node_modules)
    project.edit(
        WORKFLOW, "${{ secrets.OPENAI_API_KEY }}", f"{KEY}\n          OPENAI_BASE_URL: {model.url}/v1"
    )
    project.write("evals/faq/app.py", ECHO)
    project.write("evals/chat/app.mjs", VERCEL)
    project.write("evals/tags/app.cjs", "exports.answer = (text) => text")
    write(project, "faq", target={"python": "app:answer"})
    write(project, "chat", target={"node": "app.mjs:answer", "record": True, "fields": {"output": "text"}})
    write(project, "tags", target={"node": "app.cjs:answer"})
    with repository.without_act():
        repository.push(config=GLOB).exits(0)
    project.edit("evals/tags/app.cjs", "=> text", "=> 'no'")
    step = repository.pull_request().exits(1)
    [comment] = github.comments
    assert "#### ❌ tags: quality regressed" in comment["body"], step.said
    assert comment["body"].count("✅ quality held") == 2
    assert (len(model.requests), github.artifacts[-1]["name"]) == (1, "evalgate.suites")


def test_a_label_with_a_name_accepts_that_suite_alone(project, repository):
    def verdicts(step):
        return [json.loads(step.text(f"{name}/verdict.json"))["verdict"] for name in ("chat", "faq")]

    def both(*outputs):
        for name, output in zip(("chat", "faq"), outputs, strict=True):
            cases = [{"input": each, "expected": each} for each in "ab"]
            write(project, name, cases=cases, target={"command": output})

    both("cat", "cat")
    repository.push(config=GLOB).exits(0)
    both("echo a", "echo a")
    pull = repository.open_or_update()
    assert verdicts(repository.pull_request(pull, "Evalgate-Accept:CHAT", config=GLOB)) == ["pass", "fail"]
    repository.pull_request(pull, "evalgate-accept:faq", config=GLOB).exits(0)
    assert verdicts(repository.pull_request(config=GLOB)) == ["fail", "fail"]  # A new commit.
    assert verdicts(repository.push(label="evalgate-accept:faq", config=GLOB)) == ["fail", "pass"]


def test_an_invalid_name_stops_no_other_suite(project):
    project.edit("evals/faq/eval.yml", "name: faq\n", "")
    project.edit("evals/chat/eval.yml", "name: chat", "name: chat bot!")
    project.run(GLOB).exits(2, "PASS  default", "evals/chat/eval.yml:")
