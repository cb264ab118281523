"""Asks the base commit the cases that a change adds, to tell which of them the change has fixed."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from evalgate.app.base_commit.running import BaseCommit
from evalgate.core.baseline import UnusableBase
from evalgate.core.gate_settings import GateSettings
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.gating.baseline.alignment import align
from evalgate.replay.recordings import Recordings
from evalgate.runner.selection import Selection
from evalgate.suite.assemble import assemble
from evalgate.suite.suite import Suite
from evalgate.targets.stored import StoredOutputs
from evalgate.util.errors import EvalgateError, Interrupted

MAX_CASES, TRIALS = 10, 2


def _always_fails(result: CaseResult) -> bool:
    return all(grade and not grade.passed for grade in result.grades)


def fixed_by_the_change(
    base: BaseCommit,
    change: Suite,
    record: Callable[[], RunRecord],
    stored: RunRecord,
    recordings: Recordings,
) -> list[str]:
    """The ids of those that the base fails in each of its trials. This decides nothing, so it may give up."""
    if all(case.id in stored.report.by_id for case in change.cases) or isinstance(
        change.target, StoredOutputs
    ):
        return []
    run = record()
    passing = {each for each in align(run, stored).added if run.report.by_id[each].status == "passed"}
    cases = [case for case in change.cases if case.id in passing and not case.test][:MAX_CASES]
    recordings = replace(recordings, earlier=recordings.earlier | run.recordings)
    with contextlib.suppress(UnusableBase):
        try:
            if not cases or change.first_batch or not base.differs_beyond_cases:
                return []
            own = base.suite or base.load(recordings)
            target, scorers = own.given_target or own.target, [*own.shared.scorers.values()]
            settings = own.settings.model_copy(update={"gate": GateSettings()})
            for trials in range(1, TRIALS + 1):
                suite = assemble(settings, own.root, cases, target, scorers, where=lambda *_: "")
                taken = base.run(suite.with_trials(trials), Selection(), recordings)
                recordings = replace(recordings, earlier=recordings.earlier | taken.recordings)
                failed = {each.id for each in taken.report.results if _always_fails(each)}
                if not (cases := [case for case in cases if case.id in failed]):
                    break
            return [case.id for case in cases]
        except Interrupted:
            raise
        except EvalgateError:
            pass
    return []
