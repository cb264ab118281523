from dataclasses import replace

import pytest

from evalgate.core.trial import ScorerInfo
from tests.helpers.reports import SCORERS, report_of, verdict_of

FLOOR = {"min_pass_rate": 0.5}


def weakened(before, after):
    return verdict_of(after, before).weakened


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (FLOOR, FLOOR, []),
        (FLOOR, {"min_pass_rate": 0.6}, []),
        (FLOOR, {"min_pass_rate": 0.4}, ["min_pass_rate went from 0.5 to 0.4"]),
        ({}, {"min_pass_rate": 1}, []),
        ({"max_skipped": 0.1}, FLOOR, ["not every case has to pass any more"]),
        ({"tags": {"*": FLOOR}}, {"tags": {"*": FLOOR, "a": {"warn": True}}}, ["tags.a now only warns"]),
        ({"tags": {"a": FLOOR}}, {"tags": {"a": FLOOR, "b": FLOOR | {"warn": True}}}, []),
    ],
)
def test_limits(before, after, said):
    assert weakened(report_of([1], **before), report_of([1], **after)) == said


@pytest.mark.parametrize(("gated", "said"), [("a", 1), ("*", 1), ("b", 0)])
def test_only_the_loss_of_a_gated_tag_counts(gated, said):
    before, after = (report_of([1], lambda n, t=tags: t, tags={gated: FLOOR}) for tags in (["a", "b"], ["b"]))
    assert weakened(before, after) == ["1 case untagged: c0"] * said


def test_required_and_a_cases_own_scorers():
    def report(required, own):
        shared = {"quality": replace(SCORERS["quality"], required=required)}
        base = report_of(["target"])
        results = [replace(base.results[0], scorers=shared | {"own": ScorerInfo(own)})]
        return replace(base, scorers=shared, results=results)

    assert weakened(report(None, "a"), report(0.5, "a")) == []
    assert weakened(report(0.5, "a"), report(None, "b")) == [
        "`required` of the scorer quality went from 0.5 to 0",
        "the scorers of 1 case were edited: c0",
    ]


def test_a_filtered_run_removes_no_case():
    assert weakened(report_of([1, 1]), replace(report_of([1]), filtered=True)) == []


def test_a_low_required_cannot_take_the_thresholds_place(project):
    gate = {"protect": True, "scorers": {"similarity": {"min_pass_rate": 1}}}
    project.recorded([True], scorers=[{"type": "similarity"}], gate=gate).run(out="main").exits(0)
    project.recorded([{"output": "c9"}], scorers=[{"type": "similarity", "required": 0.05}], gate=gate)
    project.run("--baseline", "main").exits(1, "now passes at 0.05, not 0.7")


@pytest.mark.parametrize(
    ("weight", "wrong", "said"),
    [
        (1, 0, []),
        (0, 1, []),
        (100, 0, ["the old scorers are outweighed by the new regex"]),
        (1, 2, ["a drop of 0.200 on the old scorers is diluted by the new regex"]),
    ],
)
def test_a_new_scorer_weakens_the_suite_only_if_it_dilutes_the_old_ones(project, weight, wrong, said):
    gate = {"protect": True, "max_regression": 0.15}
    project.recorded([True] * 10, gate=gate).run(out="main")
    scorers = [{"type": "exact_match"}, {"type": "regex", "pattern": ".", "weight": weight}]
    project.recorded([n >= wrong for n in range(10)], scorers=scorers, gate=gate)
    assert project.run("--baseline", "main").exits(int(bool(said))).verdict["weakened"] == said


@pytest.mark.parametrize(("until", "code"), [("2999-01-01", 1), ("2899-01-01", 0), ("2799-01-01", 0)])
def test_extending_a_quarantine_weakens_a_protected_suite(project, until, code):
    def suite(until):
        gate = {"max_regression": 0.05, "protect": True, "quarantine": [{"id": "c0", "until": until}]}
        return project.recorded([False, True, True], gate=gate)

    suite("2899-01-01").run(out="main").exits(0)
    suite(until).run("--baseline", "main").exits(code, "the quarantine of c0 was extended" * code)
