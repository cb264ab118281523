"""Plays pull requests through the real gate, on trials that have been taken already."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

from evalgate.gating.decision import Gate
from evalgate.model.baseline import Baseline
from evalgate.model.outcome import Trigger
from evalgate.model.report import Report, ReportSettings
from evalgate.model.result import CaseResult
from evalgate.model.run import RunRecord
from evalgate.model.trial import Trial, mean

# A case, the trials that its baseline has, and those that the pull request would get if it asked.
Drawn: TypeAlias = tuple[CaseResult, list[Trial], list[Trial]]


@dataclass(frozen=True)
class Played:
    blocked: float  # The share of the pull requests.
    trials: float  # The mean for a case.
    draws: int


def _run(results: Iterable[CaseResult], settings: ReportSettings) -> RunRecord:
    return RunRecord(Report("resampled", settings, {}, list(results)))


def _play(cases: Sequence[Drawn], settings: ReportSettings) -> tuple[bool, float]:
    baseline = Baseline(
        _run((replace(case, trials=old[: settings.max_repeats]) for case, old, _ in cases), settings)
    )
    waiting = {case.id: new for case, _, new in cases}
    results = {case.id: replace(case, trials=new[: settings.repeats]) for case, _, new in cases}
    while further := (gate := Gate(_run(results.values(), settings), baseline, Trigger())).further_trials():
        for case_id, trials in further.owed.items():
            results[case_id] = replace(results[case_id], trials=waiting[case_id][:trials])
        for result in map(results.__getitem__, further.suspects):
            retrials = waiting[result.id][len(result.trials) :][: len(result.retrials) + 1]
            results[result.id] = replace(result, retrials=retrials)
    return not gate.verdict().passed, mean(
        [len(each.trials) + len(each.retrials) for each in results.values()]
    )


def play(pull_requests: Iterable[Sequence[Drawn]], settings: ReportSettings) -> Played:
    blocked, trials = zip(*(_play(cases, settings) for cases in pull_requests), strict=True)
    return Played(mean([*map(float, blocked)]), mean(trials), len(blocked))


def unchanged(cases: Sequence[CaseResult], trials: int, chance: random.Random) -> Iterator[list[Drawn]]:
    """Harmless changes, without end. The two sides share a trial only where a case has too few."""

    def draw(case: CaseResult) -> Drawn:
        has_enough = len(case.trials) >= 2 * trials
        both = (chance.sample if has_enough else chance.choices)(case.trials, k=2 * trials)
        return case, both[:trials], both[trials:]

    while True:
        yield [*map(draw, cases)]
