"""Adds a run to the history that its baseline has."""

import itertools
from dataclasses import replace

from evalgate.core.baseline import Baseline, NoBaseline
from evalgate.core.history import MAX_RUNS, MAX_TRIALS, Drift, History, PastRun, as_remembered
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import tidy


def _as_past(run: RunRecord, drop: float = 0.0) -> PastRun:
    report, stats = run.report, run.stats
    return PastRun(
        stats.commit, stats.started, report.mean_score, stats.answering_models, drop, max(report.trial_counts)
    )


def _live_scores(run: RunRecord, result: CaseResult) -> list[float]:
    """A replayed trial is no new evidence."""
    grades = result.grades[run.stats.replayed_trials.get(result.id, 0) :]
    return [as_remembered(grade.score) for grade in grades if grade]


def history_of(run: RunRecord) -> History:
    """One without a history starts it. The scores in its run.json are unpaired, and so only shown."""
    if run.history:
        return run.history
    runs = [PastRun(each.commit, None, each.mean_score) for each in run.stats.history] + [_as_past(run)]
    runs[1:] = [
        replace(now, fall=tidy(was.mean_score - now.mean_score)) for was, now in itertools.pairwise(runs)
    ]
    trials = {result.id: _live_scores(run, result)[-MAX_TRIALS:] for result in run.report.results}
    return History(runs, runs[-1], trials=trials)


def with_history(baseline: Baseline | NoBaseline) -> Baseline | NoBaseline:
    if isinstance(baseline, NoBaseline) or baseline.run.history or not baseline.run.report.results:
        return baseline
    return replace(baseline, run=replace(baseline.run, history=history_of(baseline.run)))


def next_history(
    run: RunRecord, baseline: RunRecord | None, drift: Drift | None, *, is_accepted: bool
) -> History | None:
    """A run that cannot be a baseline passes on what it was given."""
    if run.report.shard or not run.report.results:
        return None
    if baseline is None:
        return None if run.why_no_baseline else history_of(run)
    past, old = history_of(baseline), baseline.report.by_id
    trials = {
        new.id: past.trials.get(new.id, [])
        for new in run.report.results
        if new.id in old and old[new.id].is_same_case(new)
    }
    if run.why_no_baseline:
        return replace(past, trials=trials)
    trials = {
        new.id: [*trials.get(new.id, ()), *_live_scores(run, new)][-MAX_TRIALS:] for new in run.report.results
    }
    runs = [*past.runs, _as_past(run, drift.own if drift else 0.0)][-MAX_RUNS:]
    if drift and (drift.is_clear_gain or (is_accepted and drift.drop > 0)):
        return History(runs, runs[-1], trials=trials)
    return History(runs, past.reference, past.since + 1, drift.drop if drift else past.drift, trials)
