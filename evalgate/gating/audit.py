"""How the gate would treat one suite, from many trials of it unchanged."""

import itertools
import math
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evalgate.core.gate_settings import ON_EFFORT
from evalgate.core.report import Report, ReportSettings
from evalgate.core.result import CaseResult, sample
from evalgate.core.trial import Trial, mean
from evalgate.gating.resampling import Drawn, Played, Way, play, unchanged
from evalgate.gating.statistics import variance, wilson_interval
from evalgate.gating.steps import DEFAULT_MAX_REPEATS
from evalgate.util.progress import Watcher

TOLERABLE_FALSE_BLOCKS = 0.05
CAUGHT = 0.8
LIMITS_TO_TRY = (0.05, 0.1, 0.15, 0.2, 0.3)
# The time that resampling takes grows with cases × draws, so a large suite gets fewer draws.
CASE_DRAWS, FEWEST_DRAWS, MAX_DRAWS = 40_000, 40, 800
_NOT_PLAYED = ("pairwise", *sorted(ON_EFFORT))


@dataclass(frozen=True)
class Advice:
    max_repeats: int
    max_regression: float | None
    played: Played


@dataclass(frozen=True)
class Audit:
    harmless: Played
    interval: tuple[float, float]
    caught_drop: float | None  # None if not even a drop to 0 is.
    flaky: list[CaseResult]
    left_out: list[str]  # The keys of rules that resampling says nothing about.
    advice: Advice | None  # None if the settings are good as they are, or if none that was tried is.

    @property
    def is_quiet(self) -> bool:
        return self.harmless.blocked <= TOLERABLE_FALSE_BLOCKS


def _noise(case: CaseResult) -> float:
    return variance(sample(case).values) or 0.0


def _calmer_and_noisier(cases: list[CaseResult], chance: random.Random) -> Iterator[list[CaseResult]]:
    """The suite with √k fewer and √k more than its k flaky cases, since few trials may miscount them."""
    flaky = [case for case in cases if _noise(case)]
    doubtful = chance.sample(flaky, math.ceil(math.sqrt(len(flaky))))
    best = {case.id: [max(case.trials, key=lambda trial: sum(trial.scores.values()))] for case in doubtful}
    yield [replace(case, trials=best.get(case.id, case.trials)) for case in cases]
    calmest = sorted(cases, key=lambda case: (_noise(case), -(case.score or 0.0)))
    copies = {calm.id: replace(case, id=calm.id) for calm, case in zip(calmest, doubtful, strict=False)}
    yield [copies.get(case.id, case) for case in cases]


def _with_broken(cases: list[Drawn], broken: int, chance: random.Random) -> tuple[list[Drawn], float]:
    """Makes `broken` random cases with a score above 0 score 0. Returns the cases and the drop."""
    chosen = chance.sample([at for at, each in enumerate(cases) if each.case.score], broken)
    for at in chosen:
        zero = Trial(scores=dict.fromkeys(cases[at].case.scorers, 0.0))
        cases[at] = replace(cases[at], new=[zero] * len(cases[at].new))
    return cases, sum(cases[at].case.score or 0.0 for at in chosen) / len(cases)


class _Auditor:
    def __init__(self, cases: Sequence[CaseResult], way: Way, watcher: Watcher) -> None:
        self._cases, self._way, self._settings, self._watcher = list(cases), way, way.settings, watcher
        self._chance = random.Random(0)
        self._draws = min(MAX_DRAWS, max(FEWEST_DRAWS, CASE_DRAWS // len(cases)))

    def _watched(self, title: str, pull_requests: Iterator[list[Drawn]], draws: int) -> Iterator[list[Drawn]]:
        with self._watcher.stage(title, draws) as advance:
            for cases in itertools.islice(pull_requests, draws):
                yield cases
                advance()

    def harmless(
        self, title: str, cases: list[CaseResult], settings: ReportSettings, share: float = 0.5
    ) -> Played:
        # Where no case varies, every draw is the same.
        draws = round(self._draws * share) if any(map(_noise, cases)) else 1
        pull_requests = unchanged(cases, settings.max_repeats, self._chance)
        return play(self._watched(title, pull_requests, draws), replace(self._way, settings=settings))

    def interval(self, harmless: Played) -> tuple[float, float]:
        played = [harmless]
        for cases in _calmer_and_noisier(self._cases, self._chance) if harmless.draws > 1 else ():
            played.append(self.harmless("Finding the interval", cases, self._settings))
        bounds = [
            wilson_interval(each.blocked, each.draws if each.draws > 1 else self._draws) for each in played
        ]
        return min(low for low, _ in bounds), max(high for _, high in bounds)

    def _drop_if_caught(self, broken: int) -> float | None:
        harmless = unchanged(self._cases, self._settings.max_repeats, self._chance)
        number = max(10, self._draws // 16)
        draws = [_with_broken(next(harmless), broken, self._chance) for _ in range(number)]
        is_caught = play((cases for cases, _ in draws), self._way).blocked >= CAUGHT
        return mean([drop for _, drop in draws]) if is_caught else None

    def caught_drop(self) -> float | None:
        """The smallest drop that the gate catches, by bisection on the number of cases that break."""
        missed, caught = 0, sum(bool(case.score) for case in self._cases)
        with self._watcher.stage("Finding the drop that is caught", caught.bit_length() + 1) as advance:
            drop = self._drop_if_caught(caught) if caught else None
            while drop is not None and caught - missed > 1:
                advance()
                broken = (missed + caught) // 2
                if (smaller := self._drop_if_caught(broken)) is None:
                    missed = broken
                else:
                    caught, drop = broken, smaller
        return drop

    def advice(self) -> Advice | None:
        """Finds settings that rarely block by chance. More trials come first: a wider limit misses more."""
        settings, own = self._settings, self._settings.gate.max_regression
        trials = max(settings.max_repeats, DEFAULT_MAX_REPEATS, settings.repeats + 1)
        for limit in [own, *(each for each in LIMITS_TO_TRY if each > (own or 0))]:
            rules = settings.gate.model_copy(update={"max_regression": limit})
            tried = replace(settings, max_repeats=trials, gate=rules)
            if tried != settings:
                played = self.harmless("Trying other settings", self._cases, tried)
                if played.blocked <= TOLERABLE_FALSE_BLOCKS:
                    return Advice(trials, limit, played)
        return None


def audit(report: Report, way: Way, watcher: Watcher) -> Audit:
    """Estimates how the gate would treat pull requests, from the trials in `report`."""
    settings = way.settings
    cases = [
        replace(result, trials=trials)
        for result in report.results
        if (trials := [trial for trial, grade in zip(result.trials, result.grades, strict=True) if grade])
    ]
    rules, left_out = settings.gate, [key for key in _NOT_PLAYED if getattr(settings.gate, key) is not None]
    played = rules.model_copy(update=dict.fromkeys(left_out) | {"warn": False})
    if played.every_case_must_pass and not rules.every_case_must_pass:
        played = played.model_copy(update={"min_pass_rate": 0.0})
    settings = replace(settings, gate=played)
    auditor = _Auditor(cases, replace(way, settings=settings), watcher)
    harmless = auditor.harmless("Resampling harmless changes", cases, settings, share=1)
    return Audit(
        harmless,
        auditor.interval(harmless),
        auditor.caught_drop(),
        sorted(filter(_noise, cases), key=lambda case: -_noise(case)),
        left_out,
        auditor.advice() if harmless.blocked > TOLERABLE_FALSE_BLOCKS else None,
    )
