"""What a run takes over from its baseline, for the runs that will be compared with it."""

import itertools
from collections.abc import Collection
from dataclasses import replace

from evalgate.core.baseline import Baseline
from evalgate.core.history import MAX_RUNS, MAX_TRIALS, Drift, History, PastRun, as_remembered
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import tidy
from evalgate.gating.baseline.references import first_references, next_references

RUNS_IN_STATS = 20


def _as_past(run: RunRecord, drop: float = 0.0) -> PastRun:
    report, stats, trials = run.report, run.stats, max(run.report.trial_counts, default=1)
    return PastRun(
        stats.commit, report.mean_score, stats.started, report.pass_rate, stats.answering_models, drop, trials
    )


def _live_scores(run: RunRecord, result: CaseResult) -> list[float]:
    """The scores of the case's trials, but for errors and those that the baseline had already."""
    graded = [*zip(result.trials, result.grades, strict=True)][run.stats.replayed_trials.get(result.id, 0) :]
    return [as_remembered(grade.score) for trial, grade in graded if grade and not trial.is_error]


def _remembered(
    past: list[float], new: list[float], before_break: float | None, *, is_confirmed: bool
) -> tuple[list[float], float | None]:
    """A case's last trials, and its score before a break. A break and its fix each start them anew."""
    if len({*past}) == len({*new}) == 1 and new[0] != past[0]:
        if new[0] == before_break:
            return new[-MAX_TRIALS:], None
        if new[0] < past[0] and (is_confirmed or len(new) > 1):
            return new[-MAX_TRIALS:], past[0]
    trials = [*past, *new][-MAX_TRIALS:]
    return trials, before_break if len({*trials}) == 1 else None


def _still_tells(old: CaseResult | None, new: CaseResult, settled: Collection[str]) -> bool:
    """Whether the case's earlier trials say anything of it as it is now."""
    if old is None or not old.is_same_case(new):
        return False
    is_scored_otherwise = old.is_scored and new.is_scored and old.scorers != new.scorers
    return not (is_scored_otherwise or (new.id in settled and new.score != old.score))


def history_of(run: RunRecord) -> History:
    """The run's history, or a new one. The earlier scores in its run.json are unpaired, and so only shown."""
    if run.history:
        return run.history
    runs = [*run.stats.history, _as_past(run)]
    runs[1:] = [
        replace(now, fall=tidy(was.mean_score - now.mean_score)) for was, now in itertools.pairwise(runs)
    ]
    trials = {result.id: _live_scores(run, result)[-MAX_TRIALS:] for result in run.report.results}
    return History(runs, runs[-1], trials=trials, references=first_references(run.report.results))


def next_history(
    run: RunRecord, baseline: RunRecord | None, drift: Drift | None, *, is_accepted: bool
) -> History | None:
    """The baseline's history with this run added. One that cannot be a baseline passes it on as it is."""
    if run.report.shard or not run.report.results:
        return None
    if baseline is None:
        return None if run.why_no_baseline else history_of(run)
    past, old, settled = history_of(baseline), baseline.report.by_id, {*run.stats.replayed_cases}
    results = run.report.results
    trials = {
        new.id: past.trials.get(new.id, []) for new in results if _still_tells(old.get(new.id), new, settled)
    }
    if run.why_no_baseline:
        return replace(past, trials=trials, references=dict(drift.references) if drift else past.references)
    broken: dict[str, float] = {}
    live: set[str] = set()
    for new in results:
        known = trials.get(new.id, []), _live_scores(run, new), past.broken.get(new.id)
        live |= {new.id} if known[1] else set()
        trials[new.id], before_break = _remembered(*known, is_confirmed=is_accepted)
        broken |= {} if before_break is None else {new.id: before_break}
    runs = [*past.runs, _as_past(run, drift.own if drift else 0.0)][-MAX_RUNS:]
    history = replace(past, runs=runs, since=past.since + 1, trials=trials, broken=broken)
    if drift is None:
        return history
    is_accepted &= max(drift.drop, drift.own) > 0
    references, has_moved = next_references(drift, run.report, trials, live, is_accepted=is_accepted)
    if is_accepted:
        return History(runs, runs[-1], trials=trials, broken=broken, references=references)
    raised = sum(references[each].score - drift.references[each].score for each in drift.drops)
    drop = max(0.0, tidy(drift.drop + has_moved * raised / drift.cases))
    history = replace(history, reference=runs[-1], since=0) if has_moved and not drop else history
    return replace(
        history, drift=drop, references=references, deleted=dict(drift.deleted), failed_at=drift.failed_at
    )


def _with_last_scored(result: CaseResult, old: CaseResult | None) -> CaseResult:
    """Gives a case without a score the last one that it had, so that a fault hides no later drop."""
    if result.is_scored or old is None or not old.is_same_case(result):
        return result
    return replace(result, last_scored=(old if old.is_scored else old.last_scored) or result.last_scored)


def as_successor(run: RunRecord, baseline: Baseline) -> RunRecord:
    """The run, with what it must remember of its baseline, or of why it had none."""
    report, stats = run.report, run.stats
    taken: dict[str, object] = {}
    if old := baseline.run:
        *earlier, last = history_of(old).runs[-RUNS_IN_STATS:]
        taken = {"history": [*earlier, replace(last, commit=baseline.commit)], "baseline_unreachable": False}
        results = [_with_last_scored(each, old.report.by_id.get(each.id)) for each in report.results]
        report = replace(report, results=results)
    elif not report.shard:
        taken = {"baseline_unreachable": stats.baseline_unreachable or baseline.is_outage}
    elif baseline.lookup_failed:
        taken = {"lookup_failed": True, "warnings": [*stats.warnings, baseline.problem]}
    return replace(run.with_stats(**taken), report=report)
