"""One scorer's score of one output, with what explains it."""

from dataclasses import dataclass
from typing import TypedDict

from evalgate.support.values import Json


class ScoreDetails(TypedDict, total=False):
    """As report.json has them."""

    not_asked: bool  # For a judge that a failed required check has spared.
    reason: str
    grades: dict[str, float]  # A judge's, by criterion, from 1 to `scale`.
    scale: int
    rubric: str
    warning: str
    predicted: str  # The label that was given, where it is wrong.
    expected_calls: list[dict[str, Json]]  # {name, arguments, state, differences}
    disagreement: bool
    votes: list[dict[str, Json]]  # Of a panel: {judge, grades, reason} or {judge, error}.
    spared: list[str]  # The judges that were not asked, since they could not change the result.


@dataclass(slots=True)
class Score:
    value: float  # From 0 to 1.
    reason: str | None = None
    details: ScoreDetails | None = None
    was_readable: bool = True  # False for a 0 that means that there was nothing to check.
