"""What became of each case, scorer and tag, for people to see."""

import math
from collections import defaultdict
from collections.abc import Sequence

from evalgate.core.result import CaseResult
from evalgate.core.trial import mean
from evalgate.core.verdict import Change, Comparison, Noise, Regrading
from evalgate.gating.baseline.alignment import Alignment, Pair
from evalgate.gating.statistics import variance_of_drop


def _means(values: Sequence[tuple[float, float]]) -> tuple[float, float]:
    return mean([before for before, _ in values]), mean([after for _, after in values])


def _scorer_mean(result: CaseResult, name: str) -> float:
    return mean([grade.scores.get(name, 0.0) for grade in result.grades if grade])


def _change(pair: Pair) -> Change | None:
    old, new, same_draws = pair.samples()
    if not (old.values and new.values):
        return None
    before, after = mean(old.values), mean(new.values)
    spread = variance_of_drop(old, new, same_draws=same_draws) if before != after else None
    is_noise = bool(spread and abs(before - after) <= 2 * math.sqrt(spread))
    return Change(pair.old, pair.new, before, after, is_noise)


def comparison(alignment: Alignment, drop: float | None, noise: Noise | None) -> Comparison:
    by_id = {pair.new.id: change for pair in alignment.pairs if (change := _change(pair))}
    for pair in alignment.scored_pairs if alignment.has_errors else ():
        hidden, shown = _change(pair), by_id.get(pair.new.id)
        if hidden and shown and hidden.after < hidden.before and shown.after >= shown.before:
            by_id[pair.new.id] = hidden  # A drop that the baseline's errors had covered.
    changes = list(by_id.values())
    by_scorer: dict[str, list[tuple[float, float]]] = defaultdict(list)
    by_tag: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for change in changes:
        for tag in change.new.tags:
            by_tag[tag].append((change.before, change.after))
        for name in (*change.new.scorers, *change.old.parts):
            by_scorer[name].append((_scorer_mean(change.old, name), _scorer_mean(change.new, name)))
    scorers, tags = ({name: _means(both) for name, both in each.items()} for each in (by_scorer, by_tag))
    return Comparison(
        changes, alignment.added, alignment.removed, alignment.changed, drop, noise, scorers, tags
    )


def regrading(alignment: Alignment) -> Regrading | None:
    """The baseline's score under its own scorers and rubrics, and under today's. None if none changed."""
    sides = [(pair.stored, alignment.regraded.get(pair.new.id, pair.old)) for pair in alignment.pairs]
    if not (alignment.rescored or alignment.recomputed or alignment.regraded):
        return None
    sides = [(was, now) for was, now in sides if was.is_scored and now.is_scored]
    flipped = [now for was, now in sides if was.status != now.status]
    ids = ([each.id for each in flipped if each.status == status] for status in ("failed", "passed"))
    before, after = _means([(was.score or 0.0, now.score or 0.0) for was, now in sides])
    return Regrading(before, after, next(ids), next(ids)) if sides else None
