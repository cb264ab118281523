"""What each run passes on to the next: the baselines before it, and each case's last live trials."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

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


@dataclass(frozen=True)
class History:
    runs: list[PastRun]  # Oldest first.
    reference: PastRun  # Drift is measured from it. It may have dropped out of `runs`.
    since: Annotated[int, Field(ge=0)] = 0  # The number of runs after it.
    drift: float = 0.0  # The sum of their drops, so that no edit to the suite can add to it or undo it.
    trials: dict[str, list[Share]] = field(default_factory=dict, repr=False)  # By id, oldest first.
    broken: dict[str, Share] = field(default_factory=dict)  # By id, the score before a confirmed break.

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
    """Where a run stands against the reference."""

    drop: float
    own: float  # The part of it since the baseline.
    is_clear_gain: bool
