"""Lets the change, the old cases and the base commit take turns, until the gate has its trials."""

import contextlib
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from evalgate.app.base_commit.evidence import inherited_setting
from evalgate.app.new_cases import fixed_by_the_change
from evalgate.core.baseline import Baseline, UnusableBase
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import Trial
from evalgate.gating.baseline.alignment import with_trials_of
from evalgate.gating.steps import Steps
from evalgate.replay.recordings import Recordings
from evalgate.runner.options import RunOptions
from evalgate.runner.running import to_the_end
from evalgate.runner.scheduler import Scheduler
from evalgate.util.errors import CouldNotRun, Interrupted, MissingKey
from evalgate.util.phrases import clip, listed
from evalgate.util.values import digest

if TYPE_CHECKING:
    from evalgate.app.base_commit.running import BaseCommit
    from evalgate.app.old_cases.running import OldCases


def _standing(trial: Trial | None, stored: CaseResult, number: int) -> Trial:
    """The base's trial. Where it errs and its stored run did not, or it lacks the case, the stored one."""
    stored = stored.last_scored or stored
    scored = [each for each in stored.trials if not each.fault]
    if trial and not (trial.fault and scored):
        return trial
    return (scored or stored.trials)[number % len(scored or stored.trials)]


def _most_tried(run: RunRecord) -> dict[str, CaseResult]:
    """By id, today's case or its old version, whichever has had more trials."""
    return {each.id: each for each in sorted(run.every_result, key=lambda each: len(each.trials))}


class Turns:
    """`baseline` is what the run is left to be compared with, once the trials are taken."""

    def __init__(
        self, scheduler: Scheduler, baseline: Baseline, base: "BaseCommit | None", recordings: Recordings
    ) -> None:
        self._scheduler, self._ledger = scheduler, scheduler.ledger
        self._base, self._recordings = base, recordings
        self.baseline = baseline
        self._trials: dict[str, list[Trial]] = {}  # The base's, by id.
        self._errors: dict[str, str] = {}  # The first of each case whose stored score stands.
        self._is_checked = False
        self._old_cases: OldCases | None = None

    def _keep(self, stored: RunRecord, own: Mapping[str, CaseResult]) -> dict[str, CaseResult]:
        """Puts the base's trials into the ledger. Those beyond the change's stay out of the mean."""
        results = {}
        for case_id, trials in self._trials.items():
            old, count = stored.report.by_id[case_id], len(own[case_id].trials)
            results[case_id] = with_trials_of(
                replace(old, trials=trials[:count], retrials=trials[count:]), old
            )
        self._ledger.base = replace(stored.report, results=[*results.values()]) if results else None
        self._ledger.base_replaces = stored.mark
        return results

    def _fresh(self, stored: RunRecord, run: RunRecord) -> Recordings:
        """The base replays only the calls that the change has replayed too, so that they cancel out."""
        results = run.every_result
        used = {key for each in results for trial in each.trials for key in trial.usage.recordings}
        # The same replies of the change meet the same ones of the base, and are not paid for again.
        salts = {
            each.id: digest(sorted(line.get() for line in each.trials[0].usage.recordings.values()))
            for each in results
        }
        shared = {key: line for key, line in stored.recordings.items() if key in used}
        earlier = self._recordings.earlier | stored.recordings
        return replace(self._recordings, baseline=shared, earlier=earlier, salts=salts)

    def _base_turn(self, base: "BaseCommit", stored: RunRecord, wanted: Mapping[str, int]) -> None:
        """Raises UnusableBase."""
        run, old = self._ledger.record(), stored.report.by_id
        ranges = {each: range(len(self._trials.get(each, ())), trials) for each, trials in wanted.items()}
        fresh = base.take_again({each: old[each] for each in wanted}, ranges, self._fresh(stored, run))
        if not self._is_checked:
            self._check_files(run, has_run=True)
            if why := inherited_setting(fresh, stored):
                raise UnusableBase(why)
        base.check_crossing()
        for case_id, numbers in ranges.items():
            taken = fresh[case_id] if case_id in fresh else [None] * len(numbers)
            for number, trial in zip(numbers, taken, strict=True):
                if trial and trial.fault == "skipped" and not trial.is_set_aside:
                    self._ledger.cut_short = f"On the base commit: {trial.error}"
                    break
                self._trials.setdefault(case_id, []).append(_standing(trial, old[case_id], number))
        self._scheduler.take_base(self._keep(stored, _most_tried(run)))
        self._note_faults(fresh, stored)

    def _note_faults(self, fresh: Mapping[str, Sequence[Trial]], stored: RunRecord) -> None:
        """A judge that fails on most of the base's trials is an outage. Other faults are only told."""
        trials = [trial for each in fresh.values() for trial in each]
        unjudged = [trial for trial in trials if trial.fault == "unjudged"]
        if len(unjudged) > stored.report.settings.gate.max_errors * len(trials):
            self._ledger.cut_short = f"On the base commit: {unjudged[0].error}"
        for case_id, own in fresh.items():
            if stored.report.by_id[case_id].is_scored and (
                error := next((each.error for each in own if each.is_error), None)
            ):
                self._errors.setdefault(case_id, error)
        if self._errors:
            self._ledger.about_base = (
                f"The base commit has errors too, so its stored scores stand for {listed(self._errors)}. "
                f"The first: {clip(next(iter(self._errors.values())), 200)}"
            )

    def _check_files(self, run: RunRecord, *, has_run: bool) -> None:
        assert self._base
        self._is_checked = True
        self._base.check_files(run, self._recordings, has_run=has_run)

    def _changes_turn(self) -> None:
        scheduler, old_cases = self._scheduler, self._old_cases
        with self._base.noting_reads() if self._base else contextlib.nullcontext():
            to_the_end(scheduler.to_the_end())
            while old_cases and self.baseline.run and old_cases.take(scheduler.of_old_cases):
                scheduler.signal = old_cases.signal
                if scheduler.of_base or scheduler.signal:
                    break
                to_the_end(scheduler.to_the_end())

    def _go_without_base(self, error: UnusableBase, steps: Steps | None) -> None:
        """The stored run of that very commit decides, if there is one."""
        assert self._base
        unused = self._base.unused(error, replace(self.baseline, problem=""))
        self._ledger.base, self._trials = None, {}
        if self.baseline.was_evaluated or not self.baseline.run:
            self.baseline = unused
        else:
            self._ledger.about_base = f"{unused.problem} Its stored run decides."
        if steps:
            steps.has_base, steps.baseline = False, self.baseline

    def _take_over(self, earlier: RunRecord, stored: RunRecord) -> None:
        """Keeps the base's trials of an earlier attempt, so that a rerun is no second chance."""
        kept = {each: it for each, it in earlier.base_beside(stored).items() if each in stored.report.by_id}
        self._trials = {each: [*fresh.trials, *fresh.retrials] for each, fresh in kept.items()}
        self._keep(stored, kept)
        self._ledger.rescored_base = {each: it for each, it in earlier.stats.rescored.items() if each in kept}

    def take(self, options: RunOptions, steps: Steps | None) -> None:
        """Takes all trials of both sides."""
        with contextlib.ExitStack() as stack:
            if self.baseline.run and not options.is_library:
                from evalgate.app.old_cases.running import OldCases

                self._old_cases = stack.enter_context(
                    OldCases(self._ledger, options, self.baseline, self._recordings)
                )
            self._take(options, steps)

    def _take(self, options: RunOptions, steps: Steps | None) -> None:
        scheduler, base, stored = self._scheduler, self._base, self.baseline.run
        if stored and (earlier := options.earlier_attempt or options.replay):
            self._take_over(earlier, stored)
        is_set_alike = self.baseline.was_evaluated or (
            stored and stored.stats.overrides == options.mark_of_overrides
        )
        self._changes_turn()
        was_run = self.baseline.was_evaluated or self.baseline.lookup_failed
        while base and not scheduler.signal and (scheduler.of_base or (was_run and not self._is_checked)):
            try:
                if was_run and not self._is_checked:
                    self._check_files(self._ledger.record(), has_run=bool(stored))
                if stored and scheduler.of_base:
                    if not is_set_alike:
                        raise UnusableBase("it would get this run's `--set`, unlike its stored run")
                    self._base_turn(base, stored, scheduler.of_base)
            except UnusableBase as error:
                self._go_without_base(error, steps)
            except (CouldNotRun, MissingKey) as error:
                if not scheduler.of_base:
                    raise
                self._ledger.cut_short = f"On the base commit: {error}"
            except Interrupted as error:
                scheduler.signal = error.signal
                self._ledger.stop("interrupt", "it was interrupted")
                self._ledger.cut_short = self._ledger.stopped
            if scheduler.of_base and not scheduler.signal:
                self._changes_turn()
        is_whole = not (self._ledger.stopped or self._ledger.cut_short or self._ledger.about_base)
        if base and self.baseline.run and is_whole and not options.replay:
            self._ledger.fixed_new_cases = fixed_by_the_change(
                base, self._ledger.suite, self._ledger.record, self.baseline.run, self._recordings
            )
        self._ledger.for_baseline += base.usages if base else ()
