"""Compares each variant with the first, case by case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from evalgate.core.run import RunRecord
from evalgate.core.trial import at_least, tidy
from evalgate.core.verdict import Change
from evalgate.gating.baseline.alignment import Pair, align, why_not_compared
from evalgate.gating.baseline.matching import with_todays_ids
from evalgate.gating.comparison import comparison
from evalgate.gating.statistics import critical_value, estimate_drop, variance
from evalgate.util.values import Json

DEFAULT_LIMIT = 0.05


@dataclass(frozen=True)
class Variant:
    name: str
    run: RunRecord = field(repr=False)
    # From the first variant's mean score, on the cases that both have. None if they cannot be compared.
    change: float | None = 0.0
    interval: tuple[float, float] | None = None
    lost: list[Change] = field(default_factory=list, repr=False)
    caveat: str | None = None  # Why it cannot be chosen, whatever its figures.

    def as_json(self) -> dict[str, Json]:
        return {
            "name": self.name,
            "mean_score": self.run.report.mean_score,
            "change": self.change,
            "interval": self.interval,
            "cost_per_trial": self.cost,
            "latency_p95": self.run.stats.latency_p95,
            "lost": [change.new.id for change in self.lost],
        }

    @property
    def cost(self) -> float | None:
        return self.run.stats.cost_per_trial if self.run.stats.usage else None


@dataclass(frozen=True)
class Variants:
    every: list[Variant]
    max_regression: float
    within_limit: list[Variant]

    @property
    def cheapest(self) -> Variant | None:
        priced = [variant for variant in self.within_limit if variant.cost is not None]
        return min(priced, key=lambda variant: variant.cost or 0.0, default=None)

    def as_json(self) -> dict[str, Json]:
        return {
            "variants": [variant.as_json() for variant in self.every],
            "cheapest": self.cheapest and self.cheapest.name,
        }


def _interval(pairs: Sequence[Pair], others: int) -> tuple[float, float]:
    """The 95% interval of the change. It spans whatever the missing trials could have been."""
    samples = [pair.samples() for pair in pairs]
    drop = estimate_drop(samples)
    error = drop.standard_error
    if not drop.has_spread:
        # Single trials cannot tell noise from real differences, so all that differs is taken for noise.
        drops = [old.values[0] - new.values[0] for old, new, _ in samples if old.values and new.values]
        error = math.sqrt((variance(drops) or 0.0) / max(1, len(drops)))
    margin = critical_value(2 * others) * error
    return max(-1.0, tidy(-drop.highest - margin)), min(1.0, tidy(-drop.lowest + margin))


def _unfit(run: RunRecord) -> str | None:
    why = None if run.report.filtered and not run.report.stopped else run.why_no_baseline
    return why and f"{why[0].upper()}{why[1:]}."


def _variant(name: str, run: RunRecord, first: RunRecord, others: int, is_lift: bool) -> Variant:
    first = with_todays_ids(first, run.report.results)
    alignment = align(run, first)
    if why := why_not_compared(first.report, run.report, alignment, "first variant", may_be_zero=is_lift):
        return Variant(name, run, None, caveat=_unfit(run) or why)
    drop = estimate_drop([pair.samples() for pair in alignment.pairs]).value
    lost = [change for change in comparison(alignment, drop, None).regressed if not change.is_noise]
    lost.sort(key=lambda change: change.after - change.before)
    change = None if drop is None else tidy(-drop)
    return Variant(name, run, change, _interval(alignment.pairs, others), lost, _unfit(run))


def compare(runs: Sequence[tuple[str, RunRecord]], *, is_lift: bool = False) -> Variants:
    """Compares each run with the first. With `is_lift`, the first may score 0 on every case."""
    (name, first), others = runs[0], runs[1:]
    every = [
        Variant(name, first, caveat=_unfit(first)),
        *(_variant(*each, first, len(others), is_lift) for each in others),
    ]
    own = first.report.settings.gate.max_regression
    limit = DEFAULT_LIMIT if own is None else own
    within = [each for each in every if not each.caveat and at_least((each.interval or (0, 0))[0], -limit)]
    return Variants(every, limit, [] if every[0].caveat else within)
