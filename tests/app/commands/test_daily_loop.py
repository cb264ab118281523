import csv
import random
import re
import shlex

import pytest

from tests.helpers.github_server import TOKEN
from tests.helpers.model_server import error, in_turn
from tests.helpers.project import numbered

pytestmark = pytest.mark.long

MODEL = {"model": "openai/gpt-4o-mini", "system": "Repeat it.", "prompt": "{{ input }}"}


def test_show_prints_a_case_whole(project, model):
    long = "word " * 5000 + "end"
    cases = [{"id": "a-long-id", "input": "Hi", "expected": "Hello"}]
    messages = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Yes?"}] * 2
    scorers = [{"type": "includes"}, {"type": "correctness", "judge": "openai/gpt-4o-mini", "votes": 3}]
    project.recorded([{"output": long, "messages": messages}], cases, scorers=scorers, repeats=2).run()
    phrases = (
        long,
        "Assistant: Yes?",
        "includes 0.000",
        "openai/gpt-4o-mini: correctness 2. Because.",
        "Trial 2: failed",
    )
    project.evalgate("show", "a-long-id").exits(0, *phrases)
    project.evalgate("show", "a-lo…", "evalgate-out/default").exits(0, "a-long-id: failed, 0.500")
    project.evalgate("show", "a-lnog-id").exits(2, "Did you mean 'a-long-id'?")


def test_failed_runs_what_did_not_pass_until_all_does(project):
    project.recorded([True, False, {"error": "boom"}]).run("--failed").exits(2, "There is no report")
    project.run().exits(1)
    assert [each["id"] for each in project.recorded([True, True, False]).run("--failed").results] == [
        "c1",
        "c2",
    ]
    assert project.recorded([True] * 3).run("--failed").exits(0).report["total"] == 1
    assert project.run("--failed").exits(0, "nothing to run").report["total"] == 1


def test_base_runs_only_the_chosen_cases(project):
    app = "def answer(text):\n    open({!r}, 'a').write(text + '\\n')\n    return {}"
    asked, gate = str(project.scratch / "asked"), {"max_regression": 0}
    project.suite(numbered(3), app.format(asked, "text"), gate=gate).commit()
    project.suite(numbered(4), app.format(asked, "'no'"), gate=gate)
    run = project.run("--base", "HEAD", "--id", "c1", "--id", "c3").exits(1)
    assert {*(project.scratch / "asked").read_text().split()} == {"c1", "c3"}
    assert (run.verdict["regressed"], run.verdict["removed"]) == (["c1"], [])
    project.run("--base", "HEAD", "--id", "c3").exits(1, "has none of these cases")


def on_a_laptop(project, repository):
    repository.on_a_new_machine()
    del project.env["OPENAI_API_KEY"]
    project.env |= {"GH_TOKEN": TOKEN, "GITHUB_API_URL": repository.github.api_url}
    project.commit()
    project.git("remote", "add", "origin", "git@github.example:org/shop.git")


def test_the_comments_commands_reproduce_the_failure_without_a_key(project, model, repository):
    project.suite(numbered(12), target=MODEL, max_repeats=4, gate={"max_regression": 0.05})
    repository.push().exits(0)
    chance = random.Random(0)
    model.answer = lambda call: (
        f"no {chance.random()}"
        if call.prompt in ("c1", "c2", "c3") and "Reword" in str(call.body)
        else call.prompt
    )
    project.edit("eval.yml", "Repeat it.", "Reword it.")
    red = repository.pull_request().exits(1)
    outputs = {each["id"]: [trial["output"] for trial in each["trials"]] for each in red.results}
    commands = re.search(
        r"```text\n(evalgate pull.*?)\n```", repository.github.comments[0]["body"], re.DOTALL
    )[1]
    model.answer = lambda call: "main has moved on"
    repository.on_a_new_machine().push(cache="refresh")
    model.take_calls()
    on_a_laptop(project, repository)
    pull, run = (project.evalgate(*shlex.split(line)[1:]) for line in commands.splitlines())
    pull.exits(0, "evalgate-out/default-pr-7-baseline")
    assert run.exits(1, "Reword it.").verdict["regressed"] == ["c1", "c2", "c3"]
    assert all([trial["output"] for trial in each["trials"]] == outputs[each["id"]] for each in run.results)
    assert not model.take_calls()
    assert "evalgate-out" not in project.git("status", "--short")


def test_pull_takes_the_latest_baseline_that_can_serve(project, model, repository):
    project.suite(target=MODEL)
    first = repository.push()
    project.suite(numbered(2), target=MODEL)
    latest = repository.push().report
    project.suite(numbered(3), target=MODEL)
    repository.pull_request()
    project.suite(numbered(4), "def answer(text): raise ValueError")
    repository.push()
    on_a_laptop(project, repository)
    assert project.evalgate("pull", out="pulled").exits(0, "baseline of main is in pulled").report == latest
    assert project.evalgate("pull", "--commit", first.sha, out="first").exits(0).report["total"] == 1
    project.evalgate("pull", "--commit", "0" * 40).exits(2, "No push of")
    project.evalgate("pull", "--branch", "other").exits(2, "`other` has no usable artifact")
    project.env["GH_TOKEN"] = "another-token-0123456789"
    assert "another-token" not in project.evalgate("pull").exits(2, "401").said


@pytest.mark.parametrize(
    ("missing", "message"), [("GH_TOKEN", "need a token"), ("GITHUB_API_URL", "not on github.com")]
)
def test_pull_says_what_it_lacks(project, model, repository, missing, message):
    on_a_laptop(project.suite(), repository)
    del project.env[missing]
    project.evalgate("pull").exits(2, message)


def test_label_writes_what_calibrate_reads_without_the_judges_verdict(project, model):
    outputs = [{"output": "=1+1"}, {"output": "né"}, {"error": "boom"}] + [True] * 20
    model.answer = lambda call: call.verdict(2 if call.graded.startswith("c") else 1, "A secret opinion.")
    project.recorded(outputs, judge="openai/gpt-4o-mini", scorers=[{"type": "correctness"}]).run()
    project.evalgate("label", "--sample", "4").exits(0, "Wrote 4 outputs")
    text = (project.path / "labels.csv").read_text(encoding="utf-8-sig")
    rows = list(csv.DictReader(text.splitlines()))
    assert {" =1+1", "né"} < {row["output"] for row in rows}
    assert ({row["score"] for row in rows}, "opinion" in text) == ({""}, False)
    project.write("labels.csv", re.sub(r"(?m)(c\d+),,$", r"\1,1,", text).replace(",,\n", ",0,\n"))
    project.evalgate("calibrate", "labels.csv").exits(0, "Compared: 4 outputs", "Agreement: 100.00%")
    project.evalgate("label").exits(2, "labels.csv exists")


def test_retries_and_waiting_are_counted(project, model):
    model.answer = in_turn(error(429, "Slow down.", {"retry-after": 0.3}), "c0")
    run = project.suite(target=MODEL).run().exits(0, "1 retry, 0.", "s of waiting for limits")
    assert run.stats["retries"] == 1
    assert run.stats["waited_seconds"] >= 0.25
    assert project.suite(app="def answer(text): raise ValueError", retries=1).run().stats["retries"] == 1


def test_a_case_that_still_fails_is_no_pass_for_want_of_a_baseline(project):
    project.recorded([True, False], gate={"max_regression": 0}).run().exits(0)
    project.run("--failed").exits(1)
    project.recorded([True, True], gate={"max_regression": 0}).run("--failed").exits(0)
