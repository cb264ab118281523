"""A mean does not hide its parts, and a rule that cannot fail has not held."""

import pytest

from tests.helpers.project import ECHO, numbered
from tests.helpers.reports import report_of, verdict_of

LIMIT = {"max_regression": 0.05}
FORMAT_CHECKS = [{"type": "regex", "pattern": ".", "name": f"format{n}"} for n in range(3)]
RIGHT = {"type": "exact_match"}


def rules_broken(project, before, after, cases=None, **settings):
    project.recorded(before, cases, **{"gate": LIMIT} | settings).run(out="main").exits(0)
    return project.recorded(after, cases, **{"gate": LIMIT} | settings).run("--baseline", "main").rules


@pytest.mark.parametrize(("wrong", "rules"), [(10, ["scorers.exact_match.max_regression"]), (2, [])])
def test_format_checks_hide_no_wrong_answers(project, wrong, rules):
    after = [False] * wrong + [True] * (50 - wrong)
    assert rules_broken(project, [True] * 50, after, scorers=[RIGHT, *FORMAT_CHECKS]) == rules


@pytest.mark.parametrize(("weight", "own"), [(0.2, {}), (1, {"warn": True}), (1, {"max_regression": 0.3})])
def test_a_light_scorer_gets_more_room_and_so_does_one_with_its_own_limit(project, weight, own):
    scorers = [RIGHT | {"weight": weight}, *FORMAT_CHECKS]
    gate = LIMIT | ({"scorers": {"exact_match": own}} if own else {})
    assert not rules_broken(project, [True] * 50, [False] * 10 + [True] * 40, scorers=scorers, gate=gate)


def test_a_required_check_without_weight_shows_in_the_pass_rate(project):
    leak = {"type": "regex", "pattern": "4111", "negate": True, "required": True, "weight": 0}
    after = [{"output": f"c{n} 4111"} for n in range(10)] + [True] * 40
    rules = rules_broken(project, [True] * 50, after, scorers=[{"type": "includes"}, leak])
    assert rules == ["pass_rate.max_regression"]


def test_an_easy_scorer_that_comes_with_a_drop_does_not_dilute_it(project):
    project.recorded([True] * 20, gate=LIMIT).run(out="main")
    project.recorded([False] * 2 + [True] * 18, scorers=[RIGHT, *FORMAT_CHECKS], gate=LIMIT)
    project.run("--baseline", "main").exits(1, "quality regressed")


@pytest.mark.parametrize(
    ("after", "rules"), [(0.68, ["pass_rate.max_regression"]), (0.71, []), (0, ["max_regression"])]
)
def test_a_small_drop_across_the_threshold_is_seen_and_nothing_is_said_twice(after, rules):
    verdict = verdict_of(report_of([after] * 9 + [0.72], **LIMIT), report_of([0.72] * 10))
    assert [reason.rule for reason in verdict.reasons] == rules


def test_good_turns_do_not_hide_a_wrong_ending(project):
    turn = {"user": "hi", "expected": "hi", "scorers": [RIGHT]}
    cases = [
        {"id": f"c{n}", "turns": [turn] * 3 + [{"user": f"c{n}"}], "expected": f"c{n}"} for n in range(20)
    ]
    app = "def answer(messages):\n    return messages[-1]['content']\n"
    project.suite(cases, app, gate=LIMIT).run(out="main").exits(0)
    project.edit("app.py", "['content']", "['content'].replace('c1', 'no', messages[-1]['content'] < 'c13')")
    project.run("--baseline", "main").exits(1, "4 cases regressed")


@pytest.mark.parametrize(("app", "code"), [(ECHO, 0), (ECHO.replace("return text", "return 'c0'"), 1)])
def test_a_limit_on_latency_says_nothing_of_quality(project, app, code):
    project.suite(numbered(3), app, gate={"max_latency_p95": 60}).run().exits(code)


def test_limits_on_cost_need_to_see_the_targets_calls(project):
    project.suite(gate={"max_cost": 1}).run().exits(3, "no model call of the target was seen")
    project.suite(budget=1).run().exits(2, "`budget` cannot be kept")
    project.edit(
        "app.py",
        "return text",
        "return {'output': text, 'usage': {'input_tokens': 1, 'output_tokens': 1, 'cost': 0.01}}",
    )
    project.run("--set", "gate.max_cost=1").exits(0)


@pytest.mark.parametrize(("before", "state"), [([1, 0, 1, 1], "noise"), ([1, 0, 0, 1], "failed")])
def test_a_floor_that_main_meets_may_be_missed_by_bad_luck(before, state):
    baseline = report_of([before] * 4, max_repeats=4, min_pass_rate=0.7)
    report = report_of([[1, 0, 1, 1]] * 2 + [[1, 0, 0, 1]] * 2, max_repeats=4, min_pass_rate=0.7)
    assert [check.state for check in verdict_of(report, baseline).checks] == [state]


def test_a_stable_case_that_breaks_is_no_bad_luck():
    baseline, report = (
        report_of([[1] * 4] * 9 + [[last] * 4], max_repeats=4, min_pass_rate=0.95) for last in (1, 0)
    )
    assert verdict_of(report, baseline).verdict == "fail"
