"""What a run takes over from its baseline, for the runs that will be compared with it."""

from dataclasses import replace

from evalgate.core.baseline import Baseline, NoBaseline
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord


def _with_last_scored(result: CaseResult, old: CaseResult | None) -> CaseResult:
    """So that a fault in one run hides no drop in a later one."""
    if result.is_scored or old is None or not old.is_same_case(result):
        return result
    return replace(result, last_scored=(old if old.is_scored else old.last_scored) or result.last_scored)


def as_successor(run: RunRecord, baseline: Baseline | NoBaseline) -> RunRecord:
    report, stats = run.report, run.stats
    taken: dict[str, object] = {}
    if isinstance(baseline, Baseline):
        taken = {"history": baseline.history, "baseline_unreachable": False}
        results = [_with_last_scored(each, baseline.run.report.by_id.get(each.id)) for each in report.results]
        report = replace(report, results=results)
    elif not report.shard:
        taken = {"baseline_unreachable": stats.baseline_unreachable or baseline.is_outage}
    elif baseline.lookup_failed:
        taken = {"lookup_failed": True, "warnings": [*stats.warnings, baseline.reason]}
    return replace(run, report=report, stats=stats.model_copy(update=taken))
