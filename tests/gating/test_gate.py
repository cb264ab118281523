import random
import statistics
from dataclasses import replace

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from evalgate.core.baseline import NO_BASELINE, Baseline
from evalgate.core.result import Sample
from evalgate.core.trial import ScorerInfo
from evalgate.gating.decision import decide
from evalgate.gating.statistics import estimate_drop
from tests.helpers.reports import context_of, is_in_doubt, report_of, verdict_of


def passing(passed, failed):
    return [1] * passed + [0] * failed


@pytest.mark.parametrize(
    ("scores", "rules", "verdict"),
    [
        (passing(6, 0) + ["target"] * 2, {}, "fail"),
        (passing(81, 14) + ["skipped"] * 5, {"min_pass_rate": 0.85}, "inconclusive"),
        (passing(85, 10) + ["skipped"] * 5, {"min_pass_rate": 0.85}, "pass"),
        (passing(70, 20) + ["skipped"] * 10, {"min_pass_rate": 0.85}, "fail"),
        (passing(94, 0) + ["skipped"] * 6, {"min_pass_rate": 0.5}, "inconclusive"),
        (["skipped"], {"max_regression": 0.1, "max_skipped": 1}, "inconclusive"),
        ([*passing(9, 0), "unjudged"], {"min_mean_score": 0.95}, "inconclusive"),
        ([0.7, 0.9, 0.8], {"min_mean_score": 0.8}, "pass"),
        ([0.1], {"min_pass_rate": 0}, "pass"),
        ([0], {"min_pass_rate": 0}, "fail"),
    ],
)
def test_floors(scores, rules, verdict):
    assert verdict_of(report_of(scores, **rules)).verdict == verdict


@pytest.mark.parametrize(
    ("before", "after", "limit", "verdict"),
    [
        (passing(18, 2), passing(17, 3), 0.05, "pass"),
        ([0.8], [0.75], 0.05, "pass"),
        ([0.8], [0.7999], 0, "fail"),
        ([0.8], [0.8], 0, "pass"),
        (passing(20, 0), [*passing(19, 0), "skipped"], 0.01, "inconclusive"),
        ([*passing(19, 0), "unjudged"], passing(19, 1), 0, "pass"),
    ],
)
def test_regressions(before, after, limit, verdict):
    assert verdict_of(report_of(after, max_regression=limit), report_of(before)).verdict == verdict


def test_every_broken_rule_is_listed_with_figures_that_differ_from_its_limit():
    report = report_of(
        [0.7996], min_mean_score=0.8, max_regression=0.1, scorers={"*": {"min_mean_score": 0.9}}
    )
    reasons = verdict_of(report, report_of([1])).reasons
    assert [reason.rule for reason in reasons] == [
        "max_regression",
        "min_mean_score",
        "scorers.quality.min_mean_score",
    ]
    assert "0.7996" in reasons[1].message


@pytest.mark.parametrize(
    ("kind", "rules", "baseline", "verdict"),
    [
        ("local", {}, NO_BASELINE, "pass"),
        ("pull_request", {}, NO_BASELINE, "inconclusive"),
        ("pull_request", {"min_pass_rate": 1}, NO_BASELINE, "inconclusive"),
        ("pull_request", {"min_pass_rate": 1, "missing_baseline": "warn"}, NO_BASELINE, "pass"),
        ("pull_request", {"min_pass_rate": 1}, Baseline(problem="500", lookup_failed=True), "inconclusive"),
        ("local", {"missing_baseline": "fail"}, NO_BASELINE, "fail"),
        ("push", {"missing_baseline": "fail"}, NO_BASELINE, "pass"),
    ],
)
def test_a_missing_baseline(kind, rules, baseline, verdict):
    result = verdict_of(report_of([1], max_regression=0.05, **rules), baseline, kind)
    assert result.verdict == verdict
    assert "missing_baseline" in str(result.warnings + result.reasons)


@pytest.mark.parametrize("excuse", [{"kind": "push"}, {"accepted": True}])
def test_a_merged_or_accepted_regression_passes_but_floors_hold(excuse):
    assert verdict_of(report_of([0.85], max_regression=0.1), report_of([1]), **excuse).ok
    assert not verdict_of(
        report_of([0.5], max_regression=0.1, min_mean_score=0.6), report_of([1]), **excuse
    ).ok


def test_a_slice_can_block_or_only_warn():
    tags = {"*": {"max_regression": 0.1}, "t1": {"warn": True}}
    report = report_of([0, 0, 1], tags_of=lambda n: [f"t{n}"], tags=tags)
    verdict = verdict_of(report, report_of([1, 1, 0], tags_of=lambda n: [f"t{n}"]))
    assert [reason.rule for reason in verdict.reasons] == ["tags.t0.max_regression"]
    assert "tags.t1.max_regression" in verdict.warnings[0]


@pytest.mark.long
def test_many_noisy_slices_do_not_multiply_false_alarms():
    chance, alarms = random.Random(1), 0

    def draw(**rules):
        scores = [[float(chance.random() < 0.7) for _ in range(4)] for _ in range(100)]
        return report_of(scores, tags_of=lambda n: [f"t{n % 20}"], max_repeats=4, **rules)

    for _ in range(100):
        alarms += not verdict_of(draw(tags={"*": {"max_regression": 0.05}}), draw()).ok
    assert alarms <= 12


def test_a_flaky_case_is_told_from_one_that_broke():
    before, after = [[1, 1, 1, 1], [1, 1, 0, 1]], [[0, 0, 0, 0], [0, 1, 0, 1]]
    comparison = verdict_of(report_of(after, max_repeats=4), report_of(before)).comparison
    assert [change.is_noise for change in comparison.regressed] == [False, True]


SCORES = st.sampled_from([0, 0.25, 0.5, 1])


@given(st.lists(st.tuples(SCORES, SCORES), min_size=1, max_size=20), st.sampled_from([0, 0.05, 0.25]))
def test_without_variance_the_verdict_is_the_plain_rules(pairs, limit):
    before, after = zip(*pairs, strict=True)
    assume(any(before) and any(after))
    report = report_of([[score] * 2 for score in after], max_repeats=2, max_regression=limit, max_broken=20)
    baseline = report_of([[score] * 4 for score in before])
    assert not is_in_doubt(report, baseline)
    lost = sum((old >= 0.7) - (new >= 0.7) for old, new in pairs)
    room = limit * len(pairs) + 1e-9
    assert verdict_of(report, baseline).ok == (sum(before) - sum(after) <= room and lost <= 2 * room)


@given(st.lists(SCORES, min_size=1, max_size=20), st.data())
def test_no_fault_turns_a_failure_into_a_pass(scores, data):
    rules = {"min_mean_score": 0.5, "max_regression": 0.1, "max_skipped": 1}
    faults = [data.draw(st.sampled_from([score, "skipped", "unjudged", "target"])) for score in scores]
    baseline = report_of([0.5] * len(scores))
    if verdict_of(report_of(faults, **rules), baseline).ok:
        assert verdict_of(report_of(scores, **rules), baseline).ok


def test_the_standard_error_matches_the_spread_of_simulated_drops():
    chance = random.Random(2)

    def sample(trials):
        return Sample([chance.random() for _ in range(trials)])

    estimates = [estimate_drop([(sample(4), sample(1), False) for _ in range(30)]) for _ in range(400)]
    spread = statistics.stdev(estimate.value for estimate in estimates)
    assert statistics.mean(estimate.standard_error for estimate in estimates) == pytest.approx(
        spread, rel=0.1
    )


def test_what_could_not_be_compared_is_said():
    report = report_of([1, 0], tags_of=lambda n: [f"t{n}"], tags={"*": {"max_regression": 0}})
    warnings = " ".join(verdict_of(report, report_of([1, "unjudged"])).warnings)
    assert "tags.t1.max_regression was not checked" in warnings
    assert "leaves out 1 case" in warnings
    assert verdict_of(report_of(["unjudged"], max_regression=0)).verdict == "inconclusive"


@pytest.mark.parametrize(("required", "rate"), [(None, 1 / 3), (0.5, 2 / 3)])
def test_a_scorers_pass_rate_is_against_its_required_or_else_the_threshold(required, rate):
    report = report_of([0.4, 0.6, 0.8], scorers={"quality": {"min_pass_rate": 1, "max_regression": 0}})
    results = [
        replace(each, scorers={"quality": ScorerInfo("fingerprint", 1, required)}) for each in report.results
    ]
    reasons = verdict_of(replace(report, results=results), report_of([0.7, 0.9, 0.8])).reasons
    assert [reason.actual for reason in reasons] == pytest.approx([0.2, rate])


def test_the_verdict_keeps_the_checks_that_only_rendering_leaves_out():
    report, baseline = report_of([0] * 5 + [1] * 5, max_regression=0.05), report_of([1] * 12)
    decided = decide(context_of(report, baseline))
    assert [check.name for check in decided.checks if check.fails] == [
        "max_regression",
        "max_drift",
        "max_broken",
        "gaps",
        "gaps",
    ]
    assert [reason.rule for reason in verdict_of(report, baseline).reasons] == ["max_regression"]


@pytest.mark.parametrize(("dropped", "verdict"), [(0, "inconclusive"), (4, "fail")])
def test_an_outage_on_a_push_is_a_drift_only_if_the_skipped_cases_could_not_undo_it(dropped, verdict):
    report = report_of([0] * (2 + dropped) + [1] * 14 + ["skipped"] * 2, max_drift=0.1, max_skipped=1)
    baseline = report_of([1] * (16 + dropped) + [0] * 2)
    assert verdict_of(report, baseline, "push").verdict == verdict
