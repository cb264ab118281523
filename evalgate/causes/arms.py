"""The arms of an experiment: the same cases, each time with other edits undone."""

import math
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from evalgate.causes.experiment import Experiment
from evalgate.core.result import CaseResult, sample
from evalgate.core.trial import TOLERANCE, Trial, mean, tidy
from evalgate.replay.undoing import Undo

Z = 2.5  # Standard errors. Several arms are looked at, and each more than once.
ROUNDS = 3
# In a noisy suite, even a case that has looked stable is taken to vary by this share of its drop, squared.
LEAST_VARIANCE = 0.05


class Stopped(Exception):
    """Raised when an outage, a missing key or a spent budget ends the experiments without a finding."""


@dataclass(frozen=True)
class Setup:
    case_id: str
    trial: int
    experiment: Experiment


Ablation: TypeAlias = Callable[[Sequence[Setup]], Awaitable[list[Trial]]]  # Raises Stopped.


@dataclass
class Arm:
    undos: Mapping[str, Sequence[Undo]]  # By id, for each of its cases.
    trials: dict[str, list[Trial]] = field(default_factory=lambda: defaultdict(list))
    tools: Mapping[str, Collection[str]] | None = None  # By id, the only ones that may be run.

    def _experiment(self, case_id: str) -> Experiment:
        may_call = None if self.tools is None else self.tools[case_id].__contains__
        return Experiment(self.undos[case_id], asks_judges=True, may_call=may_call)

    async def take(self, ablation: Ablation, wanted: Mapping[str, int]) -> None:
        """Takes trials until each case has as many as `wanted` gives for its id."""
        setups = [
            Setup(case_id, trial, self._experiment(case_id))
            for case_id, total in wanted.items()
            for trial in range(len(self.trials[case_id]), total)
        ]
        for setup, trial in zip(setups, await ablation(setups), strict=True):
            check_was_asked(trial)
            self.trials[setup.case_id].append(trial)

    def scores(self, result: CaseResult) -> list[float]:
        return sample(replace(result, trials=self.trials[result.id])).values


@dataclass(frozen=True)
class Contrast:
    """How much higher one arm scores than another, as a mean over cases."""

    gain: float
    error: float

    @classmethod
    def of(cls, cases: Sequence[tuple[list[float], list[float], float]]) -> "Contrast":
        """The contrast over cases, each given as its scores in both arms and the variance of one trial."""
        total = len(cases)
        known = [(high, low, spread) for high, low, spread in cases if high and low]
        noise = sum(spread * (1 / len(high) + 1 / len(low)) for high, low, spread in known)
        gain = sum(mean(high) - mean(low) for high, low, _ in known)
        return cls(tidy(gain / total), math.sqrt(noise) / total)

    def is_over(self, errors: float = Z) -> bool:
        return self.gain > errors * self.error + TOLERANCE


def check_was_asked(trial: Trial) -> None:
    """Raises Stopped for a trial that no experiment can have reached."""
    if not (trial.fault or trial.usage.has_asked_a_model):
        raise Stopped("the target answered without calling its model, as from a cache")
