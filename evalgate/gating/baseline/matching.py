"""Finds each case's old self in the baseline, whatever id it has now."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from evalgate.core.baseline import Baseline
from evalgate.core.report import Report
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.util.values import digest

T = TypeVar("T")
# From the surest sign that two results are of one case to the weakest. Ids that number the rows shift.
_SIGNS: tuple[Callable[[CaseResult], Hashable], ...] = (
    lambda case: (case.id, case.fingerprint),
    lambda case: case.fingerprint,
    lambda case: digest(case.id, case.input, case.surroundings, case.expected, case.checks),
    lambda case: digest(case.input, case.surroundings, case.expected, case.checks),
    lambda case: digest(case.id, case.input, case.surroundings),
    lambda case: digest(case.input, case.surroundings),
)


NUMBER_IN_ID = re.compile(r"(?<=[A-Za-z_])\d+(?=[-\]])")


def _numbered_tests(results: Sequence[CaseResult]) -> dict[str, list[CaseResult]]:
    """Groups the tests that pytest numbers by place, as in test_a[case0], under each group's first id."""
    families: dict[str, list[CaseResult]] = defaultdict(list)
    for result in results:
        if result.trials and result.id.endswith("]") and result.input == result.id:
            families[NUMBER_IN_ID.sub("0", result.id)].append(result)
    return {
        first: tests
        for first, tests in families.items()
        if NUMBER_IN_ID.search(first)
        and {each.id for each in tests} == {NUMBER_IN_ID.sub(str(n), first) for n in range(len(tests))}
    }


def _renumbered(report: Report, results: Sequence[CaseResult]) -> Report:
    """Undoes the shift from deleting a numbered test, taken to be the one that best explains the results."""
    today, shifted = _numbered_tests(results), {}
    for first, old in _numbered_tests(report.results).items():
        if 0 < (spare := len(old) - len(new := today.get(first, []))) < len(old):
            kept = iter(new)
            following = next(kept, None)
            for test in old:
                if following and (test.status == following.status or not spare):
                    shifted[test.id] = replace(
                        test, id=following.id, input=following.id, fingerprint=following.fingerprint
                    )
                    following = next(kept, None)
                else:
                    spare -= 1
                    shifted[test.id] = replace(test, id=f"{test.id} (before)") if following else test
    if not shifted:
        return report
    return replace(report, results=[shifted.get(each.id, each) for each in report.results])


def _todays_ids(report: Report, results: Sequence[CaseResult]) -> dict[str, str]:
    """Maps the report's ids to those among `results`, where they differ."""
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
    """The run, with each case under the id that it has among `results`."""
    run = replace(run, report=_renumbered(run.report, results))
    if not (ids := _todays_ids(run.report, results)):
        return run
    former, costs = {new: old for old, new in ids.items()}, run.stats.case_costs or {}

    def rekeyed(by_id: Mapping[str, T]) -> dict[str, T]:
        return {ids.get(key, key): each for key, each in by_id.items()}

    if history := run.history:
        history = replace(
            history,
            trials=rekeyed(history.trials),
            broken=rekeyed(history.broken),
            references=rekeyed(history.references),
        )

    def renamed(old: CaseResult) -> CaseResult:
        earlier = old.last_scored and renamed(old.last_scored)
        return replace(old, id=ids.get(old.id, old.id), last_scored=earlier)

    return replace(
        run.with_stats(case_costs=rekeyed(costs)),
        report=replace(run.report, results=[*map(renamed, run.report.results)]),
        history=history,
        stored_transcripts=lambda case_id: run.transcripts_of(former.get(case_id, case_id)),
    )


def matched(baseline: Baseline, results: Sequence[CaseResult]) -> Baseline:
    """The baseline, with today's ids for its cases."""
    latest = baseline.passed_over and with_todays_ids(RunRecord(baseline.passed_over), results).report
    return replace(baseline, run=baseline.run and with_todays_ids(baseline.run, results), passed_over=latest)
