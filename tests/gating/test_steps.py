"""The trials that the gate asks for, and the thresholds at which it stops asking."""

from dataclasses import replace

import pytest

from evalgate.core.baseline import Baseline
from evalgate.core.outcome import Trigger
from evalgate.core.run import RunRecord
from evalgate.core.stats import RunStats
from evalgate.gating.baseline.history import history_of, next_history
from evalgate.gating.context import GateContext
from evalgate.gating.decision import decide
from evalgate.gating.steps import Steps, steps
from tests.helpers.reports import report_of

LOCAL, PUSH = Trigger(), Trigger("push")


def run_of(scores, limit=0.05, max_repeats=8, **stats):
    return RunRecord(report_of(scores, max_repeats=max_repeats, max_regression=limit), RunStats(**stats))


def baseline_of(scores, past=None, **settings):
    run = run_of(scores, **settings)
    return Baseline(
        replace(run, history=replace(history_of(run), trials=history_of(run).trials | (past or {})))
    )


def beside(run, baseline, fresh):
    stats = run.stats.model_copy(update={"base_replaces": baseline.run.mark})
    return replace(run, stats=stats, base=report_of(fresh))


def second_step(new, fresh, limit):
    """What is still asked for, and the verdict if nothing is."""
    baseline = baseline_of([1] * len(new), limit=limit)
    run = beside(run_of(new, limit), baseline, fresh)
    if further := Steps(baseline, LOCAL, has_base=True, is_first_look=False)(run):
        return {*further.pending.values(), *further.of_base.values()}
    return decide(GateContext.of(run, baseline, LOCAL)).verdict


def test_the_steps():
    assert [*steps(8)] == [(1, 2), (2, 4), (4, 8), (8, 8)]
    assert ([*steps(3)], [*steps(1)], [*steps(12)][-2:]) == (
        [(1, 2), (2, 3), (3, 3)],
        [(1, 1)],
        [(8, 12), (12, 12)],
    )


@pytest.mark.parametrize(
    ("total", "dropped", "passes"), [(25, 1, False), (26, 1, True), (50, 2, False), (51, 2, True)]
)
def test_a_first_look_passes_while_fewer_than_one_stable_case_in_25_dropped(total, dropped, passes):
    run = run_of([0] * dropped + [1] * (total - dropped))
    assert bool(Steps(baseline_of([1] * total), LOCAL, has_base=True)(run).of_base) != passes


def test_flaky_cases_may_drop_up_to_the_limit_and_then_get_two_trials():
    past = {f"c{n}": [0, 1] for n in range(3)}
    assert not Steps(baseline_of([1] * 40, past), LOCAL)(run_of([0] * 2 + [1] * 38)).pending
    further = Steps(baseline_of([1] * 40, past), LOCAL, has_base=True)(run_of([0] * 3 + [1] * 37))
    assert further.pending == dict.fromkeys(past, 2)
    assert further.of_base == {f"c{n}": 1 for n in range(40)} | further.pending


@pytest.mark.parametrize(("total", "trials"), [(2, 8), (5, 5), (12, 2), (23, 2), (24, None)])
def test_a_small_suite_first_takes_24_trials(total, trials):
    pending = Steps(baseline_of([1] * total), LOCAL)(run_of([1] * total)).pending
    assert pending.get("c0") == trials


def test_settled_cases_are_not_run_again_and_decide_alone():
    steps = Steps(baseline_of([1] * 30), LOCAL, has_base=True)
    assert not steps(run_of([0] * 9 + [1] * 21, replayed_cases=[f"c{n}" for n in range(9)]))
    further = steps(run_of([0] * 9 + [1] * 21, replayed_cases=[f"c{n}" for n in range(8)]))
    assert [*further.of_base] == [f"c{n}" for n in range(8, 30)]


def test_with_one_trial_a_side_it_passes_at_1_2_squared_differences_inside_the_limit():
    new = [0.75] + [1] * 24  # A drop of 0.01, which is also its standard error.
    assert (second_step(new, [1] * 25, 0.022), second_step(new, [1] * 25, 0.0219)) == ("pass", {2})


def test_it_fails_at_2_standard_errors_beyond_the_limit_once_stable_cases_have_two_trials():
    new = [[0, 0]] * 4 + [[0, 1]] + [[1, 1]] * 45  # A drop of 0.09, and a standard error of 0.01.
    assert (second_step(new, [[1, 1]] * 50, 0.069), second_step(new, [[1, 1]] * 50, 0.071)) == ("fail", {4})
    assert second_step([0] * 50, [1] * 50, 0.05) == {2}


@pytest.mark.parametrize(("drop", "verdict"), [(0.124, "pass"), (0.125, "fail")])
def test_after_the_last_step_a_drop_must_also_exceed_1_645_standard_errors_and_half_a_trial(drop, verdict):
    new = [[0.9 - drop, 1.1 - drop] * 4]  # 1.645 of them are 0.0622, and half a trial is 0.0625.
    assert second_step(new, [[1] * 8], 0.05) == verdict


def test_a_floor_never_starts_the_base_and_one_of_1_takes_no_further_trial():
    def further(floor):
        run = RunRecord(report_of([0, 0, 1, 1], max_repeats=8, min_pass_rate=floor))
        baseline = RunRecord(report_of([1] * 4, max_repeats=8, min_pass_rate=floor))
        return Steps(Baseline(baseline), LOCAL, has_base=True)(run)

    assert (further(0.9).pending["c3"], further(0.9).of_base, bool(further(1.0))) == (2, {}, False)


def test_a_rerun_first_finishes_the_bases_turn():
    baseline = baseline_of([1] * 3)
    run = beside(run_of([[0, 0]] * 3), baseline, [[1, 1], 1])
    assert Steps(baseline, LOCAL, has_base=True, is_first_look=False)(run).of_base == {"c1": 2, "c2": 2}


def test_a_push_takes_more_only_before_it_would_fail():
    assert not Steps(baseline_of([1] * 25), PUSH)(run_of([0] + [1] * 24))
    assert len(Steps(baseline_of([1] * 25), PUSH)(run_of([0] * 5 + [1] * 20)).pending) == 25


@pytest.mark.parametrize(("settled", "verdict"), [(0, "inconclusive"), (1, "fail")])
def test_a_run_that_was_cut_short_fails_only_on_its_settled_cases(settled, verdict):
    run = run_of([0] * 5 + [1] * 25, cut_short="Down.", replayed_cases=["c0", "c1"][:settled])
    assert decide(GateContext.of(run, baseline_of([1] * 30), LOCAL)).verdict == verdict


@pytest.mark.parametrize(
    ("past", "is_of_a_file", "drop"),
    [([1, 0, 0, 1], True, 0.05), ([0, 0, 1, 1], True, 0.1), ([1, 0, 0, 1], False, 0.1)],
)
def test_a_case_that_has_changed_twice_is_compared_with_its_mean(past, is_of_a_file, drop):
    run = run_of([0] + [1] * 9, max_repeats=1, is_of_a_file=is_of_a_file)
    verdict = decide(GateContext.of(run, baseline_of([1] * 10, {"c0": past}, max_repeats=1), LOCAL))
    assert (verdict.regression, verdict.drift.own) == (drop, 0.1)


@pytest.mark.parametrize(
    ("dropped", "rose", "is_named"), [(1, 0, False), (2, 0, True), (5, 1, False), (6, 1, True)]
)
def test_a_provider_change_is_named_beyond_3_standard_errors(dropped, rose, is_named):
    baseline = baseline_of([1] * 10 + [0] * 10)
    today = [0] * dropped + [1] * (10 - dropped + rose) + [0] * (10 - rose)
    verdict = decide(GateContext.of(beside(run_of(today), baseline, today), baseline, LOCAL))
    assert (verdict.passed, verdict.provider_drop is not None) == (True, is_named)


@pytest.mark.parametrize(
    ("runs", "is_stable"),
    [([[0, 0], 1], True), ([0, 1], False), ([[0, 1], 1], False), ([[0, 0], 1, 0], False)],
)
def test_a_confirmed_break_and_its_fix_do_not_make_a_case_flaky(runs, is_stable):
    last = baseline_of([[1, 1, 1], 1]).run
    for scores in runs:
        run = run_of([scores, 1])
        last = replace(run, history=next_history(run, last, None, is_accepted=False))
    assert last.history.is_stable("c0") == is_stable


@pytest.mark.parametrize(("earlier", "verdict"), [(0.24, "pass"), (0.26, "fail")])
def test_drift_counts_beyond_3_standard_errors(earlier, verdict):
    scores = [[0, 1]] * 8 + [[1, 1]] * 16  # A standard error of a twelfth.
    run = baseline_of(scores).run
    drifted = Baseline(replace(run, history=replace(run.history, unexplained=earlier)))
    assert decide(GateContext.of(run_of(scores), drifted, PUSH)).verdict == verdict


@pytest.mark.parametrize(("score", "is_own"), [(0.79, True), (0.81, False)])
def test_a_drop_is_the_changes_own_beyond_2_standard_errors(score, is_own):
    run = run_of([[score - 0.1, score + 0.1]])
    assert GateContext.of(run, baseline_of([[1, 1]]), LOCAL).has_own_drop == is_own
