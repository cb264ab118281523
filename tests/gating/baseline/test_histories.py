"""Sequences of runs, through the action and the command line."""

import random
import time

import pytest

from tests.helpers.github_server import refusal
from tests.helpers.model_server import error
from tests.helpers.project import numbered
from tests.helpers.reports import report_of, verdict_of
from tests.helpers.server import Response, Server

pytestmark = pytest.mark.long

LIMIT = {"max_regression": 0.05}
CRASH, OUTAGE = {"error": "KeyError: 'index'"}, {"error": "HTTP 502"}
MODEL = {"model": "openai/m"}


def blank_at_times(model):
    chance = random.Random(1)
    model.answer = lambda call: "" if chance.random() < 0.4 else call.prompt


def test_a_push_during_an_outage_is_no_baseline(project, repository):
    with Server(lambda request: answer(request.body["input"])) as server:
        project.suite(numbered(10), target={"http": {"url": server.url}}, gate=LIMIT)
        answer = str
        healthy = repository.push().exits(0)
        answer = lambda text: Response(status=502, headers={"Retry-After": 0})  # noqa: E731
        assert repository.push().exits(3).outputs["verdict"] == "inconclusive"
        answer = lambda text: text if text < "c2" else "no"  # noqa: E731
        repository.pull_request().exits(3, "dropped by 0.800", f"{healthy.sha[:7]}, 1 commit behind")


def test_a_push_while_the_model_stalls_is_no_baseline(project, repository, model):
    def suite(system):
        gate = LIMIT | {"min_pass_rate": 0.85}
        project.suite(numbered(14), target=MODEL | {"system": system}, gate=gate, timeout=1)

    suite("One.")
    repository.push().exits(0)
    suite("Two.")
    model.answer = lambda call: time.sleep(10) or "late"
    repository.push().exits(3)
    model.answer = lambda call: "no" if call.prompt in ("c0", "c1") else call.prompt
    assert repository.pull_request().exits(3, "1 commit behind").rules == ["max_regression"]


def test_a_push_that_the_judge_could_not_score_is_no_baseline(project, repository, model):
    settings = {"scorers": [{"type": "correctness", "judge": "openai/j"}], "gate": LIMIT, "cache": "off"}
    project.recorded([True] * 20, **settings)
    repository.push().exits(0)
    model.answer = lambda call: call.verdict(2) if call.graded == "c0" else "Busy."
    assert repository.push().exits(3).rules == ["max_errors"]
    model.answer = lambda call: call.verdict(1 if call.graded == "no" else 2)
    project.recorded([True] + [False] * 19, **settings)
    repository.pull_request().exits(3, "dropped by 0.950")


@pytest.mark.parametrize("fault", [CRASH, OUTAGE])
def test_the_last_scored_result_is_carried_from_push_to_push(project, repository, fault):
    gate = LIMIT | {"max_skipped": 0.5, "max_drift": False}
    for outputs in ([True] * 10, [fault] * 4 + [True] * 6, [fault] * 4 + [True] * 6):
        project.recorded(outputs, gate=gate)
        repository.push().exits(0)
    project.recorded([False] * 2 + [True] * 8, gate=gate, scorers=[{"type": "includes"}])
    verdict = repository.pull_request().exits(1, "quality regressed").verdict
    assert (verdict["regression"], verdict["regressed"]) == (0.2, ["c0", "c1"])
    project.recorded([True] * 10, gate=gate)
    repository.pull_request().exits(0, "quality held")


def test_a_push_that_could_not_carry_them_is_passed_over(project, repository, github):
    project.recorded([True] * 10, gate=LIMIT)
    repository.push()
    project.recorded([CRASH] * 4 + [True] * 6, gate=LIMIT)
    github.interfere = lambda request, route: refusal(429)
    repository.push()
    github.interfere = lambda request, route: None
    project.recorded([False] * 4 + [True] * 6, gate=LIMIT)
    repository.pull_request().exits(3, "dropped by 0.400", "1 commit behind")


def test_a_long_outage_does_not_end_in_no_baseline_yet(project, repository):
    gate = LIMIT | {"min_pass_rate": 0.1}
    for outputs in ([True, True], *[[OUTAGE, OUTAGE]] * 10):
        project.recorded(outputs, gate=gate)
        repository.push()
    project.recorded([True, False], gate=gate)
    repository.pull_request().exits(3, "the baseline is 10 commits behind")


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        (["target"] * 4 + [1] * 6, [1] * 4 + [0] * 2 + [1] * 4, "fail"),
        (["target"] * 4 + [1] * 6, ["target"] * 4 + [1] * 6, "pass"),
        ([["target", 1]] * 10, [[0, 1]] * 10, "fail"),
        (["target"] * 4 + [1] * 6, [1] * 9 + ["unjudged"], "inconclusive"),
        ([0] * 6 + [1] * 4, ["scorer"] * 6 + [1] * 4, "inconclusive"),
        ([0] * 6 + [1] * 4, ["scorer"] * 5 + [0] + [1] * 4, "pass"),
    ],
)
def test_errors_never_help(before, after, verdict):
    assert verdict_of(report_of(after, **LIMIT), report_of(before)).verdict == verdict


def test_a_drop_that_is_made_of_errors_says_so(project):
    project.recorded([True] * 30, gate=LIMIT).run(out="base")
    run = project.recorded([CRASH] * 11 + [{"error": "other"}] + [True] * 18, gate=LIMIT).run(
        "--baseline", "base"
    )
    for text in (run.exits(1).said, run.summary):
        assert all(
            part in text for part in ("default: 12 cases crashed", "commonest error: Run failed: KeyError")
        )
        assert "accept" not in text
    project.recorded([CRASH] + [False] * 11 + [True] * 18, gate=LIMIT)
    project.run("--baseline", "base").exits(1, "quality regressed", "--accept")


def test_rerunning_a_red_job_changes_nothing(project, repository, model, github):
    project.suite(numbered(20), target=MODEL, gate=LIMIT, providers={"openai": {"max_wait": 0}})
    repository.push()
    project.edit("eval.yml", "openai/m", "openai/m\n  system: New.")
    blank_at_times(model)
    pull, scores = repository.open_or_update(), set()
    for _ in range(3):
        scores.add(repository.on_a_new_machine().pull_request(pull).exits(1).report["mean_score"])
    assert len(scores) == 1
    github.interfere = lambda request, route: "archive" in route and refusal(502)
    assert not repository.on_a_new_machine().pull_request(pull).exits(3).outputs["report-dir"]


def test_a_rerun_that_has_lost_its_recordings_is_no_second_chance(project, repository, model, github):
    project.suite(numbered(4), target=MODEL, gate=LIMIT)
    repository.push()
    project.edit("eval.yml", "openai/m", "openai/m\n  system: New.")
    model.answer, pull = lambda call: "no", repository.open_or_update()
    github.artifacts.remove(repository.pull_request(pull).exits(1).artifact)
    model.answer, project.env["GITHUB_RUN_ATTEMPT"] = lambda call: call.prompt, "2"
    for _ in range(2):
        assert repository.on_a_new_machine().pull_request(pull).exits(3).rules == ["rerun"]
    del project.env["GITHUB_RUN_ATTEMPT"]
    repository.pull_request().exits(0)


def test_a_rerun_in_an_outage_keeps_the_recordings_for_the_next(project, repository, model):
    blank_at_times(model)
    project.suite(numbered(20), target=MODEL | {"setup": "test ! -e down"}, gate={"min_pass_rate": 0.9})
    pull = repository.open_or_update()
    first = repository.pull_request(pull).exits(1).report["mean_score"]
    down = project.write("down", "")
    repository.on_a_new_machine().pull_request(pull)
    down.unlink()
    assert repository.on_a_new_machine().pull_request(pull).exits(1).report["mean_score"] == first


def test_main_does_not_climb_by_itself(project, repository, model):
    blank_at_times(model)
    project.suite(numbered(20), target=MODEL, gate={"max_regression": 0.05, "max_errors": 1})
    first = repository.push()
    later = [repository.rerun(first), repository.push(), repository.push()]
    assert {(step.report["mean_score"], step.stats["live_calls"]) for step in later} == {
        (first.report["mean_score"], 0)
    }


def test_too_few_shared_cases_are_no_comparison(project):
    gate = LIMIT | {"protect": False}
    project.recorded([True] * 100, gate=gate).run(out="base")
    cases, outputs = [*numbered(1), *numbered(100, input="edited")[1:]], [True] + [False] * 99
    run = (
        project.recorded(outputs, cases, gate=gate).run("--baseline", "base").exits(3, "Only 1 of 100 cases")
    )
    assert (run.rules, run.verdict["regression"]) == (["missing_baseline"], None)
    project.run("--baseline", "base", "--set", "gate.min_pass_rate=0").exits(0, "default: passed")
    project.run("--baseline", "base", "--set", "gate.missing_baseline=fail").exits(1)
    project.run("--baseline", "base", "--set", "gate.min_compared=0").exits(
        0, "min_compared went from 0.5 to 0"
    )
    project.recorded([False] * 100, cases, gate=gate).run("--baseline", "base").exits(1, "quality regressed")


def test_floors_alone_do_not_say_that_quality_held_through_a_drop(project):
    project.recorded([True] * 2, gate={"min_pass_rate": 0.5}).run(out="base")
    project.run("--baseline", "base").exits(0, "quality held")
    project.recorded([True, False], gate={"min_pass_rate": 0.5}).run("--baseline", "base").exits(
        0, "default: passed"
    )


def test_a_scorer_that_always_gives_0_is_no_comparison(project):
    project.recorded([True] * 4, gate=LIMIT).run(out="base")
    project.run("--baseline", "base", "--set", "scorers.0.value=never").exits(
        3, "scores 0 on every compared case"
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"target": {"command": "python -c 'import nowhere'"}},
        {"scorers": [{"type": "python", "function": "app:check"}], "app": "answer = str\ncheck = int"},
    ],
)
def test_a_run_of_errors_does_not_pass(project, settings):
    assert project.suite(numbered(2), gate=LIMIT, **settings).run().exits(3).rules == ["max_errors"]


def test_dropping_every_rule_while_the_look_up_fails_does_not_pass(project, repository, github):
    project.recorded([True] * 4, gate=LIMIT | {"protect": True})
    repository.push()
    project.recorded([False] * 4, gate={"min_pass_rate": 0})
    github.interfere = lambda request, route: "artifacts" in route and refusal(429)
    assert repository.pull_request().exits(3).rules == ["missing_baseline"]


def test_max_cost_is_not_held_by_calls_that_nobody_saw(project):
    project.suite(target={"python": "app:answer", "record": True}, gate={"max_cost": 1})
    assert project.run().exits(3, "`record` saw no model call").rules == ["max_cost"]


def test_max_cost_is_not_held_by_cases_that_were_skipped(project, model):
    model.answer = lambda call: error(503) if call.prompt == "c1" else call.prompt
    providers = {"openai": {"max_wait": 0, "prices": {"m": {"input": 1000, "output": 0}}}}
    project.suite(
        numbered(2),
        target=MODEL,
        providers=providers,
        gate={"max_cost": 0.15, "max_skipped": 1, "min_pass_rate": 0.5},
    )
    assert project.run().exits(3).rules == ["max_cost"]


def test_what_a_faulty_push_changed_is_not_the_pull_requests_weakening(project, repository):
    gate = LIMIT | {"protect": True}
    for outputs in ([True] * 4, [OUTAGE] * 3):
        project.recorded(outputs, gate=gate)
        repository.push()
    project.recorded([True] * 3, gate=gate)
    repository.pull_request().exits(0, "1 commit behind")
    project.recorded([True] * 2, gate=gate)
    repository.pull_request().exits(3, "1 case removed: c2")


def test_a_faulty_push_does_not_leave_the_floors_to_decide_alone(project, repository):
    gate = LIMIT | {"min_pass_rate": 0.5}
    project.recorded([OUTAGE] * 2, gate=gate)
    repository.push()
    project.recorded([True, False], gate=gate)
    repository.pull_request().exits(3, "The last one cannot serve")
