"""Plays pull requests through the real gate, on trials that have been taken already."""

import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from evalgate.core.baseline import Baseline
from evalgate.core.history import MAX_TRIALS
from evalgate.core.outcome import Trigger
from evalgate.core.report import Report, ReportSettings
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.stats import RunStats
from evalgate.core.trial import Trial, mean
from evalgate.core.usage import ModelCall, Usage
from evalgate.core.verdict import FurtherTrials, Verdict
from evalgate.gating.baseline.history import history_of, next_history
from evalgate.gating.context import GateContext
from evalgate.gating.decision import decide
from evalgate.gating.steps import Steps, ahead_of_time

Waiting = Sequence[tuple[CaseResult, list[Trial]]]  # Each case, with all the trials that it could get.
_REPLAYED = Usage(calls=[ModelCall("target", "", "cache", 0, 0, 0.0)])


@dataclass(frozen=True)
class Drawn:
    """A case, with the trials that each run would get if it asked."""

    case: CaseResult
    past: list[Trial]  # Those of the pushes before the baseline's.
    old: list[Trial]
    new: list[Trial]
    base: list[Trial]  # Those of the base commit, run again.


@dataclass(frozen=True)
class Way:
    """How a team runs the gate."""

    settings: ReportSettings
    has_base: bool = True
    is_ahead: bool = False  # Baselines take their trials ahead of time.
    fills_small_suites: bool = True
    is_of_a_file: bool = False


@dataclass(frozen=True)
class Played:
    blocked: float  # The share of the pull requests.
    trials: float  # The mean for a case, with the base's.
    draws: int
    merge_trials: float = 0.0  # Those that the push could not replay.
    provider_changes: float = 0.0  # The share that said so.


def mean_trials(run: RunRecord) -> float:
    results = (*run.report.results, *(run.base.results if run.base else ()))
    return sum(len(each.trials) + len(each.retrials) for each in results) / run.report.total


def _cut(waiting: tuple[CaseResult, list[Trial]], trials: int, in_all: int = 0) -> CaseResult:
    case, every = waiting
    return replace(case, trials=every[:trials], retrials=every[trials:in_all])


def _run(results: Iterable[CaseResult], way: Way) -> RunRecord:
    return RunRecord(
        Report("resampled", way.settings, {}, [*results]), RunStats(is_of_a_file=way.is_of_a_file)
    )


def _taken(
    waiting: Waiting,
    way: Way,
    further: Callable[[RunRecord], FurtherTrials],
    base: Waiting = (),
    mark: str = "",
) -> RunRecord:
    """The run that takes as many of each side's waiting trials as `further` asks for."""
    every, of_base = ({each[0].id: each for each in side} for side in (waiting, base))
    results = {case_id: _cut(each, way.settings.repeats) for case_id, each in every.items()}
    fresh: dict[str, CaseResult] = {}
    run = _run(results.values(), way)
    while way.settings.max_repeats > 1 and (wanted := further(run)):
        results |= {each: _cut(every[each], trials) for each, trials in wanted.pending.items()}
        for own in [*map(results.__getitem__, wanted.suspects)]:
            results[own.id] = _cut(every[own.id], len(own.trials), len(own.trials) + len(own.retrials) + 1)
        fresh |= {
            each: _cut(of_base[each], len(results[each].trials), n) for each, n in wanted.of_base.items()
        }
        run = _run(results.values(), way)
        if fresh:
            run = replace(
                run.with_stats(base_replaces=mark), base=replace(run.report, results=[*fresh.values()])
            )
    return run


def first_run(waiting: Waiting, way: Way, trials: int = 0) -> RunRecord:
    trials = trials or (way.settings.max_repeats if way.is_ahead else way.settings.repeats)
    run = _run((_cut(case, trials) for case in waiting), way)
    return replace(run, history=history_of(run))


def play_push(
    waiting: Waiting, baseline: RunRecord, way: Way, *, is_gated: bool = True
) -> tuple[bool, RunRecord]:
    """Plays a push, and returns whether it is red and its run."""
    against, history = (Baseline(baseline), Trigger("push")), history_of(baseline)
    steps = Steps(*against)

    def further(run: RunRecord) -> FurtherTrials:
        ahead = ahead_of_time(run.report, history) if way.is_ahead else FurtherTrials()
        return steps(run) if is_gated and not ahead else ahead

    run = _taken(waiting, way, further)
    verdict = decide(GateContext.of(run, *against)) if is_gated else Verdict("pass", [])
    return not verdict.passed, replace(
        run, history=next_history(run, baseline, verdict.drift, is_accepted=False)
    )


def play_pull_request(
    waiting: Waiting, base: Waiting, baseline: RunRecord, way: Way
) -> tuple[Verdict, RunRecord]:
    against = Baseline(baseline), Trigger()
    run = _taken(waiting, way, Steps(*against, way.has_base, way.fills_small_suites), base, baseline.mark)
    return decide(GateContext.of(run, *against)), run


def _merged(waiting: Waiting, run: RunRecord, baseline: RunRecord, way: Way) -> float:
    """The trials a case that the push of a recorded suite takes beyond its pull request's."""
    paid = {each.id: len(each.trials) + len(each.retrials) for each in run.report.results}
    recorded = [(case, [replace(first, usage=_REPLAYED), *rest]) for case, (first, *rest) in waiting]
    pushed = play_push(recorded, baseline, way)[1].report.results
    return mean([max(0, len(each.trials) + len(each.retrials) - paid[each.id]) for each in pushed])


def _play(cases: Sequence[Drawn], way: Way, *, merges: bool) -> tuple[float, ...]:
    past, old, new, base = (
        [(each.case, getattr(each, side)) for each in cases] for side in ("past", "old", "new", "base")
    )
    if cases[0].past:
        baseline = play_push(old, first_run(past, way, MAX_TRIALS), way, is_gated=False)[1]
    else:
        baseline = first_run(old, way)
    verdict, run = play_pull_request(new, base, baseline, way)
    at_merge = _merged(new, run, baseline, way) if merges and verdict.passed else 0.0
    return float(not verdict.passed), mean_trials(run), at_merge, float(bool(verdict.provider_drop))


def play(pull_requests: Iterable[Sequence[Drawn]], way: Way, *, merges: bool = False) -> Played:
    blocked, trials, *rest = zip(*(_play(cases, way, merges=merges) for cases in pull_requests), strict=True)
    return Played(mean(blocked), mean(trials), len(blocked), *map(mean, rest))


def unchanged(cases: Sequence[CaseResult], trials: int, chance: random.Random) -> Iterator[list[Drawn]]:
    """Draws harmless changes without end. The two sides share a trial only where a case has too few."""

    def draw(case: CaseResult) -> Drawn:
        has_enough = len(case.trials) >= 2 * trials
        both = (chance.sample if has_enough else chance.choices)(case.trials, k=2 * trials)
        past, base = (chance.choices(case.trials, k=each) for each in (MAX_TRIALS, trials))
        return Drawn(case, past, both[:trials], both[trials:], base)

    while True:
        yield [*map(draw, cases)]
