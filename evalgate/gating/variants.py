"""Compares each variant with the first, case by case."""

import math
from collections.abc import Sequence

from evalgate.core.run import RunRecord
from evalgate.core.trial import at_least, tidy
from evalgate.core.variants import Variant, Variants
from evalgate.gating.pairing import Pair, Pairing
from evalgate.gating.statistics import critical_value, estimate_fall, variance
from evalgate.gating.substance import why_not_compared

DEFAULT_LIMIT = 0.05


def _interval(pairs: Sequence[Pair], others: int) -> tuple[float, float]:
    """Of the change. It spans whatever the missing trials could have been."""
    samples = [pair.samples() for pair in pairs]
    fall = estimate_fall(samples)
    error = fall.standard_error
    if not fall.has_spread:
        # Single trials cannot tell noise from real differences, so all that differs is taken for noise.
        falls = [old.values[0] - new.values[0] for old, new, _ in samples if old.values and new.values]
        error = math.sqrt((variance(falls) or 0.0) / max(1, len(falls)))
    margin = critical_value(2 * others) * error
    return max(-1.0, tidy(-fall.highest - margin)), min(1.0, tidy(-fall.lowest + margin))


def _unfit(run: RunRecord) -> str | None:
    why = None if run.report.filtered and not run.report.stopped else run.why_no_baseline
    return why and f"{why[0].upper()}{why[1:]}."


def _variant(name: str, run: RunRecord, first: RunRecord, others: int) -> Variant:
    pairing = Pairing.of(first.report, run.report, run.stats)
    if why := why_not_compared(first.report, run.report, pairing, "first variant"):
        return Variant(name, run, None, caveat=_unfit(run) or why)
    fall = estimate_fall([pair.samples() for pair in pairing.pairs]).value
    lost = [change for change in pairing.comparison(fall, None).regressed if not change.is_noise]
    lost.sort(key=lambda change: change.after - change.before)
    change = None if fall is None else tidy(-fall)
    return Variant(name, run, change, _interval(pairing.pairs, others), lost, _unfit(run))


def compare(runs: Sequence[tuple[str, RunRecord]]) -> Variants:
    (name, first), others = runs[0], runs[1:]
    every = [
        Variant(name, first, caveat=_unfit(first)),
        *(_variant(*each, first, len(others)) for each in others),
    ]
    own = first.report.settings.gate.max_regression
    limit = DEFAULT_LIMIT if own is None else own
    holding = [each for each in every if not each.caveat and at_least((each.interval or (0, 0))[0], -limit)]
    return Variants(every, limit, [] if every[0].caveat else holding)
