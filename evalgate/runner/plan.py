"""The trial plan: which trials a run needs."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from evalgate.core.baseline import Baseline
from evalgate.core.history import History
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.verdict import FurtherTrials
from evalgate.gating.baseline.rescoring import Rescoring
from evalgate.gating.steps import Steps, ahead_of_time
from evalgate.runner.earlier_trials import EarlierTrials
from evalgate.runner.options import RunOptions
from evalgate.suite.suite import Suite

Further = Callable[[RunRecord], FurtherTrials]


@dataclass(frozen=True)
class TrialPlan:
    positions: list[int]  # Of its cases in the suite.
    first: int  # The trials that every case starts with.
    counts: Mapping[str, tuple[int, int]]  # By id, the trials and retrials of cases that start otherwise.
    earlier: EarlierTrials  # Those that an earlier attempt has taken already.
    taken: Mapping[int, int] = field(default_factory=dict)  # By position, the first trials to leave out.
    further: Further | None = None  # Asked after each batch, until it wants nothing.
    shared: dict[int, CaseResult] = field(default_factory=dict)  # The baseline's unchanged cases.


def steps_for(suite: Suite, options: RunOptions, baseline: Baseline, *, has_base: bool) -> Steps:
    """What asks for further trials where this run's verdict is in doubt."""
    selection, earlier = options.selection, options.earlier_attempt or options.replay
    fills = suite.fills_first_look and not (selection.filters or selection.shard or options.is_library)
    is_first_look = not (earlier and (earlier.base or earlier.stats.cut_short))
    dropped = options.dropped_earlier() if baseline.run else ()
    return Steps(baseline, options.trigger, has_base, fills, dropped, is_first_look)


def _further(options: RunOptions, steps: Steps | None, history: History | None) -> Further:
    """With `history`, a baseline first takes trials ahead of time."""

    def further(run: RunRecord) -> FurtherTrials:
        was_finished = options.replay and not (
            options.replay.stats.cut_short or options.replay.report.stopped
        )
        if was_finished and not run.stats.live_calls:  # It has had all the trials that it needed.
            return FurtherTrials()
        return (history and ahead_of_time(run.report, history)) or (steps(run) if steps else FurtherTrials())

    return further


def rescorings(suite: Suite, shared: Mapping[int, CaseResult]) -> Iterator[tuple[int, Rescoring]]:
    """By position, those of the old results that lack one of today's scores."""
    for position, old in shared.items():
        case = suite.cases[position]
        own, scored = suite.scorer_set(case), old.last_scored or old
        # The user's own scorers may read any metadata.
        is_edited = scored.fingerprint != suite.fingerprints[position] and not suite.in_cleanroom
        stale = [name for name, scorer in own.scorers.items() if is_edited and scorer.inspects_folder]
        is_simulated = bool(case.simulated_user)
        rescoring = Rescoring(scored, own.infos, suite.target.reread, is_simulated=is_simulated, stale=stale)
        if rescoring.open or rescoring.kept:
            yield position, rescoring


def plan_trials(
    suite: Suite,
    options: RunOptions,
    baseline: Baseline,
    steps: Steps | None = None,
    *,
    will_be_a_base: bool = False,
) -> TrialPlan:
    """The plan against a prepared baseline. With `will_be_a_base`, later runs can run this commit."""
    settings, positions = suite.settings, options.selection.positions(suite)
    is_for_later = options.trigger.leaves_baseline or options.selection.shard or not baseline.run
    is_ahead = is_for_later and not will_be_a_base and settings.max_trials > settings.repeats
    history = baseline.run.history if is_ahead and baseline.run and options.trigger.leaves_baseline else None
    first = settings.max_trials if is_ahead and not history else settings.repeats
    earlier = EarlierTrials(suite, options.earlier_attempt)
    replayed = options.replay.report.results if options.replay else ()
    counts = {each.id: (len(each.trials), len(each.retrials)) for each in replayed}
    counts |= {case_id: (trials, 0) for case_id, trials in suite.given_trials.items()}
    counts |= earlier.counts(first)
    old = baseline.run.report.by_id if baseline.run else {}
    shared = {
        position: was
        for position in positions
        if (was := old.get(suite.cases[position].id)) and was.is_same_case(suite.outline[position])
    }
    can_be_in_doubt = steps and (baseline.run or settings.gate.has_floors)
    may_want_more = (can_be_in_doubt or history) and not suite.given_trials and suite.max_repeats > 1
    further = _further(options, steps, history) if may_want_more else None
    return TrialPlan(positions, first, counts, earlier, further=further, shared=shared)
