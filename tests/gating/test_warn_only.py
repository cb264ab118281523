import pytest

from evalgate.core.baseline import Baseline
from tests.helpers.reports import report_of, verdict_of


def test_it_exits_0_and_keeps_the_true_verdict(project):
    gate = {"max_regression": 0.05, "warn": True, "protect": True}
    project.recorded([True, True], gate=gate).run(out="main").exits(0)
    run = project.recorded([True, False], gate=gate).run("--baseline", "main").exits(0)
    assert (run.verdict["verdict"], run.rules) == ("fail", ["max_regression"])
    assert run.summary.startswith("### ⚠️ default: would have blocked: quality regressed")
    assert (
        project.evalgate("gate", run.folder, "--baseline", "main", out="again").exits(0).verdict
        == run.verdict
    )
    outage = project.recorded([True, {"error": "429 Too Many Requests"}], gate=gate).run("--baseline", "main")
    assert outage.exits(0).verdict["verdict"] == "inconclusive"


@pytest.mark.parametrize(("protect", "code"), [(False, 0), (True, 1)])
def test_turning_it_on_is_a_weakening(project, protect, code):
    project.recorded([True], gate={"max_regression": 0.05, "protect": protect}).run(out="main")
    project.run("--baseline", "main", "--set", "gate.warn=true").exits(code, "the gate now only warns")


def test_a_pull_request_cannot_turn_it_on_while_the_baseline_is_out_of_reach():
    report, lost = (
        report_of([0], max_regression=0.05, warn=True),
        Baseline(problem="Down.", lookup_failed=True),
    )
    assert not verdict_of(report, lost, "pull_request").ok


@pytest.mark.parametrize(
    ("before", "after", "weakening"),
    [
        ({"max_broken": 0}, {"max_broken": 1}, "max_broken went from 0 to 1"),
        (
            {"tags": {"*": {"max_broken": 0}}},
            {"tags": {"*": {"max_broken": 2}}},
            "tags.*.max_broken went from 0 to 2",
        ),
        ({"min_macro_f1": 0.9}, {"min_macro_f1": 0.8}, "min_macro_f1 went from 0.9 to 0.8"),
        (
            {"max_cost_increase": 0.2, "max_broken": 0},
            {"max_broken": 0},
            "max_cost_increase of 0.2 was removed",
        ),
        ({"pairwise": {"criteria": "Good."}}, {"max_broken": 0}, "pairwise was removed"),
        (
            {"pairwise": {"criteria": "Good."}},
            {"pairwise": {"criteria": "Any."}},
            "the criteria of pairwise were edited, or its judge",
        ),
        (
            {"classes": {"*": {"min_f1": 0.9}}},
            {"classes": {"*": {"min_f1": 0.9}, "Spam": {"min_f1": 0.1}}},
            "classes.Spam.min_f1 went from 0.9 to 0.1",
        ),
    ],
)
def test_loosening_any_rule_is_a_weakening(before, after, weakening):
    assert verdict_of(report_of([1], **after), report_of([1], **before)).weakened == [weakening]
