"""Scores the baseline's stored outputs again where today's scorers differ."""

from collections.abc import Iterator

from evalgate.config.suite import Suite
from evalgate.model.baseline import rescoring_digest, scorers_differ
from evalgate.model.report import Report
from evalgate.model.result import CaseResult
from evalgate.model.score import Score
from evalgate.model.stats import Rescored, RescoredTrial
from evalgate.model.trial import Scorers, Trial, unscored
from evalgate.support.redaction import MASK
from evalgate.support.spool import Parked
from evalgate.support.values import as_text, is_blank
from evalgate.targets.base import TargetSettings


def shared_cases(suite: Suite, positions: list[int], baseline: Report) -> Iterator[tuple[int, CaseResult]]:
    stored = {result.id: result for result in baseline.results}
    for position in positions:
        old = stored.get(suite.cases[position].id)
        if old and old.fingerprint == suite.fingerprints[position]:
            yield position, old


def _is_masked(trial: Trial) -> bool:
    """What was stored is then not what was given."""
    return MASK in as_text([trial.output, trial.trace.as_json()])


class Rescoring:
    """One case of the baseline. `open` holds, by number, the trials that lack one of today's scores.

    One with a secret masked in it keeps the scores that it had, since to leave it out could hide a fall.
    """

    def __init__(
        self, old: CaseResult, scorers: Scorers, target: TargetSettings, *, is_simulated: bool
    ) -> None:
        self.old, self._scorers = old, scorers
        self.open: dict[int, Trial] = {}
        self.kept: dict[int, dict[str, Score]] = {}
        differ = scorers_differ(old.scorers, scorers)
        for number, trial in enumerate(old.trials):
            if trial.fault == "target" or (trial.fault and not differ) or (stored := trial.output) is None:
                continue
            if trial.fault and trial.trace.ended is None and not trial.scores and is_simulated:
                continue  # Its simulator failed, so it never came to an end.
            output, trace = target.reread(stored, trial.trace)
            if output is not stored:
                again = Trial(
                    Parked(output), parked_trace=Parked(trace), fault="target" if is_blank(output) else None
                )
            elif old.scorers != scorers:
                valid = trial.scores_valid_under(old.scorers, scorers)
                again = Trial(trial.parked_output, valid, parked_trace=trial.parked_trace)
            else:
                continue
            if not unscored(again.scores, scorers):
                continue
            if _is_masked(trial):
                self.kept[number] = {name: score for name, score in trial.scores.items() if name in scorers}
            else:
                self.open[number] = again

    def result(self) -> Rescored:
        trials = [
            RescoredTrial.of(self.open[number].scores, self.open[number].fault)
            if number in self.open
            else RescoredTrial.of(
                self.kept.get(number) or trial.scores_valid_under(self.old.scorers, self._scorers),
                trial.fault,
            )
            for number, trial in enumerate(self.old.trials)
        ]
        return Rescored(of=rescoring_digest(self.old, self._scorers), trials=trials)
