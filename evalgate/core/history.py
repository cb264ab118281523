"""What each run passes on to the next: the baselines before it, and each case's last live trials."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import Field

from evalgate.core.result import CaseResult
from evalgate.util.sections import Share

MAX_RUNS, MAX_TRIALS = 200, 8


def rose_and_dropped(scores: Sequence[float]) -> bool:
    """Whether the scores moved both ways. A single step may be a real change."""
    return len({now > was for was, now in itertools.pairwise(scores) if now != was}) > 1


def changed_twice(scores: Sequence[float]) -> bool:
    return sum(now != was for was, now in itertools.pairwise(scores)) > 1


@dataclass(frozen=True)
class PastRun:
    commit: str | None
    mean_score: Share
    date: str | None = None
    pass_rate: Share | None = None
    models: list[str] = field(default_factory=list)  # Those that answered the target.
    fall: float = 0.0  # From the run before it, on paired cases.
    trials: Annotated[int, Field(ge=1)] = 1  # The most that a case had.

    @property
    def title(self) -> str:
        parts = [(self.commit or "")[:7], (self.date or "")[:10]]
        return ", ".join(filter(None, parts)) or "an earlier commit"


class Reference(NamedTuple):
    """The score that a case's drift is measured from."""

    stable: Share | None  # None once the case has turned out to be noisy.
    mean: Share  # Of its first live runs.
    runs: Annotated[int, Field(ge=1)] = 1

    @property
    def score(self) -> float:
        return self.mean if self.stable is None else self.stable


@dataclass(frozen=True)
class History:
    runs: list[PastRun]  # Oldest first.
    reference: PastRun  # The first run, or the last to move the references. It may have left `runs`.
    since: Annotated[int, Field(ge=0)] = 0  # The number of runs after it.
    drift: Annotated[float, Field(ge=-1, le=MAX_RUNS)] = 0.0  # As of the last run.
    trials: dict[str, list[Share]] = field(default_factory=dict, repr=False)  # By id, oldest first.
    broken: dict[str, Share] = field(default_factory=dict)  # By id, the score before a confirmed break.
    references: dict[str, Reference] = field(default_factory=dict, repr=False)  # By id.
    deleted: dict[str, Share] = field(default_factory=dict)  # By id, the drops of cases that went while down.
    unexplained: Share = 0.0  # Drift from format 1 that belongs to no case.
    failed_at: Share = 0.0  # The drift at which main was last red, until it is within the limit again.

    @property
    def since_reference(self) -> list[PastRun]:
        return self.runs[-self.since :] if self.since else []

    def is_stable(self, case_id: str) -> bool:
        """Whether none of the case's remembered trials differ."""
        return len({*self.trials.get(case_id, ())}) < 2

    def is_flaky(self, result: CaseResult) -> bool:
        """Whether the case's score varies, in its history or between its trials in this run."""
        scores = {grade.score for grade in result.grades if grade}
        return rose_and_dropped(self.trials.get(result.id, ())) or len(scores) > 1


def as_remembered(score: float) -> float:
    return round(score, 3)


@dataclass(frozen=True)
class Drift:
    """Where a run stands against its cases' references."""

    drop: float
    lowest: float  # If the skipped and unjudged trials had all passed.
    standard_error: float
    own: float  # The drop since the baseline.
    drops: Mapping[str, float] = field(repr=False)  # By id, of the cases that count. A gain is negative.
    references: Mapping[str, Reference] = field(repr=False)  # The baseline's, for the cases as they are now.
    deleted: Mapping[str, float] = field(repr=False)
    cases: int  # That the mean is over.
    failed_at: float = 0.0  # What the next run is to remember.
