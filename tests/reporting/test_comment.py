"""The comment says what a reviewer needs, in figures that agree with each other."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evalgate.reporting.excerpts import around_difference
from tests.helpers.project import numbered

HOLD = {"max_regression": 0}


@pytest.mark.parametrize("filler", ["Some words. " * 300, "A line.\n" * 60])
def test_long_outputs_are_cut_around_their_difference(project, filler):
    cases, scorers = [{"id": "a", "input": "Hi", "expected": "30 days"}], [{"type": "includes"}]
    project.recorded([{"output": f"{filler}It is 30 days. {filler}"}], cases, scorers=scorers).run(out="main")
    project.recorded([{"output": f"{filler}It is 14 days. {filler}"}], cases, scorers=scorers)
    summary = project.run("--baseline", "main").summary
    assert ("It is 30 days." in summary, "It is 14 days." in summary) == (True, True)


@given(
    st.text("ab \n", max_size=400),
    st.text("ab \n", max_size=400),
    st.text("ab \n", max_size=400),
    st.integers(40, 300),
)
def test_an_excerpt_is_bounded_and_keeps_the_first_difference(opening, one, other, length):
    before, after = around_difference(f"{opening}X{one}", f"{opening}Y{other}", length)
    assert ("X" in before, "Y" in after) == (True, True)
    assert max(len(before), len(after)) <= 2 * length


def test_a_scorer_that_drops_says_what_it_expected(project):
    project.write("checks.py", "def is_c0(output):\n    return output == 'c0'\n")
    scorers = [
        {"type": "includes", "value": "c0"},
        {"type": "regex", "pattern": "no", "negate": True},
        {"type": "python", "function": "checks:is_c0"},
    ]
    summary = project.recorded([False], scorers=scorers).run().summary
    assert "- includes 0.000: `expected to include 'c0'`" in summary
    assert "- regex 0.000: `expected not to match no`" in summary
    assert "- python 0.000, with no reason given" in summary


def test_a_judges_reason_comes_before_its_long_rubric(project, model):
    model.answer = lambda call: call.verdict(1, "It names no date.")
    project.suite(
        numbered(1, rubric="Be thorough. " * 100), judge="openai/j", scorers=[{"type": "correctness"}]
    )
    project.run().exits(1, "correctness 0.000: It names no date.")


def test_a_new_case_that_fails_is_said_to_fail(project):
    project.recorded([True], gate=HOLD).run(out="main")
    summary = (
        project.recorded([True, False], gate=HOLD)
        .run("--baseline", "main")
        .exits(0, "1 added (it fails)")
        .summary
    )
    assert "**1 new case, failing:** `c1`" in summary
    assert "| no drop | ✅" in summary


def test_each_row_is_of_one_set_of_cases_and_says_which(project):
    gate = {"max_regression": 0.05, "min_pass_rate": 0.1}
    project.recorded([True] * 14, gate=gate).run(out="main")
    summary = (
        project.recorded([True] * 10 + [False] * 10, numbered(24)[4:], gate=gate)
        .run("--baseline", "main")
        .summary
    )
    assert "| Mean score | 1.000 | 1.000 | drop ≤ 0.050 | ✅ on the 10 shared cases |" in summary
    assert "| Pass rate | – | 50.0% | ≥ 10.0% | ✅ on all 20 cases |" in summary


def test_with_repeats_the_rate_counts_trials_and_a_limit_within_the_noise_gets_advice(project):
    app = "def answer(text, case):\n    return 'no' if text < 'c2' and case.trial else text"
    project.suite(
        numbered(10), app, repeats=2, max_repeats=2, gate={"max_regression": 0.02, "min_pass_rate": 0.5}
    ).run(out="main")
    run = project.run("--baseline", "main").exits(0, "8 of 10 cases passed", "pass rate 90.0% of trials")
    # The SE is 0.1, so the figures are (1.645 + 0.84) × 0.1, and the chance of 0.2 SE.
    for phrase in (
        "✅ as a share of trials",
        "can detect is about 0.249",
        "about 42% of harmless",
        "`max_repeats: 8`",
    ):
        assert phrase in run.summary


@pytest.mark.parametrize(
    ("floor", "advice"), [(0.5, "accept it with `--accept`"), (0.9, "it also fails min_pass_rate")]
)
def test_accepting_is_advised_only_where_it_would_pass(project, floor, advice):
    gate = {"max_regression": 0.05, "min_pass_rate": floor}
    project.recorded([True, True], gate=gate).run(out="main")
    project.recorded([True, False], gate=gate).run("--baseline", "main").exits(1, advice)
    project.run("--baseline", "main", "--accept").exits(int(floor > 0.5))
