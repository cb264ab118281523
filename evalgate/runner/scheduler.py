"""Takes the trials of a plan, within the budget and the lock, until it is done or interrupted."""

import contextlib
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from datetime import datetime

from evalgate.core.baseline import Baseline
from evalgate.core.matchup import Matchup, matchup
from evalgate.core.result import CaseResult
from evalgate.core.trial import Trial
from evalgate.core.usage import Usage
from evalgate.core.verdict import FurtherTrials
from evalgate.process.signals import until_a_signal
from evalgate.replay.recordings import Recordings
from evalgate.runner.checkpoint import Checkpoint
from evalgate.runner.in_flight import InFlight, max_in_flight
from evalgate.runner.ledger import TrialLedger
from evalgate.runner.lock import IsHeld, corpus_lock
from evalgate.runner.options import RunOptions
from evalgate.runner.plan import TrialPlan, rescorings
from evalgate.runner.refusals import check_access, check_calls_are_seen, check_rejections
from evalgate.runner.settling import Settling
from evalgate.runner.trial_id import Executor, TrialId
from evalgate.runner.trial_runner import TrialRunner
from evalgate.suite.suite import Suite
from evalgate.targets.stored import StoredOutputs
from evalgate.util.errors import EvalgateError, MissingKey
from evalgate.util.phrases import clip
from evalgate.util.progress import current_watcher
from evalgate.util.redaction import redact_error
from evalgate.util.spool import Spool

UNSEEN_TRIALS = 5  # That a target may answer under a `budget` before it has reported any usage.


def _timestamp(moment: str | None) -> float:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(moment or "").timestamp()
    return 0.0


class Scheduler:
    def __init__(
        self, suite: Suite, options: RunOptions, baseline: Baseline, recordings: Recordings, plan: TrialPlan
    ) -> None:
        self._suite, self._options, selection, old = suite, options, options.selection, baseline.run
        self._plan, self._has_begun = plan, False
        self.of_base: Mapping[str, int] = {}  # The base commit's trials that it is waiting for,
        self.of_old_cases: FurtherTrials | None = None  # and those of the old cases.
        self._rescorings = dict(rescorings(suite, plan.shared))
        self._recordings = replace(
            recordings,
            baseline=dict(old.recordings if old else recordings.baseline),
            transcripts=old.transcripts_of if old else None,
            undated=_timestamp(old.stats.started if old else None),
        )
        self._has_recordings = bool(self._recordings.baseline) or recordings.mode in ("off", "refresh")
        self._spool = Spool(on_disk=not options.is_library)
        self.checkpoint = Checkpoint(suite, options.out) if options.out and not options.is_library else None
        self.ledger = TrialLedger(suite, selection, plan.positions, plan.first)
        self.ledger.want_counts(plan.counts)
        for position, trials in plan.taken.items():
            for number in range(trials):
                self.ledger.add(TrialId(position, number), Trial(fault="unjudged"))
        self.signal: int | None = None
        self._share = 1 / selection.shard[1] if selection.shard else 1.0
        self._spend = options.shared_limits.spent
        self._max_in_flight = max_in_flight(suite)
        self._holds_lock: IsHeld = lambda: True

    def take_base(self, results: Mapping[str, CaseResult]) -> None:
        """Has today's scorers applied to these fresh results of the base commit, in the next turn."""
        shared = {at: results[old.id] for at, old in self._plan.shared.items() if old.id in results}
        self._rescorings = dict(rescorings(self._suite, shared))

    async def to_the_end(self) -> None:
        """Takes trials until none is wanted, or it is another's turn. It can then be called again.

        A signal ends it early, and the ledger keeps the trials that were finished.
        """
        self._spend, self.of_base, self.of_old_cases = self._options.shared_limits.spent, {}, None
        current_watcher.set(self._options.watcher)

        def interrupt(number: int) -> None:
            self.signal = number
            self.ledger.stop("interrupt", "it was interrupted")

        try:
            await (self._work() if self._options.is_library else until_a_signal(self._work(), interrupt))
            self._note_what_is_lacking()
        finally:
            self._options.shared_limits.spent = self._spend
            if self.checkpoint:
                self.checkpoint.close(may_be_resumed=self.ledger.is_unfinished)

    def _note_what_is_lacking(self) -> None:
        """A run that has stopped goes without its further trials, and so must not fail on its first ones."""
        ledger, further = self.ledger, self._plan.further
        if ledger.stopped and not ledger.cut_short and further and further(ledger.record()):
            ledger.cut_short = ledger.stopped

    def _resume(self) -> bool:
        """Takes over what an interrupted run has finished, and says whether there was anything."""
        finished = self.checkpoint.read(self._spool) if self.checkpoint and self._options.resume else []
        for trial_id, trial in finished:
            self.ledger.add(trial_id, trial)
        if self._options.resume:
            self._options.watcher.say(f"Resuming: {len(finished):,} finished trials are kept.")
        return bool(finished)

    def _wanted(self) -> FurtherTrials:
        is_over = self.ledger.stopped or self.ledger.cut_short or self.of_base or self.of_old_cases
        further = self._plan.further
        return further(self.ledger.record()) if further and not is_over else FurtherTrials()

    def _wait_for(self, wanted: FurtherTrials) -> None:
        self.of_base, self.of_old_cases = wanted.of_base, wanted.of_old_cases

    async def _work(self) -> None:
        suite, options, wanted = self._suite, self._options, None
        if self._has_begun and not (self._rescorings or suite.pairwise):
            wanted = self._wanted()
            if not (wanted.pending or wanted.suspects):  # Then the target need not be started.
                self._wait_for(wanted)
                return
        has_trials = self._has_begun or self._resume()
        async with contextlib.AsyncExitStack() as stack:
            lock = corpus_lock(suite, options.selection.shard, options.watcher.say)
            self._holds_lock = await stack.enter_async_context(lock)
            is_local = suite.settings.executor == "local"
            runner = TrialRunner(
                suite, self._recordings, self._spool, self._share, self._spend, options.shared_limits.pacers
            )
            await stack.enter_async_context(runner.opened(with_target=is_local))
            if self.checkpoint:
                self.checkpoint.open(append=has_trials)
            await self._rescore(runner)
            if is_local:
                await self._take_trials(runner, wanted)
            else:
                from evalgate.runner.ray_executor import open_ray_executor

                async with open_ray_executor(suite, self._recordings, self._spool, self._share) as cluster:
                    await self._take_trials(cluster, wanted)
            if suite.pairwise:
                await self._compare_pairwise(runner)
                if wanted := self._wanted():
                    self._wait_for(wanted)
            if not self._has_begun:
                self.ledger.scorer_files = runner.scorer_files()
        self._has_begun = True
        # The calls that the target makes as it starts are replayed in its next turn.
        self._recordings.earlier = self._recordings.earlier | self.ledger.recordings
        for error in runner.failed_teardowns[:1]:  # It may be a check, and no case can be blamed for it.
            why = f"a shared fixture's teardown failed with {clip(redact_error(error), 300)}"
            self.ledger.stop("teardown", why)

    async def _take_trials(self, executor: Executor, wanted: FurtherTrials | None) -> None:
        ledger = self.ledger
        if not self._has_begun:
            await self._perform(executor, "Running", ledger.pending())
            self._check_set_up()
            await self._settle(executor)
        while further := wanted or self._wanted():
            title = "Trying cases that look broken again" if further.suspects else "Taking more trials"
            ledger.want(further)
            trial_ids, wanted, why = ledger.pending(), None, None
            try:
                await self._perform(executor, title, trial_ids)
            except MissingKey as error:
                why = str(error)
            ledger.keep_finished(trial_ids, why)
            self._wait_for(FurtherTrials() if ledger.cut_short else further)

    async def _compare_pairwise(self, runner: TrialRunner) -> None:
        ledger, pairwise = self.ledger, self._suite.pairwise
        assert pairwise
        fresh = ledger.base.by_id if ledger.base else {}

        def matchup_of(position: int) -> Matchup | None:
            old, known = self._plan.shared[position], ledger.preferences.get(position)
            both = matchup(fresh.get(old.id, old), ledger.result(position), pairwise.criteria)
            return None if both is None or both.obvious or (known and known.of == both.of) else both

        async def compare(trial_id: TrialId) -> None:
            if both := matchup_of(trial_id.position):
                ledger.for_baseline.append(usage := Usage())
                ledger.preferences[trial_id.position] = await runner.prefer(trial_id, both, usage)
                self._charge(usage)

        trial_ids = [TrialId(position, 0) for position in self._plan.shared if matchup_of(position)]
        await self._each("Comparing with the baseline", trial_ids, compare)

    def _check_budget(self) -> None:
        if self._suite.settings.budget is not None and not isinstance(self._suite.target, StoredOutputs):
            trials = self.ledger.round(0).values()
            check_calls_are_seen([trial for trial in trials if trial.usage.seconds is not None])

    def _check_set_up(self) -> None:
        trials, selection = self.ledger.round(0), self._options.selection
        failed_before = [position for position, old in self._plan.shared.items() if old.status == "error"]
        try:
            check_access(trials.values(), is_whole_suite=not (selection.filters or selection.shard))
            check_rejections(trials, failed_before)
            self._check_budget()
        except EvalgateError:
            if self.checkpoint:
                self.checkpoint.discard()  # Its errors would outlive their remedy.
            raise

    async def _settle(self, executor: Executor) -> None:
        settling = Settling(self.ledger, self._plan.shared, has_recordings=self._has_recordings)

        async def replay_again(trial_id: TrialId) -> None:
            settling.confirm(trial_id, await executor.perform(trial_id))

        await self._perform(executor, "Replaying", settling.free_trials)
        settling.settle()
        executor.expect(drops := settling.drops() if self._plan.further else [])
        await self._each("Replaying", drops, replay_again)
        settling.discard_the_rest()

    async def _rescore(self, runner: TrialRunner) -> None:
        ledger, cases = self.ledger, self._rescorings

        async def rescore(trial_id: TrialId) -> None:
            trial = cases[trial_id.position].open[trial_id.trial]
            await runner.rescore(trial_id, trial)
            usage = trial.usage
            ledger.for_baseline.append(usage)
            self._charge(usage)
            # An output that did not change is then given the very verdict that the baseline's got.
            self._recordings.baseline.update(usage.recordings)

        trial_ids = [
            TrialId(at, n) for at, case in cases.items() for n in case.open if not case.open[n].fault
        ]
        await self._each("Scoring the baseline again", trial_ids, rescore)
        if not ledger.stopped:
            rescored = ledger.rescored_base if self._has_begun else ledger.rescored
            rescored |= {case.old.id: case.result() for case in cases.values()}
        self._rescorings = {}

    async def _perform(self, executor: Executor, title: str, trial_ids: list[TrialId]) -> None:
        async def perform(trial_id: TrialId) -> None:
            trial = await self._plan.earlier.perform(executor, trial_id)
            self.ledger.add(trial_id, trial)
            if self.checkpoint and trial_id.source != "replay":
                self.checkpoint.add(trial_id, trial)
            self._charge(trial.usage)
            if len(self.ledger.round(0)) == UNSEEN_TRIALS and not self._suite.sees_model_calls:
                self._check_budget()

        executor.expect(trial_ids)
        await self._each(title, trial_ids, perform)

    def _charge(self, usage: Usage) -> None:
        if usage.calls:
            self._spend += usage.spend
        if usage.met_the_budget:
            self._stop_for_budget()

    def _stop_for_budget(self) -> None:
        self.ledger.stop("budget", f"the budget of ${self._suite.settings.budget:g} is spent")

    def _may_go_on(self, *, is_free: bool) -> bool:
        """Whether another trial may start. It is not asked after the last, which may cross the budget."""
        budget = self._suite.settings.budget
        if not self._holds_lock():
            self.ledger.stop("lock", "the lock was lost")
        if budget is not None and not is_free and self._spend > budget * self._share:
            self._stop_for_budget()
        return not self.ledger.stopped

    async def _each(
        self, title: str, trial_ids: list[TrialId], do: Callable[[TrialId], Awaitable[None]]
    ) -> None:
        if not trial_ids:
            return
        watcher, size = self._options.watcher, self._suite.settings.waves or len(trial_ids)

        async def do_and_tell(trial_id: TrialId) -> None:
            await do(trial_id)
            advance()

        def may_go_on() -> bool:
            # A batch is paid for at once, and keeps to the budget call by call.
            goes_on = self._may_go_on(is_free=trial_ids[0].source == "replay" or is_batch)
            return goes_on or (is_batch and self.ledger.stopped_by == "budget")

        is_batch = bool(self._suite.first_batch)
        in_flight = InFlight(self._max_in_flight, may_go_on, do_and_tell)
        with watcher.stage(title, len(trial_ids)) as advance:
            for start in range(0, len(trial_ids), size):
                await in_flight.work_through(trial_ids[start : start + size])
        self._max_in_flight = in_flight.most
