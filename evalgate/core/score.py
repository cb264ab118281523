"""One scorer's score of one output, with what explains it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TypedDict

from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json

SCORE, SUCCESS = "score", "success"  # The names of those that a test gives itself.
ROUNDING = 1e-4  # As of a cosine in single precision.


class ScoreDetails(TypedDict, total=False):
    """What explains a score, as report.json stores it."""

    not_asked: bool  # For a judge that a failed required check has spared.
    reason: str
    grades: dict[str, float]  # A judge's, by criterion, from 1 to `scale`.
    scale: int
    rubric: str
    warning: str
    predicted: str  # The label that was given, where it is wrong.
    expected_calls: list[dict[str, Json]]  # {name, arguments, state, differences}
    fields: list[dict[str, str]]  # Those that differ: {field, expected, given}. What is absent has no key.
    expected_ids: list[str]
    disagreement: bool
    votes: list[dict[str, Json]]  # Of a panel: {judge, grades, reason} or {judge, error}.
    spared: list[str]  # The judges that were not asked, since they could not change the result.


@dataclass(slots=True)
class Score:
    value: float  # From 0 to 1.
    reason: str | None = None
    details: ScoreDetails | None = None
    parts: Mapping[str, float] | None = None  # Scores of its own, such as one for each field.
    was_readable: bool = True  # False for a 0 that means that there was nothing to check.


def share_of(score: float, out_of: float, source: str, place: str) -> float:
    """Scales a score to 0–1. One above the scale is an error: capping it would hide a drop from 9 to 2."""
    if score > out_of * (1 + ROUNDING):
        scale = next(each for each in (5, 10, 100, score) if each >= score)
        raise EvalgateError(
            f"{source} gave {score:g}, and full marks are {out_of:g}. Give {place} its scale: "
            f"`out_of: {scale:g}`."
        )
    return min(1.0, max(0.0, score / out_of))
