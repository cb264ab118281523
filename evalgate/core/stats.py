"""run.json: what varies from run to run, and so has no place in the report."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, computed_field

from evalgate.core.history import PastRun
from evalgate.core.score import ScoreDetails
from evalgate.core.trial import Fault, Trial, tidy
from evalgate.core.usage import ModelCall, Role
from evalgate.util.sections import NotNegative, Share


def add_dollars(amounts: Iterable[float | None]) -> float | None:
    """Sums amounts of dollars. One unknown price makes the sum unknown."""
    every = list(amounts)
    return None if None in every else tidy(math.fsum(amount or 0.0 for amount in every))


class _Stored(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class RoleUsage(_Stored):
    input_tokens: int = 0
    output_tokens: int = 0
    cost: NotNegative | None = 0.0

    @classmethod
    def of(cls, parts: Sequence["ModelCall | RoleUsage"]) -> Self:
        tokens = {key: sum(getattr(each, key) for each in parts) for key in ("input_tokens", "output_tokens")}
        return cls(**tokens, cost=add_dollars(each.cost for each in parts))


class RescoredTrial(_Stored):
    scores: dict[str, Share]
    predicted: dict[str, str] = {}  # By scorer, the wrong label that was given.
    fault: Fault | None = None

    @classmethod
    def of(cls, trial: Trial) -> Self:
        predicted = {name: label for name in trial.scores if (label := trial.detail(name, "predicted"))}
        return cls(scores=trial.scores, predicted=predicted, fault=trial.fault)

    def applied_to(self, trial: Trial) -> Trial:
        details = {name: ScoreDetails(predicted=label) for name, label in self.predicted.items()}
        return replace(trial, scores=self.scores, details=details, fault=self.fault)


class Rescored(_Stored):
    """Today's scorers on one case of the baseline."""

    of: str  # A digest of the outputs and scorers, so that it is applied to no other baseline.
    trials: list[RescoredTrial]


class RunStats(_Stored):
    commit: str | None = None
    started: str | None = None
    seconds: NotNegative = 0.0
    live_calls: int = 0
    replayed_calls: int = 0
    flex_calls: int = 0
    retries: int = 0
    waited_seconds: NotNegative = 0.0
    spend: NotNegative | None = 0.0
    usage: dict[Role, RoleUsage] = {}
    target_models: list[str] = []
    answering_models: list[str] = []  # As the replies name them, which may be what an alias stands for.
    unpriced_models: list[str] = []
    cost_per_trial: NotNegative | None = None
    case_costs: dict[str, NotNegative] | None = None  # The target's, per scored trial.
    case_costs_of: Literal["target", "all"] = "all"  # Up to 1.2, they included the judges.
    warnings: list[str] = []
    standing_warnings: list[str] = []  # They hold until eval.yml is edited, so only a new one is told.
    fixed_new_cases: list[str] = []  # The added cases that pass, and that the base commit fails.
    lookup_failed: bool = False  # So that a shard could not score its part of the baseline again.
    baseline_unreachable: bool = False
    history: list[PastRun] = []  # A copy of the baseline's last runs.
    replayed_cases: list[str] = []  # The settled ones: their trials are the baseline's own draws.
    replayed_trials: dict[str, int] = {}  # By id, how many of its first trials are the baseline's.
    settled_old_cases: list[str] = []
    old_case_costs: dict[str, NotNegative] = {}
    edited_helpers: list[str] = []  # Files beside the tests, with whose old versions those were run too.
    is_of_a_file: bool = False  # Its outputs were given, and `max_repeats` is not set.
    tags: list[str] = []  # Where the run is of all the cases that have one of these.
    overrides: str | None = None  # A digest of what `--set` did to the target and the scorers.
    base_replaces: str | None = None  # The mark of the stored run in whose place the base commit was run.
    cut_short: str | None = None  # Why the further trials that the verdict needs could not be taken.
    rescored: dict[str, Rescored] = {}
    ignore: list[str | dict[str, str]] | None = None  # Of `record`, and None without it.
    latencies: dict[str, list[NotNegative]] = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def latency_p95(self) -> float | None:
        ordered = sorted(seconds for trials in self.latencies.values() for seconds in trials)
        return ordered[math.ceil(0.95 * len(ordered)) - 1] if ordered else None
