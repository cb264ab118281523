"""Pairs the cases of two reports, and puts both sides of each pair on the same footing."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from evalgate.baselines.rescoring import rescoring_digest
from evalgate.model.result import CaseResult, Measure, Sample, sample, score_of
from evalgate.model.run import RunRecord
from evalgate.model.stats import RescoredTrial, RunStats
from evalgate.model.trial import Trial, unscored


@dataclass(slots=True)
class Pair:
    stored: CaseResult  # As the baseline has it.
    old: CaseResult
    new: CaseResult
    same_draws: bool
    lost: int = 0  # Trials of the baseline that today's judge could not score.
    without_errors: bool = False

    def samples(self, measure: Measure = score_of) -> tuple[Sample, Sample, bool]:
        old, new = (
            sample(side, measure, without_errors=self.without_errors) for side in (self.old, self.new)
        )
        # What the baseline lacked on its own is simply left out.
        return Sample(old.values, self.lost), new, self.same_draws


@dataclass(frozen=True, slots=True)
class Gap:
    """A case of the baseline that has no counterpart."""

    old: CaseResult
    why: Literal["removed", "edited"]


@dataclass
class Alignment:
    pairs: list[Pair] = field(default_factory=list)  # An error counts as 0, on either side.
    # Each case against its last sound result, without errors on either side.
    sound_pairs: list[Pair] = field(default_factory=list)
    compared: int = 0  # Cases of which the baseline has a sound result.
    has_errors: bool = False  # Else the two lists say the same.
    added: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    unscored_before: list[str] = field(default_factory=list)
    left_out_scorers: dict[str, None] = field(default_factory=dict)
    reformatted: dict[str, None] = field(default_factory=dict)
    uncorrected: dict[str, None] = field(default_factory=dict)
    recomputed: bool = False
    rescored: bool = False

    @property
    def removed(self) -> list[str]:
        return [gap.old.id for gap in self.gaps if gap.why == "removed"]

    @property
    def changed(self) -> list[str]:
        return [gap.old.id for gap in self.gaps if gap.why == "edited"]

    def _align(self, stored: CaseResult, new: CaseResult, stats: RunStats, same_draws: bool) -> Pair | None:
        if not new.is_sound and any(info.is_reported for info in new.scorers.values()):
            # Another runner does not say which scores a case without a result would have had.
            return Pair(stored, stored, replace(new, scorers=stored.scorers), same_draws)
        is_alike = stored.scorers == new.scorers and stored.threshold == new.threshold
        if is_alike and new.id not in stats.rescored:
            return Pair(stored, stored, new, same_draws)
        trials = [
            replace(trial, scores=trial.scores_valid_under(stored.scorers, new.scorers))
            for trial in stored.trials
        ]
        again = stats.rescored.get(new.id)
        if again and len(again.trials) == len(trials) and again.of == rescoring_digest(stored, new.scorers):
            self.rescored = True
            trials = [*map(RescoredTrial.applied_to, again.trials, trials)]
        else:
            self.recomputed = True
        for name, info in new.scorers.items():
            was = stored.scorers.get(name)
            if was and info.differs_only_in_extract(was):
                self.reformatted[name] = None
            elif was and was.fingerprint == info.fingerprint and _lacks(name, trials, stored.trials):
                self.uncorrected[name] = None
            else:
                continue
            trials = [
                _in_its_own_format(name, trial, as_stored, new)
                for trial, as_stored in zip(trials, stored.trials, strict=True)
            ]
        lacking = {
            name for trial in trials if not trial.fault for name in unscored(trial.scores, new.scorers)
        }
        scorers = {name: info for name, info in new.scorers.items() if name not in lacking}
        if lacking:
            self.left_out_scorers |= dict.fromkeys(sorted(lacking))
            if not any(info.weight for info in scorers.values()):
                return None
            new = replace(new, scorers=scorers)
        old = replace(stored, scorers=scorers, threshold=new.threshold, trials=trials)
        lost = sum(bool(was) and not now for was, now in zip(stored.grades, old.grades, strict=True))
        return Pair(stored, old, new, same_draws, lost)

    def add(self, old: CaseResult, new: CaseResult, stats: RunStats, same_draws: bool) -> None:
        pair = sound = self._align(old.last_sound or old, new, stats, same_draws and not old.last_sound)
        if sound and old.last_sound:
            sound.stored = old
            pair = self._align(old, new, stats, same_draws) if old.has_error else sound
        if pair is None:
            return
        if not (pair.lost or any(pair.old.grades)):
            self.unscored_before.append(new.id)
            return
        self.pairs.append(pair)
        has_errors = pair is not sound or pair.old.has_error or new.has_error
        self.has_errors |= has_errors
        if sound and (sound.lost or sound.old.is_sound):
            self.compared += 1
            if not all(trial.is_error for trial in new.trials):
                self.sound_pairs.append(replace(sound, without_errors=True) if has_errors else sound)


def align(run: RunRecord, baseline: RunRecord) -> Alignment:
    alignment, replayed, stored = Alignment(), set(run.stats.replayed_cases), dict(baseline.report.by_id)
    for new in run.report.results:
        if (old := stored.pop(new.id, None)) is None:
            alignment.added.append(new.id)
        elif old.fingerprint != new.fingerprint:
            alignment.gaps.append(Gap(old, "edited"))
        else:
            alignment.add(old, new, run.stats, new.id in replayed)
    alignment.gaps += [Gap(old, "removed") for old in stored.values() if not run.report.filtered]
    return alignment


def _lacks(name: str, trials: Sequence[Trial], as_stored: Sequence[Trial]) -> bool:
    """Whether a score that was given is missing now, since the scorer has been corrected."""
    return any(
        not trial.fault and name not in trial.scores and was.was_asked(name)
        for trial, was in zip(trials, as_stored, strict=True)
    )


def _in_its_own_format(name: str, trial: Trial, as_stored: Trial, new: CaseResult) -> Trial:
    """A new `extract` usually comes with a new format of output, and would find nothing in the old one.

    That would pass for a gain, and hide any regression. So an output that changed keeps its better score.
    """
    output = trial.output
    twins = [each for each in new.trials if name in each.scores and each.output == output]
    scored = [each for each in (trial, as_stored) if name in each.scores]
    if trial.fault or not scored or (twins and name in trial.scores):
        return trial
    best = twins[0] if twins else max(scored, key=lambda each: each.scores[name])
    details = trial.details | {name: best.details.get(name, {})}
    return replace(trial, scores=trial.scores | {name: best.scores[name]}, details=details)
