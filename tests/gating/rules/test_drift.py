"""Drift is the mean drop from each case's own reference."""

import json
import random
from dataclasses import replace

import pytest

from evalgate.app.suite_run import gate_stored_run
from evalgate.core.baseline import Baseline
from evalgate.core.outcome import Trigger
from evalgate.core.run import RunRecord
from evalgate.core.stats import RunStats
from evalgate.runner.options import RunOptions
from evalgate.storage.history import dump_history, load_history
from tests.helpers.reports import report_of


class Main:
    """Pushes of a file of results. Each history goes through its stored form."""

    def __init__(self, *pushes):
        self.baseline, self.codes, self.drifts = Baseline(), [], []
        for scores in pushes:
            self.push(scores)

    def push(self, scores, accepted=False, edit=lambda result: result, **rules):
        report = report_of(scores, max_regression=0.05, **rules)
        results = [edit(replace(each, input=each.id, fingerprint=each.id)) for each in report.results]
        run = RunRecord(replace(report, results=results, day="2026-01-01"), RunStats(is_of_a_file=True))
        outcome = gate_stored_run(run, self.baseline, RunOptions(trigger=Trigger("push", accepted)))
        run, self.verdict = outcome.run, outcome.verdict
        history = load_history(json.loads(dump_history(run.history, run.report)), run.report)
        self.baseline = Baseline(replace(run, history=history))
        self.codes.append(outcome.exit_code)
        self.drifts.append(self.verdict.drift.drop if self.verdict.drift else 0)
        return self


def wrong(number, total=20, start=0):
    return [0 if start <= n < start + number else 1 for n in range(total)]


def test_fixed_cases_leave_no_drift_however_the_suite_has_grown():
    main = Main(wrong(0), wrong(3), wrong(3, 100), wrong(0, 100), wrong(0, 100))
    assert (main.codes, main.drifts) == ([0, 1, 0, 0, 0], [0, 0.15, 0.03, 0, 0])


def test_a_corrected_answer_leaves_none_and_an_edit_that_fixes_nothing_keeps_it():
    def corrected(result):
        return (
            replace(result, expected="new", fingerprint=f"new {result.id}")
            if result.id in ("c0", "c1")
            else result
        )

    assert Main(wrong(0, 10), wrong(2, 10)).push(wrong(0, 10), edit=corrected).drifts[-1] == 0
    assert Main(wrong(0, 10), wrong(2, 10)).push(wrong(2, 10), edit=corrected).drifts[-1] == 0.2


def test_a_case_that_is_reworded_under_a_new_id_can_still_be_fixed():
    def worded(prefix):
        def edit(result):
            name = prefix * (result.id < "c2") + result.id
            return replace(result, id=name, input=name, fingerprint=name, expected=result.id)

        return edit

    main = Main().push(wrong(0, 10), edit=worded("")).push(wrong(2, 10), edit=worded(""))
    main.push(wrong(2, 10), edit=worded("new")).push(wrong(0, 10), edit=worded("new"))
    assert main.drifts == [0, 0.2, 0.2, 0]


@pytest.mark.parametrize("accepted", [False, True])
def test_quarantine_defers_a_drop(accepted):
    held = [{"id": f"c{n}", "until": "2999-01-01"} for n in range(4)]
    main = (
        Main(wrong(0, 10)).push(wrong(0, 10), quarantine=held).push(wrong(4, 10), accepted, quarantine=held)
    )
    assert (main.push(wrong(4, 10)).codes, main.drifts) == ([0, 0, 0, 1], [0, 0, 0, 0.4])


@pytest.mark.parametrize("start", [0, 2])
def test_a_lucky_run_is_no_reference(start):
    assert (
        Main(wrong(2, 10), wrong(0, 10), wrong(2, 10, start), wrong(0, 10), wrong(2, 10, 4)).codes == [0] * 5
    )


@pytest.mark.parametrize(("gained", "runs"), [(3, 2), (10, 1)])
def test_a_gain_that_lasts_or_is_large_is_the_new_reference(gained, runs):
    main = Main(wrong(gained), *[wrong(0)] * runs, wrong(3, start=15))
    assert (main.codes[-1], main.drifts[-1]) == (1, 0.15)


def test_a_push_fails_once_for_one_drop_and_again_for_each_further_one():
    main = Main(*(wrong(number, 100) for number in (0, 10, 11, 11, 15, 16, 16)))
    assert main.codes == [0, 0, 1, 0, 0, 1, 0]
    assert "has been red for it already" in main.verdict.warnings[0]
    assert [main.push(wrong(number, 100)).codes[-1] for number in (0, 0)] == [0, 0]
    assert main.push(wrong(11, 100, start=50)).codes[-1] == 1


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_seldom_red(seed):
    chance = random.Random(seed)
    rates = [chance.choice([1, 1, 0, 0.9, 0.7, 0.5]) for _ in range(30)]
    assert sum(Main(*([float(chance.random() < rate) for rate in rates] for _ in range(40))).codes) <= 1


@pytest.mark.parametrize(("now", "drift"), [(wrong(5), 0.15), (wrong(2), 0), (wrong(6), 0.2)])
def test_the_drift_of_format_1_goes_to_the_cases_that_dropped(now, drift):
    main = Main(wrong(2), wrong(5))
    run = main.baseline.run
    stored = json.loads(dump_history(run.history, run.report))
    stored = {key: stored[key] for key in ("runs", "reference", "since", "drift", "trials", "cases")}
    main.baseline = Baseline(replace(run, history=load_history(stored | {"format": 1}, run.report)))
    assert (main.push(now).drifts[-1], main.codes[-1]) == (drift, int(drift > 0.15))
