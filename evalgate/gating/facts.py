"""What every rule is given: a run, its baseline, and the figures that several rules need."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

from evalgate.core.report import Report
from evalgate.core.rules import Rules
from evalgate.core.run import RunRecord
from evalgate.core.values import count
from evalgate.core.verdict import Noise
from evalgate.gating.pairing import Pairing, score_of
from evalgate.gating.statistics import INTERVAL, POWER, Estimate, critical_value, estimate_fall


@dataclass(frozen=True)
class Facts:
    run: RunRecord
    baseline: RunRecord | None = None
    pairing: Pairing = field(default_factory=Pairing)

    @property
    def report(self) -> Report:
        return self.run.report

    @property
    def rules(self) -> Rules:
        return self.report.settings.gate

    @property
    def is_sequential(self) -> bool:
        """Only a suite that asks for further trials has its noise allowed for."""
        return self.report.settings.max_repeats > self.report.settings.repeats

    @cached_property
    def fewest_trials(self) -> int:
        return min((len(result.trials) for result in self.report.results), default=0)

    @cached_property
    def fall(self) -> Estimate:
        """Of the suite's mean score."""
        return estimate_fall([pair.samples(score_of) for pair in self.pairing.pairs])

    @property
    def noise(self) -> Noise | None:
        if not self.fall.has_spread:
            return None
        error, limit = self.fall.standard_error, self.rules.max_regression
        chance = critical_value() * error
        false_alarms = None
        if limit is not None and limit < chance and not self.is_sequential:
            false_alarms = NormalDist(0, error).cdf(-limit)
        return Noise(error, max(limit or 0.0, chance) + POWER * error, INTERVAL * error, false_alarms)

    def basis(self, shared: int, total: int, *, is_floor: bool) -> str:
        """A floor is held on all of this run's cases, and a fall on those that both runs have."""
        if not shared or (shared == total and not self.pairing.removed):
            return ""
        if is_floor and shared < total:
            return f"on all {count(total, 'case')}"
        return f"on the {count(shared, 'shared case')}"
