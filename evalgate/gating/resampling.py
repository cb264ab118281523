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
from evalgate.core.trial import Trial, mean
from evalgate.core.verdict import FurtherTrials, Verdict
from evalgate.gating.baseline.history import history_of, next_history
from evalgate.gating.context import GateContext
from evalgate.gating.decision import decide
from evalgate.gating.steps import further_for_baseline, further_for_verdict


@dataclass(frozen=True)
class Drawn:
    """A case, with the trials that each run would get if it asked."""

    case: CaseResult
    past: list[Trial]  # Those that history has.
    old: list[Trial]
    new: list[Trial]


@dataclass(frozen=True)
class Played:
    blocked: float  # The share of the pull requests.
    trials: float  # The mean for a case.
    baseline_trials: float
    draws: int


def _run(results: Iterable[CaseResult], settings: ReportSettings) -> RunRecord:
    return RunRecord(Report("resampled", settings, {}, list(results)))


def mean_trials(run: RunRecord) -> float:
    return mean([len(each.trials) + len(each.retrials) for each in run.report.results])


def first_run(waiting: Sequence[CaseResult], settings: ReportSettings) -> RunRecord:
    run = _run(waiting, settings)
    return replace(run, history=history_of(run))


def _taken(
    waiting: Sequence[CaseResult], settings: ReportSettings, further: Callable[[RunRecord], FurtherTrials]
) -> RunRecord:
    """The run that takes as many of each case's waiting trials as `further` asks for."""
    every = {case.id: case.trials for case in waiting}
    results = {case.id: replace(case, trials=case.trials[: settings.repeats]) for case in waiting}
    while wanted := further(run := _run(results.values(), settings)):
        for case_id, trials in wanted.pending.items():
            results[case_id] = replace(results[case_id], trials=every[case_id][:trials])
        for result in map(results.__getitem__, wanted.suspects):
            retrials = every[result.id][len(result.trials) :][: len(result.retrials) + 1]
            results[result.id] = replace(result, retrials=retrials)
    return run


def play_push(
    waiting: Sequence[CaseResult], baseline: RunRecord, *, is_gated: bool = True
) -> tuple[bool, RunRecord]:
    """Plays a push, and returns whether it is red and its run. `waiting` has all trials that it could get."""
    history = history_of(baseline)
    run = _taken(waiting, baseline.report.settings, lambda run: further_for_baseline(run.report, history))
    verdict = (
        decide(GateContext.of(run, Baseline(baseline), Trigger("push"))) if is_gated else Verdict("pass", [])
    )
    history_now = next_history(run, baseline, verdict.drift, is_accepted=False)
    return not verdict.passed, replace(run, history=history_now)


def play_pull_request(waiting: Sequence[CaseResult], baseline: RunRecord) -> tuple[bool, RunRecord]:
    against = Baseline(baseline), Trigger()
    run = _taken(waiting, baseline.report.settings, lambda run: further_for_verdict(run, *against))
    return not decide(GateContext.of(run, *against)).passed, run


def _play(cases: Sequence[Drawn], settings: ReportSettings) -> tuple[float, float, float]:
    earlier = first_run([replace(each.case, trials=each.past) for each in cases], settings)
    _, baseline = play_push([replace(each.case, trials=each.old) for each in cases], earlier, is_gated=False)
    is_blocked, run = play_pull_request([replace(each.case, trials=each.new) for each in cases], baseline)
    return is_blocked, mean_trials(run), mean_trials(baseline)


def play(pull_requests: Iterable[Sequence[Drawn]], settings: ReportSettings) -> Played:
    blocked, trials, of_baseline = zip(*(_play(cases, settings) for cases in pull_requests), strict=True)
    return Played(mean([*map(float, blocked)]), mean(trials), mean(of_baseline), len(blocked))


def unchanged(cases: Sequence[CaseResult], trials: int, chance: random.Random) -> Iterator[list[Drawn]]:
    """Draws harmless changes without end. The two sides share a trial only where a case has too few."""

    def draw(case: CaseResult) -> Drawn:
        has_enough = len(case.trials) >= 2 * trials
        both = (chance.sample if has_enough else chance.choices)(case.trials, k=2 * trials)
        return Drawn(case, chance.choices(case.trials, k=MAX_TRIALS), both[:trials], both[trials:])

    while True:
        yield [*map(draw, cases)]
