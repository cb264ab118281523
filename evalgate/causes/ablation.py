"""Takes the trials of experiments. They enter no score, no history and no baseline."""

import contextlib
from collections.abc import AsyncIterator, Sequence

from evalgate.causes.arms import Setup, Stopped
from evalgate.core.trial import Trial
from evalgate.core.usage import ModelCall, Usage
from evalgate.replay.recordings import Recordings
from evalgate.runner.in_flight import InFlight, max_in_flight
from evalgate.runner.lock import corpus_lock
from evalgate.runner.options import RunOptions
from evalgate.runner.trial_id import TrialId
from evalgate.runner.trial_runner import TrialRunner
from evalgate.suite.suite import Suite
from evalgate.util.progress import Watcher, current_watcher
from evalgate.util.spool import Spool


class LiveAblation:
    def __init__(self, suite: Suite, runner: TrialRunner, watcher: Watcher, title: str) -> None:
        self.runner, self._watcher, self._title = runner, watcher, title
        self._positions = {case.id: position for position, case in enumerate(suite.cases)}
        self._max_in_flight = max_in_flight(suite)
        self.usages: list[Usage] = []

    async def __call__(self, setups: Sequence[Setup]) -> list[Trial]:
        trials: dict[int, Trial] = {}
        ids = [TrialId(self._positions[each.case_id], each.trial, "any", each.experiment) for each in setups]
        self.runner.expect(ids)

        async def take(number: int) -> None:
            setup = setups[number]
            trial = trials[number] = await self.runner.perform(ids[number])
            self.usages.append(trial.usage)
            # A request that the baseline has no reply to only says that its edit could not be undone.
            if trial.fault == "skipped" and not setup.experiment.only_replays:
                raise Stopped(trial.error)
            advance()

        if setups:
            with self._watcher.stage(self._title, len(setups)) as advance:
                await InFlight(self._max_in_flight, lambda: True, take).work_through(range(len(setups)))
        return [trials[number] for number in range(len(setups))]

    @property
    def calls(self) -> list[ModelCall]:
        return [call for usage in self.usages for call in usage.calls]


@contextlib.asynccontextmanager
async def open_ablation(
    suite: Suite, options: RunOptions, recordings: Recordings, title: str
) -> AsyncIterator[LiveAblation]:
    """Opens a runner for experiments, within the rest of the budget. Its progress needs a title."""
    current_watcher.set(options.watcher)
    shared = options.shared_limits
    runner = TrialRunner(suite, recordings, Spool(), 1.0, shared.spent, shared.pacers)
    async with corpus_lock(suite, None, options.watcher.say), runner.opened():
        ablation = LiveAblation(suite, runner, options.watcher if title else Watcher(), title)
        try:
            yield ablation
        finally:
            shared.spent += sum(usage.spend for usage in ablation.usages)
