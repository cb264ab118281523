"""Plays pull requests through the real gate, on trials that have been taken already."""

import random
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from evalgate.core.baseline import Baseline
from evalgate.core.history import MAX_TRIALS
from evalgate.core.outcome import Trigger
from evalgate.core.report import Report, ReportSettings
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import Trial, mean
from evalgate.core.verdict import Verdict
from evalgate.gating.baseline.history import history_of, next_history
from evalgate.gating.decision import Gate, decide
from evalgate.gating.steps import pending_by_baseline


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


def play_push(
    waiting: Sequence[CaseResult], baseline: RunRecord, *, is_gated: bool = True
) -> tuple[bool, RunRecord]:
    """Whether it is red, and the run. Each of `waiting` has all the trials that it could get."""
    settings, history = baseline.report.settings, history_of(baseline)
    results = [replace(case, trials=case.trials[: settings.repeats]) for case in waiting]
    while pending := pending_by_baseline(results, history, settings):
        both = zip(waiting, results, strict=True)
        results = [
            replace(case, trials=case.trials[: pending[case.id]]) if case.id in pending else now
            for case, now in both
        ]
    run = _run(results, settings)
    verdict = decide(run, Baseline(baseline), Trigger("push")) if is_gated else Verdict([], [])
    return not verdict.passed, replace(
        run, history=next_history(run, baseline, verdict.drift, is_accepted=False)
    )


def play_pull_request(waiting: Sequence[CaseResult], baseline: RunRecord) -> tuple[bool, RunRecord]:
    settings, every = baseline.report.settings, {case.id: case.trials for case in waiting}
    results = {case.id: replace(case, trials=case.trials[: settings.repeats]) for case in waiting}
    while True:
        gate = Gate(run := _run(results.values(), settings), Baseline(baseline), Trigger())
        if not (further := gate.further_trials()):
            return not gate.verdict().passed, run
        for case_id, trials in further.pending.items():
            results[case_id] = replace(results[case_id], trials=every[case_id][:trials])
        for result in map(results.__getitem__, further.suspects):
            retrials = every[result.id][len(result.trials) :][: len(result.retrials) + 1]
            results[result.id] = replace(result, retrials=retrials)


def _play(cases: Sequence[Drawn], settings: ReportSettings) -> tuple[float, float, float]:
    earlier = first_run([replace(each.case, trials=each.past) for each in cases], settings)
    _, baseline = play_push([replace(each.case, trials=each.old) for each in cases], earlier, is_gated=False)
    is_blocked, run = play_pull_request([replace(each.case, trials=each.new) for each in cases], baseline)
    return is_blocked, mean_trials(run), mean_trials(baseline)


def play(pull_requests: Iterable[Sequence[Drawn]], settings: ReportSettings) -> Played:
    blocked, trials, of_baseline = zip(*(_play(cases, settings) for cases in pull_requests), strict=True)
    return Played(mean([*map(float, blocked)]), mean(trials), mean(of_baseline), len(blocked))


def unchanged(cases: Sequence[CaseResult], trials: int, chance: random.Random) -> Iterator[list[Drawn]]:
    """Harmless changes, without end. The two sides share a trial only where a case has too few."""

    def draw(case: CaseResult) -> Drawn:
        has_enough = len(case.trials) >= 2 * trials
        both = (chance.sample if has_enough else chance.choices)(case.trials, k=2 * trials)
        return Drawn(case, chance.choices(case.trials, k=MAX_TRIALS), both[:trials], both[trials:])

    while True:
        yield [*map(draw, cases)]
