"""Old cases that come from one source, and are run as one suite."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from evalgate.app.old_cases.old_tests import Version
from evalgate.app.old_cases.sources import is_as_it_was
from evalgate.core.answer import Answer
from evalgate.core.baseline import Baseline
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.verdict import FurtherTrials, Gap
from evalgate.gating.steps import lacking
from evalgate.replay.recordings import Recordings
from evalgate.runner.earlier_trials import EarlierTrials
from evalgate.runner.options import RunOptions
from evalgate.runner.plan import TrialPlan
from evalgate.runner.scheduler import Scheduler
from evalgate.scorers.json_comparison import paths_in
from evalgate.suite.suite import Suite
from evalgate.targets.stored import StoredOutputs
from evalgate.util.redaction import MASK
from evalgate.util.spool import Parked
from evalgate.util.values import as_text, parsed


def _fields(results: Iterable[CaseResult]) -> set[str]:
    return {path for each in results for path in paths_in(parsed(each.expected))}


def cut_down(suite: Suite, gaps: Sequence[Gap], change: Suite, stored: RunRecord) -> tuple[Suite, list[Gap]]:
    """The suite with only those gaps' cases that it has as they were, under their ids, and those gaps."""
    places = {
        key: at
        for at, each in enumerate(suite.outline)
        for key in (each.fingerprint, (each.id, each.fingerprint))
    }
    new_in_all = _fields(change.outline) - _fields(stored.report.results)
    part, own = replace(suite, cases=[], own={}, pairwise=change.pairwise, stored_answers={}), []
    part.draws = []
    for gap in gaps:
        old = gap.old
        at = places.get((old.id, old.fingerprint), places.get(old.fingerprint))
        if at is not None and is_as_it_was(suite.outline[at], old, has_its_files=bool(suite.scorer_root)):
            new_fields = _fields([gap.new]) - _fields([old]) if gap.new else new_in_all
            part.cases.append(replace(suite.cases[at], id=old.id, new_fields=new_fields))
            part.own[old.id] = suite.scorer_set(suite.cases[at])
            part.draws.append(suite.draws[at])
            own.append(gap)
    return part, own


def _first_request(result: CaseResult) -> str | None:
    return next(iter(result.trials[0].usage.recordings), None)


class Part:
    def __init__(
        self,
        suite: Suite,
        gaps: Sequence[Gap],
        options: RunOptions,
        baseline: Baseline,
        recordings: Recordings,
    ) -> None:
        self.suite, self.gaps, self.wanted = suite, gaps, FurtherTrials()
        self.version = Version()
        ids = [gap.old.id for gap in gaps]
        counts = {gap.old.id: (len(gap.new.trials), 0) for gap in gaps if gap.new and gap.scorers}
        replayed = options.replay.old_cases if options.replay else None
        counts |= {
            each.id: (len(each.trials), len(each.retrials))
            for each in (replayed.results if replayed else ())
            if each.id in ids
        }
        attempt = options.earlier_attempt and options.earlier_attempt.old_cases
        earlier = EarlierTrials(suite, RunRecord(attempt) if attempt else None)
        first = suite.settings.repeats
        shared = {at: replace(gap.old, scorers=suite.outline[at].scorers) for at, gap in enumerate(gaps)}
        plan = TrialPlan(
            [*shared], first, counts | earlier.counts(first), earlier, further=self._further, shared=shared
        )
        own = RunOptions(shared_limits=options.shared_limits, watcher=options.watcher)
        self.scheduler = Scheduler(suite, own, baseline, recordings, plan)

    def _further(self, run: RunRecord) -> FurtherTrials:
        """A case that looks broken has all its retrials in one turn, or as many as it needs to pass."""
        results = run.report.by_id
        pending = lacking({each: n for each, n in self.wanted.pending.items() if each in results}, results)
        suspects = [
            each.id
            for each in map(results.get, self.wanted.suspects)
            if each
            and len(each.trials) + len(each.retrials) < self.suite.max_repeats
            and all(grade and not grade.passed for grade in (*each.grades, *each.retrial_grades))
        ]
        return FurtherTrials(pending, () if pending else suspects)

    def lend_answers(self, change: Suite, run: RunRecord) -> None:
        """Gives it the change's answers to the same inputs, unless a replay gives them again."""
        target, results = change.target, run.report.by_id
        is_replayed = change.sees_model_calls and change.settings.cache in ("use", "only")
        if isinstance(target, StoredOutputs):
            self.suite.stored_answers = change.stored_answers
        elif not (is_replayed or self.suite.in_cleanroom or target.setup or target.teardown):
            metadata = {case.id: case.metadata for case in change.cases}
            self.suite.stored_answers = {
                case.id: {
                    number: Parked(Answer(trial.output, trace=trial.trace))
                    for number, trial in enumerate(results[case.id].trials)
                    if not trial.fault and MASK not in as_text(trial.answer)
                }
                for gap, case in zip(self.gaps, self.suite.cases, strict=True)
                if gap.new
                and gap.new.has_same_input(gap.old)
                and case.metadata == metadata[case.id]
                and not (case.is_conversation or case.test)
            }

    def _beside_todays(self, run: RunRecord) -> list[tuple[CaseResult, CaseResult]]:
        results, todays = self.scheduler.ledger.record().report.results, run.report.by_id
        both = ((old, todays.get(old.id)) for old in results)
        return [(old, new) for old, new in both if new and new.fingerprint == old.fingerprint]

    def has_crashed(self, run: RunRecord) -> bool:
        return any(old.has_error > new.has_error for old, new in self._beside_todays(run))

    def has_run_other_code(self, run: RunRecord, *, others_crash: bool) -> bool:
        """Whether its old files have turned out to be the product's.

        Those send other requests, or no longer fit the rest, just as the old rest does not fit them.
        """
        if self.version.is_surely_of_tests:
            return False
        if any(_first_request(old) != _first_request(new) for old, new in self._beside_todays(run)):
            return True
        return self.has_crashed(run) and (others_crash or not self.version.is_among_tests)
