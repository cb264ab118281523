"""Estimates from repeated trials. The suite is fixed, so the only noise is between trials of one case."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist

from evalgate.core.history import rose_and_dropped
from evalgate.core.result import Sample
from evalgate.core.trial import TOLERANCE, mean, tidy

FALSE_ALARMS = 0.05
INTERVAL = NormalDist().inv_cdf(0.975)
POWER = NormalDist().inv_cdf(0.8)
# A small slice's variance is poorly known, so this many cases of the whole suite's are mixed in.
BORROWED_CASES = 2


def critical_value(checks: int = 1) -> float:
    """The one-sided critical z value, with the false alarms shared among the checks (Bonferroni)."""
    return NormalDist().inv_cdf(1 - FALSE_ALARMS / max(1, checks))


def wilson_interval(share: float, draws: int) -> tuple[float, float]:
    """The 95% Wilson interval for a share of independent draws."""
    pull = INTERVAL**2 / draws
    margin = math.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return tidy((share + pull / 2 - margin) / (1 + pull)), tidy((share + pull / 2 + margin) / (1 + pull))


def sign_test(losses: int, wins: int) -> float:
    """The chance of at least so many losses, if a loss were as likely as a win."""
    tosses, ways, total = losses + wins, 1, 0
    for won in range(wins + 1):
        total += ways
        ways = ways * (tosses - won) // (won + 1)
    return total / (1 << tosses)


def variance(values: Sequence[float]) -> float | None:
    """The sample variance, or None for fewer than two values."""
    if len(values) < 2:
        return None
    centre = math.fsum(values) / len(values)
    spread = math.fsum((value - centre) ** 2 for value in values) / (len(values) - 1)
    return spread if spread > TOLERANCE**2 else 0.0


@dataclass(frozen=True)
class Estimate:
    value: float | None
    lowest: float  # With the missing trials as bad for it, and as good, as they could be.
    highest: float
    cases: int
    variance_sum: float
    has_spread: bool  # Whether any case had the two trials that a variance needs.
    unmeasured: float = 0.0  # The squared differences of the cases that have moved on a single trial.

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.variance_sum) / self.cases if self.cases else 0.0

    def doubt(self, error: float) -> float:
        """That standard error, widened by what single trials may turn out to vary by."""
        return math.hypot(error, math.sqrt(self.unmeasured) / max(1, self.cases))

    def standard_error_within(self, whole: "Estimate") -> float:
        """A slice's standard error, with some of the whole suite's variance mixed in. Never below its own."""
        if not self.cases or not whole.cases:
            return 0.0
        borrowed = BORROWED_CASES * whole.variance_sum / whole.cases
        per_case = (self.variance_sum + borrowed) / (self.cases + BORROWED_CASES)
        return max(self.standard_error, math.sqrt(per_case / self.cases))


def _spread(sample: Sample) -> float | None:
    """The variance of a case's trials, or of its history if it has only one. A single step is no noise."""
    if len(sample.values) > 1 or len(sample.past) < 2:
        return variance(sample.values)
    return variance(sample.past) if rose_and_dropped(sample.past) else 0.0


def _surprise(single: Sample, baseline: Sample) -> float:
    """The variance that a stable case shows when its one trial differs from the baseline's."""
    is_stable = len(single.values) == 1 and _spread(baseline) == 0
    return (single.values[0] - baseline.values[0]) ** 2 if is_stable else 0.0


def estimate_level(samples: Sequence[tuple[Sample, Sample | None]]) -> Estimate:
    """The mean over cases. Each comes with the baseline's sample, whose variance stands in for its own."""
    variances = []
    for sample, stand_in in samples:
        spread = variance(sample.values)
        if spread is None and stand_in and stand_in.values and sample.values:
            spread = _surprise(sample, stand_in) or _spread(stand_in)
        if spread is not None:
            variances.append(spread / len(sample.values))
    known = [mean(sample.values) for sample, _ in samples if sample.values]
    lowest, highest = (mean([sample.filled(stand_in) for sample, _ in samples]) for stand_in in (0.0, 1.0))
    level = mean(known) if known else None
    return Estimate(level, lowest, highest, len(known), math.fsum(variances), bool(variances))


def variance_of_drop(before: Sample, after: Sample, *, same_draws: bool) -> float | None:
    old, new = before.values, after.values
    if same_draws and len(old) == len(new):
        spread = variance([was - now for was, now in zip(old, new, strict=True)])
        return None if spread is None else spread / len(new)
    spreads = [spread for spread in (_spread(before), variance(new)) if spread is not None]
    return spreads[0] / len(old) + spreads[-1] / len(new) if spreads else None


def estimate_drop(pairs: Sequence[tuple[Sample, Sample, bool]]) -> Estimate:
    """Estimates the mean drop from each case's samples before and after, and whether they share draws."""
    drops, lowest, highest, variances, unmeasured = [], [], [], [], 0.0
    for before, after, same_draws in pairs:
        lowest.append(before.filled(0.0) - after.filled(1.0))
        highest.append(before.filled(1.0) - after.filled(0.0))
        if before.values and after.values:
            drops.append(mean(before.values) - mean(after.values))
            if (spread := variance_of_drop(before, after, same_draws=same_draws)) is not None:
                variances.append(spread)
            if not (spread or same_draws) and len(after.values) == 1:
                unmeasured += drops[-1] ** 2
    drop = tidy(mean(drops)) if drops else None
    return Estimate(
        drop, mean(lowest), mean(highest), len(drops), math.fsum(variances), bool(variances), unmeasured
    )
