"""Scores the baseline's stored outputs again where today's scorers differ."""

from collections.abc import Callable, Collection
from dataclasses import replace
from typing import TypeAlias

from evalgate.core.result import CaseResult
from evalgate.core.stats import Rescored, RescoredTrial
from evalgate.core.trace import Trace
from evalgate.core.trial import Fault, Scorers, Trial, scorer_of, unscored
from evalgate.util.redaction import MASK
from evalgate.util.spool import Parked
from evalgate.util.values import Json, as_text, digest, is_blank

# From a stored output and its trace to those that the target would give for it today.
Reread: TypeAlias = Callable[[Json, Trace], tuple[Json, Trace]]


def _methods(scorers: Scorers) -> dict[str, str]:
    return {name: info.method for name, info in scorers.items()}


def rescoring_digest(old: CaseResult, scorers: Scorers) -> str:
    return digest([trial.output for trial in old.trials], _methods(scorers))


def _is_masked(trial: Trial) -> bool:
    """Whether a secret was masked in the trial, so that what was stored is not what was given."""
    return MASK in as_text([trial.output, trial.trace.as_json()])


class Rescoring:
    """One case of the baseline. `open` holds, by number, the trials that lack one of today's scores.

    One with a secret masked in it keeps the scores that it had, since to leave it out could hide a drop.
    The `stale` scorers are asked again, although they have not changed.
    """

    def __init__(
        self,
        old: CaseResult,
        scorers: Scorers,
        reread: Reread,
        *,
        is_simulated: bool,
        stale: Collection[str] = (),
    ) -> None:
        self.old, self._scorers = old, scorers
        self.open: dict[int, Trial] = {}
        self.kept: dict[int, dict[str, float]] = {}
        differ = _methods(old.scorers) != _methods(scorers)  # Weights and bars need no new scores.
        for number, trial in enumerate(old.trials):
            if trial.fault == "target" or (trial.fault and not differ) or (stored := trial.output) is None:
                continue
            if trial.fault and trial.trace.ended is None and not trial.scores and is_simulated:
                continue  # Its simulator failed, so it never came to an end.
            output, trace = reread(stored, trial.trace)
            if output is not stored:
                fault: Fault | None = "target" if is_blank(output) else None
                again = Trial(Parked(output), parked_trace=Parked(trace), fault=fault)
            elif old.scorers != scorers or stale:
                current = {name: info for name, info in scorers.items() if name not in stale}
                valid, details = trial.scores_valid_under(old.scorers, current), dict(trial.details)
                again = Trial(trial.parked_output, valid, parked_trace=trial.parked_trace, details=details)
            else:
                continue
            if not unscored(again.scores, scorers):
                continue
            if _is_masked(trial):
                self.kept[number] = {
                    name: score for name, score in trial.scores.items() if scorer_of(name, scorers)
                }
            else:
                self.open[number] = again

    def _trial(self, number: int, stored: Trial) -> Trial:
        scores = self.kept.get(number) or stored.scores_valid_under(self.old.scorers, self._scorers)
        return self.open.get(number) or replace(stored, scores=scores)

    def result(self) -> Rescored:
        trials = [RescoredTrial.of(self._trial(*each)) for each in enumerate(self.old.trials)]
        return Rescored(of=rescoring_digest(self.old, self._scorers), trials=trials)
