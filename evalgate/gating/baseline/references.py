"""Each case's reference score: how it is carried across edits, and when it moves."""

import itertools
import math
from collections.abc import Collection, Iterable, Mapping, Sequence

from evalgate.core.history import MAX_TRIALS, Drift, History, Reference, rose_and_dropped
from evalgate.core.report import Report
from evalgate.core.result import CaseResult, sample
from evalgate.core.trial import TOLERANCE, mean, tidy
from evalgate.gating.baseline.alignment import Alignment
from evalgate.gating.statistics import variance
from evalgate.util.values import as_text

CLEAR = 3.0  # Standard errors.


def level_of(result: CaseResult | None) -> float | None:
    """The case's score without its skipped and unjudged trials, or else the last one that it had."""
    if result is None or (result.is_scored and len(result.trials) == 1):
        return result.score if result else None
    return mean(values) if (values := sample(result).values) else level_of(result.last_scored)


def first_references(results: Iterable[CaseResult]) -> dict[str, Reference]:
    levels = (
        (each.id, level_of(each.last_scored or each))
        for each in results
        if each.is_scored or each.last_scored
    )
    return {case_id: Reference(level, level) for case_id, level in levels if level is not None}


def _carried(reference: Reference, before: CaseResult | None, after: CaseResult) -> Reference:
    """The reference after an edit that gave the case another score. Its drop stays, unless it is fixed."""
    was, now = level_of(before), level_of(after)
    if was is None or now is None or was == now:
        return reference

    def shifted(score: float) -> float:
        return tidy(min(max(0.0, score + now - was), max(score, now)))

    stable = None if reference.stable is None else shifted(reference.stable)
    return Reference(stable, shifted(reference.mean), reference.runs)


def todays_references(
    history: History, baseline: Report, report: Report, alignment: Alignment, *, is_merged: bool
) -> tuple[dict[str, Reference], dict[str, float]]:
    """The references of today's cases under today's scorers, and the drops of those deleted while down."""
    pairs = {pair.new.id: pair for pair in alignment.pairs}
    measured = {gap.old.id: gap.measured for gap in alignment.gaps if gap.measured and is_merged}
    references, deleted = {}, dict(history.deleted)
    for new in report.results:
        reference, old = history.references.get(new.id), baseline.by_id.get(new.id)
        if not (reference and old):
            if new.id in deleted and (level := level_of(new)) is not None:  # It is back.
                references[new.id] = Reference(score := min(1.0, level + deleted.pop(new.id)), score)
        elif pair := pairs.get(new.id):
            rescored = reference if pair.old is pair.stored else _carried(reference, pair.stored, pair.old)
            references[new.id] = rescored if pair.new is new else _carried(rescored, pair.new, new)
        elif old.is_same_case(new) and (old.last_scored or old).scorers == new.scorers:
            references[new.id] = reference
        else:
            references[new.id] = _carried(reference, measured.get(new.id, old), new)
    # An id that follows from the input changes with it. The expected answer then tells the case.
    added = (report.by_id[each] for each in (alignment.added if alignment.removed else ()))
    successors = {as_text(each.expected): each for each in added if each.expected is not None}
    for case_id in sorted(history.references.keys() & alignment.removed):
        reference, old = history.references[case_id], measured.get(case_id) or baseline.by_id[case_id]
        past = history.trials.get(case_id)
        last = mean(past) if reference.stable is None and past else level_of(old)
        if last is not None and reference.score - last > TOLERANCE:
            if successor := successors.pop(as_text(old.expected), None):
                references[successor.id] = _carried(reference, old, successor)
            else:
                deleted[case_id] = tidy(reference.score - last)
    return references, deleted


def churn(drops: Collection[float]) -> float:
    """The variance of a sum of single steps. Where cases have moved both ways, that may be chance."""
    return 2 * min(math.fsum(drop**2 for drop in drops if drop * sign > 0) for sign in (1, -1))


def is_noisy(trials: Sequence[float]) -> bool:
    """Whether the scores vary by chance. A break that lasted, and its fix, are no noise."""
    if not rose_and_dropped(trials):
        return False
    stretches = [len([*alike]) for _, alike in itertools.groupby(trials)]
    return len(stretches) > 3 or stretches[1] == 1


def _after_a_live_run(reference: Reference, level: float, trials: Sequence[float]) -> Reference:
    stable, usual, runs = reference
    if runs < MAX_TRIALS:
        usual, runs = round(usual + (level - usual) / (runs + 1), 4), runs + 1
    elif stable is None and len(trials) == MAX_TRIALS:
        error = math.sqrt(((variance(trials) or 0.0) + usual * (1 - usual)) / MAX_TRIALS)
        usual = mean(trials) if mean(trials) - usual > CLEAR * error else usual
    return Reference(None if stable is None or is_noisy(trials) else stable, usual, runs)


def _gained(drift: Drift, trials: Mapping[str, Sequence[float]], settled: Collection[str]) -> list[str]:
    """The ids of the cases whose references rise. One lucky run moves none."""
    drops = drift.drops
    noisy = {each for each in drops if drift.references[each].stable is None}
    risen = [each for each in drops if drops[each] < -TOLERANCE and each not in noisy]
    total = math.fsum(drops.values())
    single_steps = math.sqrt(math.fsum(drop**2 for drop in drops.values()))
    if -total > CLEAR * max(single_steps, drift.standard_error * drift.cases) + TOLERANCE:
        return [*risen, *noisy]

    def has_lasted(case_id: str) -> bool:
        last = trials.get(case_id, ())[-2:]
        return (case_id in settled and not last) or (
            len(last) == 2 and min(last) > drift.references[case_id].score
        )

    lasting = [each for each in risen if has_lasted(each) and not is_noisy(trials.get(each, ()))]
    steps = [
        *map(drops.__getitem__, lasting),
        *(drops[each] for each in drops.keys() - noisy if drops[each] > 0),
    ]
    return lasting if -math.fsum(steps) > CLEAR * math.sqrt(churn(steps)) else []


def _level(drift: Drift, case_id: str) -> float:
    return tidy(min(1.0, max(0.0, drift.references[case_id].score - drift.drops[case_id])))


def next_references(
    drift: Drift,
    report: Report,
    trials: Mapping[str, Sequence[float]],
    live: Collection[str],
    *,
    is_accepted: bool,
) -> tuple[dict[str, Reference], bool]:
    """The references that the next run gets, and whether an acceptance or a gain has moved any.

    `live` has the ids of the cases with new trials. One in quarantine keeps its reference.
    """
    moved = {*drift.drops} if is_accepted else {*_gained(drift, trials, report.by_id.keys() - live)}
    references = dict(drift.references)
    for case_id in (drift.drops.keys() & live) - moved:
        level = _level(drift, case_id)
        references[case_id] = _after_a_live_run(references[case_id], level, trials[case_id])
    for case_id in moved:
        level = _level(drift, case_id)
        references[case_id] = Reference(None if references[case_id].stable is None else level, level)
    added = first_references(each for each in report.results if each.id not in references)
    return added | references, bool(moved)
