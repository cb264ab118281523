"""Finds the settled cases: those that only replay the baseline's calls, so that chance cannot move them."""

from collections.abc import Mapping

from evalgate.core.result import CaseResult
from evalgate.core.trial import Trial
from evalgate.runner.ledger import TrialLedger
from evalgate.runner.trial_id import TrialId
from evalgate.targets.stored import StoredOutputs


class Settling:
    """Begins once the first trials are taken. `free_trials` are the baseline's others, to be replayed too."""

    def __init__(
        self, ledger: TrialLedger, shared: Mapping[int, CaseResult], *, has_recordings: bool
    ) -> None:
        self._ledger, self._shared, self._has_recordings = ledger, shared, has_recordings
        self._wanted = {
            position: min(len(old.trials), ledger.suite.max_repeats)
            for position, old in (shared.items() if ledger.suite.calls_models else ())
            if len(old.trials) >= ledger.first_trials and self._replays(position, ledger.first_trials)
        }
        self.free_trials = [
            TrialId(position, trial, "replay")
            for position, trials in self._wanted.items()
            for trial in range(trials)
            if position not in ledger.round(trial)
        ]

    def _is_replay(self, trial: Trial, before: Trial, number: int) -> bool:
        same_output = trial.output == before.output
        calls = [call for call in trial.usage.calls if call.role != "import"]
        from_baseline = all(
            source == "baseline" or (source == "cache" and same_output and not self._has_recordings)
            for source in (*trial.usage.shared, *(call.source for call in calls))
        )
        if isinstance(self._ledger.suite.target, StoredOutputs):
            # It may need no call, as when a required check spares the judge.
            return from_baseline and bool(calls or (number and same_output))
        return from_baseline and trial.usage.has_asked_a_model

    def _replays(self, position: int, trials: int) -> bool:
        return all(
            (trial := self._ledger.round(number).get(position))
            and trial.fault != "skipped"
            and self._is_replay(trial, before, number)
            for number, before in enumerate(self._shared[position].trials[:trials])
        )

    def settle(self) -> None:
        self._ledger.replayed |= {at for at, trials in self._wanted.items() if self._replays(at, trials)}

    def drops(self) -> list[TrialId]:
        """The trials that score less than they did on the same replies."""
        ledger = self._ledger
        return [
            TrialId(at, number, "replay")
            for at in sorted(ledger.replayed)
            for number, (was, now) in enumerate(
                zip(self._shared[at].grades, ledger.result(at).grades, strict=False)
            )
            if was and now and now.score < was.score
        ]

    def confirm(self, trial_id: TrialId, again: Trial) -> None:
        """A drop that a second replay does not repeat is the code's own noise, and settles nothing."""
        first = self._ledger.round(trial_id.trial)[trial_id.position]
        if (first.scores, first.fault) != (again.scores, again.fault):
            self._ledger.replayed.discard(trial_id.position)

    def discard_the_rest(self) -> None:
        for trial_id in self.free_trials:
            if trial_id.position not in self._ledger.replayed:
                self._ledger.round(trial_id.trial).pop(trial_id.position, None)
