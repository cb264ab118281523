"""Asks the base commit the cases that a change adds, to tell which of them the change has fixed."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from evalgate.core.baseline import UnusableBase
from evalgate.core.case import Case
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.gating.baseline.alignment import align
from evalgate.replay.recordings import Recordings
from evalgate.runner.selection import Selection
from evalgate.suite.assemble import with_other_cases
from evalgate.suite.suite import Suite
from evalgate.targets.stored import StoredOutputs
from evalgate.util.errors import if_possible

if TYPE_CHECKING:
    from evalgate.app.base_commit.running import BaseCommit

MAX_CASES, TRIALS = 10, 2


def _always_fails(result: CaseResult) -> bool:
    return all(grade and not grade.passed for grade in result.grades)


def _failed_by(base: "BaseCommit", cases: list[Case], recordings: Recordings) -> list[str]:
    own = base.suite or base.load(recordings)
    for trials in range(1, TRIALS + 1):
        taken = base.run(with_other_cases(own, cases, "").with_trials(trials), Selection(), recordings)
        recordings = replace(recordings, earlier=recordings.earlier | taken.recordings)
        failed = {each.id for each in taken.report.results if _always_fails(each)}
        if not (cases := [case for case in cases if case.id in failed]):
            break
    return [case.id for case in cases]


def fixed_by_the_change(
    base: "BaseCommit",
    change: Suite,
    record: Callable[[], RunRecord],
    stored: RunRecord,
    recordings: Recordings,
) -> list[str]:
    """The ids of those that the base fails in each of its trials. This decides nothing, so it may give up."""
    has_new_ones = any(case.id not in stored.report.by_id for case in change.cases)
    if not has_new_ones or isinstance(change.target, StoredOutputs) or change.first_batch:
        return []
    run = record()
    passing = {each for each in align(run, stored).added if run.report.by_id[each].status == "passed"}
    cases = [case for case in change.cases if case.id in passing and not case.test][:MAX_CASES]
    with if_possible(UnusableBase):
        if cases and base.differs_beyond_cases:
            return _failed_by(base, cases, replace(recordings, earlier=recordings.earlier | run.recordings))
    return []
