"""Figures worked out by hand from the formulas in docs/statistics.md."""

import math

import pytest
from pytest import approx

from evalgate.core.baseline import Baseline
from evalgate.core.case import Case, Label
from evalgate.core.outcome import Outcome, Trigger
from evalgate.core.result import Sample
from evalgate.core.run import RunRecord
from evalgate.gating.statistics import (
    Estimate,
    critical_value,
    estimate_drop,
    estimate_level,
    sign_test,
    variance,
    variance_of_drop,
    wilson_interval,
)
from evalgate.reporting.certainty import certainty
from evalgate.scorers.judged.agreement import Agreement, JudgedLabel
from tests.helpers.reports import is_in_doubt, report_of, verdict_of

COIN = [1, 0, 1, 0]  # Its variance is 1/3.


def test_variance():
    assert [variance(values) for values in ([1], [1, 1], COIN, [0, 0.5, 1])] == [None, 0, approx(1 / 3), 0.25]


def test_false_alarms_are_shared_among_the_checks():
    assert [critical_value(n) for n in (0, 1, 2, 10)] == approx([1.645, 1.645, 1.960, 2.576], abs=1e-3)


@pytest.mark.parametrize(
    ("before", "after", "same_draws", "wanted"),
    [
        (COIN, [1, 0], False, 1 / 12 + 1 / 4),
        (COIN, [1], False, 1 / 12 + 1 / 3),
        ([1], COIN, False, 1 / 3 + 1 / 12),
        (COIN, COIN, False, 1 / 6),
        (COIN, COIN, True, 0),
        (COIN, [0, 0, 1, 0], True, 1 / 16),
        (COIN, [1, 0], True, 1 / 12 + 1 / 4),
        ([1], [0], False, None),
    ],
)
def test_the_variance_of_one_cases_drop(before, after, same_draws, wanted):
    assert variance_of_drop(Sample(before), Sample(after), same_draws=same_draws) == approx(wanted)


def test_a_drop_lies_between_the_best_and_the_worst_for_its_missing_trials():
    pairs = [(Sample([1, 0], 2), Sample([0.5], 1), False), (Sample([1]), Sample([], 1), False)]
    estimate = estimate_drop(pairs)
    assert (estimate.value, estimate.lowest, estimate.highest, estimate.cases) == (0, -0.25, 0.75, 1)
    assert estimate.standard_error == approx(math.sqrt(0.5 / 2 + 0.5))


def test_a_level_borrows_the_baselines_variance_for_a_single_trial():
    samples = [(Sample([1]), Sample(COIN)), (Sample([1, 0]), Sample([1, 1])), (Sample([], 1), Sample(COIN))]
    estimate = estimate_level(samples)
    assert (estimate.value, estimate.lowest, estimate.highest) == approx((0.75, 1.5 / 3, 2.5 / 3))
    assert estimate.standard_error == approx(math.sqrt(1 / 3 + 1 / 4) / 2)
    assert not estimate_level([(Sample([1]), None)]).has_spread


def test_a_small_slice_borrows_two_cases_of_the_suites_variance():
    def estimate(cases, variance_sum):
        return Estimate(0, 0, 0, cases, variance_sum, True)

    whole = estimate(100, 10)
    assert estimate(3, 0).standard_error_within(whole) == approx(math.sqrt(0.2 / 5 / 3))
    assert estimate(3, 0.1).standard_error_within(whole) == approx(math.sqrt(0.3 / 5 / 3))
    assert estimate(3, 3).standard_error_within(whole) == approx(math.sqrt(3) / 3)
    assert estimate(0, 0).standard_error_within(whole) == 0


@pytest.mark.parametrize(
    ("limit", "max_repeats", "detectable"), [(0.05, 4, 0.1645), (0.3, 4, 0.3), (0.05, 1, 0.1645)]
)
def test_the_detectable_drop_is_the_bar_plus_084_standard_errors(limit, max_repeats, detectable):
    before, after = [COIN] * 6 + [[1] * 4] * 4, [COIN] * 6 + [[1] * 4] * 4  # The SE is √(6/6) ÷ 10.
    report = report_of(after, max_repeats=max_repeats, max_regression=limit)
    noise = verdict_of(report, report_of(before)).comparison.noise
    assert (noise.standard_error, noise.detectable) == approx((0.1, detectable + 0.08416), abs=1e-4)


def test_the_interval_is_196_standard_errors_wide_on_each_side():
    before, after = report_of([COIN] * 6 + [[1] * 4] * 4), report_of([COIN] * 6 + [[0.75] * 4] * 4)
    outcome = Outcome(RunRecord(after), verdict_of(after, before), Baseline(RunRecord(before)), Trigger())
    assert "by −0.100 (95% interval −0.296 to +0.096)" in certainty(outcome)[0]


@pytest.mark.parametrize(
    ("stable", "state", "in_doubt"),
    [
        (1.18, "passed", False),
        (1.17, "passed", True),
        (0.87, "noise", True),
        (0.59, "noise", True),
        (0.58, "failed", True),
        (0.38, "failed", True),
        (0.37, "failed", False),
    ],
)
def test_where_a_drop_is_settled_and_where_it_fails(stable, state, in_doubt):
    """The SE is 0.1, the limit 0.05, and the drop 0.4 × (1 − stable)."""
    shift = 0.2  # Keeps every score below 1.
    before, after = ([COIN] * 6 + [[level - shift] * 4] * 4 for level in (1, stable))
    runs = report_of(after, max_repeats=4, max_regression=0.05), report_of(before)
    assert (verdict_of(*runs).checks[0].state, is_in_doubt(*runs)) == (state, in_doubt)


@pytest.mark.parametrize(
    ("floor", "state", "in_doubt"),
    [
        (0.32, "passed", False),
        (0.33, "passed", True),
        (0.51, "failed", True),
        (0.78, "failed", True),
        (0.79, "failed", False),
    ],
)
def test_where_a_floor_is_settled(floor, state, in_doubt):
    """The mean is 0.5, and its SE √(1/48) = 0.144."""
    runs = [report_of([COIN] * 4, max_repeats=4, min_mean_score=floor)]
    assert (verdict_of(*runs).checks[0].state, is_in_doubt(*runs)) == (state, in_doubt)


@pytest.mark.parametrize(
    ("floor", "max_repeats", "state"), [(0.545, 4, "noise"), (0.546, 4, "failed"), (0.501, 1, "failed")]
)
def test_the_floors_of_two_slices_get_room_for_their_noise(floor, max_repeats, state):
    """(1.960 − 1.645) × 0.144 = 0.0455."""
    report = report_of(
        [COIN] * 8, lambda n: [f"t{n % 2}"], max_repeats, tags={"*": {"min_mean_score": floor}}
    )
    assert [check.state for check in verdict_of(report).checks] == [state] * 2


@pytest.mark.parametrize(("level", "state"), [(0.22, "noise"), (0.21, "failed")])
def test_the_drops_of_two_slices_must_be_clearer_than_that_of_one(level, state):
    """1.960 × 0.144 = 0.283."""
    tags = {"*": {"max_regression": 0.05}}
    report = report_of([[level] * 4] * 8, lambda n: [f"t{n % 2}"], 4, tags=tags)
    baseline = report_of([COIN] * 8, lambda n: [f"t{n % 2}"])
    assert [check.state for check in verdict_of(report, baseline).checks] == [state] * 2


def test_a_failure_is_never_settled_on_one_trial():
    baseline = report_of([[1] * 4] * 4)
    assert is_in_doubt(report_of([0] * 4, max_repeats=4, max_regression=0.05), baseline)
    assert not is_in_doubt(report_of([[0, 0]] * 4, max_repeats=4, max_regression=0.05), baseline)


def test_kappa():
    def agreement(*pairs):
        return Agreement([JudgedLabel(Label(Case(), "", people), judge) for people, judge in pairs])

    mixed = agreement(*[(1, 1)] * 4, *[(0, 0)] * 3, (1, 0), (0, 1), (0, 1))
    assert (mixed.share, mixed.kappa, len(mixed.worst)) == (0.7, approx(0.4), 3)
    assert (agreement((1, 1), (0, 1)).kappa, agreement((1, 1)).kappa) == (0, None)


def test_a_change_is_noise_within_twice_its_standard_error():
    """That is 0.577."""
    comparison = verdict_of(report_of([COIN] * 2), report_of([[1.07] * 4, [1.08] * 4])).comparison
    assert [change.is_noise for change in comparison.regressed] == [True, False]


def test_without_further_trials_noise_excuses_no_drop():
    report = report_of([COIN], max_regression=0.05)
    assert verdict_of(report, report_of([[0.6] * 4])).verdict == "fail"


def test_a_stable_case_whose_one_trial_differs_has_that_difference_as_its_noise():
    stable = Sample([1] * 4)
    drops = [estimate_drop([(stable, Sample(now), False)]) for now in ([0.5], [1], [0.5, 0.5])]
    assert [(drop.doubt(0), drop.standard_error) for drop in drops] == [(0.5, 0), (0, 0), (0, 0)]
    assert estimate_level([(Sample([0.5]), stable)]).variance_sum == 0.25


def test_the_sign_test():
    tallies = [(5, 0), (4, 0), (8, 2), (0, 0), (0, 3)]
    assert [sign_test(*tally) for tally in tallies] == [1 / 32, 1 / 16, 56 / 1024, 1, 1]
    assert sign_test(5100, 4900) == approx(0.0233, abs=1e-4)


def test_wilsons_interval():
    assert wilson_interval(0.1, 100) == approx((0.0552, 0.1744), abs=1e-4)
    assert wilson_interval(0, 100) == approx((0, 0.037), abs=1e-4)


def test_sensitivity_and_specificity():
    scores = [(1, 1)] * 3 + [(1, 0.5), (0, 0), (0.5, 1)]
    agreement = Agreement([JudgedLabel(Label(Case(), "", people), judge) for people, judge in scores])
    assert agreement.further_figures == {"sensitivity": 0.75, "specificity": 0.5}
