"""Finds each case's old self in the baseline, whatever id it has now."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from evalgate.model.baseline import Baseline, NoBaseline
from evalgate.model.report import Report
from evalgate.model.result import CaseResult
from evalgate.model.run import RunRecord
from evalgate.support.values import digest

# From the surest sign that two results are of one case to the weakest. Ids that number the rows shift.
_SIGNS: tuple[Callable[[CaseResult], Hashable], ...] = (
    lambda case: (case.id, case.fingerprint),
    lambda case: case.fingerprint,
    lambda case: digest(case.id, case.input, case.surroundings, case.expected, case.checks),
    lambda case: digest(case.input, case.surroundings, case.expected, case.checks),
    lambda case: digest(case.id, case.input, case.surroundings),
    lambda case: digest(case.input, case.surroundings),
)


def _todays_ids(report: Report, results: Sequence[CaseResult]) -> dict[str, str]:
    """By the report's id, where it is another."""
    ids: dict[str, str] = {}
    for sign_of in _SIGNS:
        waiting: dict[Hashable, list[str]] = defaultdict(list)
        for old in reversed(report.results if results else ()):
            if old.id not in ids:
                waiting[sign_of(old)].append(old.id)
        ids |= {alike.pop(): new.id for new in results if (alike := waiting.get(sign_of(new)))}
        taken = set(ids.values())
        results = [new for new in results if new.id not in taken]
    ids |= {old.id: f"{old.id} (before)" for old in report.results if old.id in taken and old.id not in ids}
    return {old: new for old, new in ids.items() if old != new}


def with_todays_ids(run: RunRecord, results: Sequence[CaseResult]) -> RunRecord:
    """So that all that follows can go by the id."""
    if not (ids := _todays_ids(run.report, results)):
        return run
    former, costs = {new: old for old, new in ids.items()}, run.stats.case_costs or {}

    def renamed(old: CaseResult) -> CaseResult:
        return replace(old, id=ids.get(old.id, old.id), last_sound=old.last_sound and renamed(old.last_sound))

    return replace(
        run,
        report=replace(run.report, results=[*map(renamed, run.report.results)]),
        stats=run.stats.model_copy(update={"case_costs": {ids.get(key, key): costs[key] for key in costs}}),
        stored_transcripts=lambda case_id: run.transcript_of(former.get(case_id, case_id)),
    )


def matched(baseline: Baseline | NoBaseline, results: Sequence[CaseResult]) -> Baseline | NoBaseline:
    if latest := baseline.passed_over:
        baseline = replace(baseline, passed_over=with_todays_ids(RunRecord(latest), results).report)
    if isinstance(baseline, NoBaseline):
        return baseline
    return replace(baseline, run=with_todays_ids(baseline.run, results))
