"""Several variants of one suite, side by side."""

from dataclasses import dataclass, field

from evalgate.core.run import RunRecord
from evalgate.core.values import Json
from evalgate.core.verdict import Change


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
