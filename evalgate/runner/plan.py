"""The trial plan: which trials a run needs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from evalgate.core.baseline import Baseline
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.verdict import FurtherTrials
from evalgate.gating.baseline.rescoring import Rescoring
from evalgate.gating.steps import further_for_baseline, further_for_verdict
from evalgate.runner.earlier_trials import EarlierTrials
from evalgate.runner.options import RunOptions
from evalgate.suite.suite import Suite

Further = Callable[[RunRecord], FurtherTrials]


@dataclass(frozen=True)
class TrialPlan:
    first: int  # The trials that every case starts with.
    counts: Mapping[str, tuple[int, int]]  # By id, the trials and retrials of cases that start otherwise.
    further: Further | None  # Asked after each batch, until it wants nothing.
    earlier: EarlierTrials  # Those that an earlier attempt has taken already.
    shared: dict[int, CaseResult]  # By position, the baseline's result of each case that is unchanged.
    rescorings: dict[int, Rescoring]  # By position, those of them that lack one of today's scores.


def _further(suite: Suite, options: RunOptions, baseline: Baseline) -> Further | None:
    """What asks for more than `repeats` trials. None for a run that takes `max_repeats` from the start."""
    history, trigger = baseline.run and baseline.run.history, options.trigger
    if history and trigger.leaves_baseline:
        return lambda run: further_for_baseline(run.report, history)
    if not baseline.run or trigger.leaves_baseline or options.selection.shard:
        return None

    def for_verdict(run: RunRecord) -> FurtherTrials:
        is_reproduced = options.replay and not run.stats.live_calls  # It has had all the trials it needed.
        return FurtherTrials() if is_reproduced else further_for_verdict(run, baseline, trigger)

    return for_verdict


def _rescorings(suite: Suite, shared: Mapping[int, CaseResult]) -> Iterator[tuple[int, Rescoring]]:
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


def plan_trials(suite: Suite, options: RunOptions, baseline: Baseline, positions: Sequence[int]) -> TrialPlan:
    """The plan for the cases at these positions, against a prepared baseline."""
    settings, further = suite.settings, _further(suite, options, baseline)
    first = settings.repeats if further else settings.max_trials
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
    has_all = first == settings.max_trials or suite.given_trials
    rescorings = dict(_rescorings(suite, shared))
    return TrialPlan(first, counts, None if has_all else further, earlier, shared, rescorings)
