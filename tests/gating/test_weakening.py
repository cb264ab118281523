from dataclasses import replace

import pytest

from evalgate.core.trial import ScorerInfo
from tests.support.reports import SCORERS, gate_of, report_of

FLOOR = {"min_pass_rate": 0.5}


def weakened(before, after):
    return gate_of(after, before).verdict().weakened


@pytest.mark.parametrize(
    ("before", "after", "said"),
    [
        (FLOOR, FLOOR, []),
        (FLOOR, {"min_pass_rate": 0.6}, []),
        (FLOOR, {"min_pass_rate": 0.4}, ["min_pass_rate went from 0.5 to 0.4"]),
        ({}, {"min_pass_rate": 1}, []),
        ({}, FLOOR, ["not every case has to pass any more"]),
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
