"""What every rule is given: a run, its baseline, and the figures that several rules need."""

from dataclasses import dataclass, field
from functools import cached_property

from evalgate.core.report import Report
from evalgate.core.rules import Rules
from evalgate.core.run import RunRecord
from evalgate.core.verdict import Noise
from evalgate.gating.pairing import Pairing, score_of
from evalgate.gating.statistics import POWER, Estimate, critical_value, estimate_fall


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
        error = self.fall.standard_error
        bar = max(self.rules.max_regression or 0.0, critical_value() * error if self.is_sequential else 0.0)
        return Noise(error, bar + POWER * error)
