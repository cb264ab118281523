"""Pairs the cases of two reports, and puts both sides of each pair on the same footing."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from evalgate.gate.statistics import Sample, variance_of_fall
from evalgate.model.baseline import rescoring_digest
from evalgate.model.report import Report
from evalgate.model.result import CaseResult
from evalgate.model.stats import RunStats
from evalgate.model.trial import Grade, Trial, mean, unscored
from evalgate.model.verdict import Change, Comparison, Noise

Measure = Callable[[Grade], float]


def score_of(grade: Grade) -> float:
    return grade.score


def sample(result: CaseResult, measure: Measure = score_of, *, without_errors: bool = False) -> Sample:
    grades = result.grades
    if without_errors:
        grades = [grade for grade, trial in zip(grades, result.trials, strict=True) if not trial.is_error]
    values = [measure(grade) for grade in grades if grade]
    return Sample(values, len(grades) - len(values))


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


@dataclass
class Alignment:
    pairs: list[Pair] = field(default_factory=list)  # An error counts as 0, on either side.
    # Each case against its last sound result, without errors on either side.
    sound_pairs: list[Pair] = field(default_factory=list)
    compared: int = 0  # Cases of which the baseline has a sound result.
    has_errors: bool = False  # Else the two lists say the same.
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    unscored_before: list[str] = field(default_factory=list)
    left_out_scorers: dict[str, None] = field(default_factory=dict)
    reformatted: dict[str, None] = field(default_factory=dict)
    uncorrected: dict[str, None] = field(default_factory=dict)
    recomputed: bool = False
    rescored: bool = False

    def _align(self, stored: CaseResult, new: CaseResult, stats: RunStats, same_draws: bool) -> Pair | None:
        if not new.is_sound and any(info.is_reported for info in new.scorers.values()):
            # Another runner does not say which scores a case without a result would have had.
            return Pair(stored, stored, replace(new, scorers=stored.scorers), same_draws)
        if (
            stored.scorers == new.scorers
            and stored.threshold == new.threshold
            and new.id not in stats.rescored
        ):
            return Pair(stored, stored, new, same_draws)
        trials = [
            replace(trial, scores=trial.scores_valid_under(stored.scorers, new.scorers))
            for trial in stored.trials
        ]
        again = stats.rescored.get(new.id)
        if again and len(again.trials) == len(trials) and again.of == rescoring_digest(stored, new.scorers):
            self.rescored = True
            trials = [
                replace(trial, scores=fresh.as_scores(), fault=fresh.fault)
                for trial, fresh in zip(trials, again.trials, strict=True)
            ]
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

    def _add(self, old: CaseResult, new: CaseResult, stats: RunStats, same_draws: bool) -> None:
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

    @classmethod
    def of(cls, baseline: Report, report: Report, stats: RunStats) -> "Alignment":
        alignment, replayed = cls(), set(stats.replayed_cases)
        stored = {result.id: result for result in baseline.results}
        for new in report.results:
            old = stored.pop(new.id, None)
            if old is None:
                alignment.added.append(new.id)
            elif old.fingerprint != new.fingerprint:
                alignment.changed.append(new.id)
            else:
                alignment._add(old, new, stats, new.id in replayed)
        alignment.removed = [] if report.filtered else list(stored)
        return alignment

    def comparison(self, fall: float | None, noise: Noise | None) -> Comparison:
        by_id = {pair.new.id: change for pair in self.pairs if (change := _change(pair))}
        for pair in self.sound_pairs if self.has_errors else ():
            hidden, shown = _change(pair), by_id.get(pair.new.id)
            if hidden and shown and hidden.after < hidden.before and shown.after >= shown.before:
                by_id[pair.new.id] = hidden  # A fall that the baseline's errors had covered.
        changes = list(by_id.values())
        by_scorer: dict[str, list[tuple[float, float]]] = defaultdict(list)
        by_tag: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for change in changes:
            for tag in change.new.tags:
                by_tag[tag].append((change.before, change.after))
            for name in change.new.scorers:
                by_scorer[name].append((_scorer_mean(change.old, name), _scorer_mean(change.new, name)))
        before, after = _means([(c.before, c.after) for c in changes]) if changes else (None, None)
        return Comparison(
            changes,
            self.added,
            self.removed,
            self.changed,
            before,
            after,
            fall,
            noise,
            {name: _means(values) for name, values in by_scorer.items()},
            {tag: _means(values) for tag, values in sorted(by_tag.items())},
        )


def _lacks(name: str, trials: Sequence[Trial], as_stored: Sequence[Trial]) -> bool:
    """Whether a score that was given is missing now, since the scorer has been corrected."""
    return any(
        not trial.fault and name not in trial.scores and name in was.scores and was.scores[name].was_asked
        for trial, was in zip(trials, as_stored, strict=True)
    )


def _in_its_own_format(name: str, trial: Trial, as_stored: Trial, new: CaseResult) -> Trial:
    """A new `extract` usually comes with a new format of output, and would find nothing in the old one.

    That would pass for a gain, and hide any regression. So an output that changed keeps its better score.
    """
    output = trial.output
    twins = [each.scores[name] for each in new.trials if name in each.scores and each.output == output]
    scores = [each.scores[name] for each in (trial, as_stored) if name in each.scores]
    if trial.fault or not scores or (twins and name in trial.scores):
        return trial
    return replace(trial, scores=trial.scores | {name: twins[0] if twins else max(scores)})


def _means(values: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return mean([before for before, _ in values]), mean([after for _, after in values])


def _scorer_mean(result: CaseResult, name: str) -> float:
    return mean([grade.scores[name] for grade in result.grades if grade])


def _change(pair: Pair) -> Change | None:
    old, new, same_draws = pair.samples()
    if not (old.values and new.values):
        return None
    before, after = mean(old.values), mean(new.values)
    spread = variance_of_fall(old, new, same_draws=same_draws) if before != after else None
    is_noise = bool(spread and abs(before - after) <= 2 * math.sqrt(spread))
    return Change(pair.old, pair.new, before, after, is_noise)
