"""What every rule is given: a run, its baseline, and the figures that several rules need."""

from dataclasses import dataclass, field
from functools import cached_property
from statistics import NormalDist

from evalgate.baselines.alignment import Alignment
from evalgate.gating.statistics import INTERVAL, POWER, Estimate, critical_value, estimate_fall
from evalgate.model.gate_settings import GateSettings
from evalgate.model.report import Report
from evalgate.model.result import score_of
from evalgate.model.run import RunRecord
from evalgate.model.verdict import Noise
from evalgate.support.phrases import count


@dataclass(frozen=True)
class Facts:
    run: RunRecord
    baseline: RunRecord | None = None
    alignment: Alignment = field(default_factory=Alignment)

    @property
    def report(self) -> Report:
        return self.run.report

    @property
    def gate(self) -> GateSettings:
        return self.report.settings.gate

    @property
    def is_sequential(self) -> bool:
        """Only a suite that asks for further trials has its noise allowed for."""
        return self.report.settings.max_repeats > self.report.settings.repeats

    @cached_property
    def mixes_scorers(self) -> bool:
        return any(sum(bool(info.weight) for info in each.values()) > 1 for each in self.report.scorer_sets)

    @cached_property
    def fewest_trials(self) -> int:
        return min((len(result.trials) for result in self.report.results), default=0)

    @cached_property
    def fall(self) -> Estimate:
        """Of the suite's mean score."""
        return estimate_fall([pair.samples(score_of) for pair in self.alignment.pairs])

    @property
    def noise(self) -> Noise | None:
        if not self.fall.has_spread:
            return None
        error, limit = self.fall.standard_error, self.gate.max_regression
        chance = critical_value() * error
        false_alarms = None
        if limit is not None and limit < chance and not self.is_sequential:
            false_alarms = NormalDist(0, error).cdf(-limit)
        return Noise(error, max(limit or 0.0, chance) + POWER * error, INTERVAL * error, false_alarms)

    def basis(self, shared: int, total: int, *, is_floor: bool) -> str:
        """A floor is held on all of this run's cases, and a fall on those that both runs have."""
        if not shared or (shared == total and not self.alignment.removed):
            return ""
        if is_floor and shared < total:
            return f"on all {count(total, 'case')}"
        return f"on the {count(shared, 'shared case')}"
