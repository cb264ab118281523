"""One scorer's score of one output, with what explains it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Literal, Self

from evalgate.support.values import Json


@dataclass(frozen=True, slots=True)
class Seat:
    """One judge's vote on a panel, or why it gave none."""

    judge: str
    grades: dict[str, float] | None = None
    reason: str | None = None
    error: str | None = None


@dataclass(frozen=True, slots=True)
class Judgement:
    grades: dict[str, float]  # By criterion, from 1 to `scale`.
    scale: int
    rubric: str | None = None
    seats: tuple[Seat, ...] = ()  # Only for a panel.
    spared: tuple[str, ...] = ()  # The judges that were not asked, since they could not change the result.

    @property
    def is_disputed(self) -> bool:
        return len({tuple(seat.grades.values()) for seat in self.seats if seat.grades}) > 1


@dataclass(frozen=True, slots=True)
class ExpectedCall:
    name: str
    arguments: Json  # None where any will do.
    state: Literal["made", "missing", "differs", "out of order"]
    differences: str = ""


class Score(float):
    """It is the number itself, from 0 to 1, so that it can be summed and compared."""

    reason: str | None = None
    judgement: Judgement | None = None
    warning: str | None = None
    was_asked: bool = True  # False for a judge that a failed required check has spared.
    was_readable: bool = True  # False for a 0 that means that there was nothing to check.
    predicted: str | None = None  # The label that was given, where it is wrong.
    expected_calls: tuple[ExpectedCall, ...] = ()

    def __new__(
        cls,
        value: float,
        reason: str | None = None,
        *,
        judgement: Judgement | None = None,
        warning: str | None = None,
        was_asked: bool = True,
        was_readable: bool = True,
        predicted: str | None = None,
        expected_calls: tuple[ExpectedCall, ...] = (),
    ) -> Self:
        score = super().__new__(cls, value)
        if (
            reason is not None
            or judgement
            or warning
            or predicted
            or expected_calls
            or not (was_asked and was_readable)
        ):
            score.reason, score.judgement, score.warning = reason, judgement, warning
            score.was_asked, score.was_readable = was_asked, was_readable
            score.predicted, score.expected_calls = predicted, expected_calls
        return score

    def with_value(self, value: float) -> "Score":
        return self if value == self else Score(value, **vars(self))

    def details(self) -> dict[str, Json]:
        """As report.json has them."""
        if self.reason is None and not (self.warning or self.predicted or self.expected_calls):
            return {}
        details: dict[str, Json] = {"not_asked": None if self.was_asked else True, "reason": self.reason}
        judgement = self.judgement
        if judgement:
            details |= {"grades": judgement.grades, "scale": judgement.scale, "rubric": judgement.rubric}
        details |= {"warning": self.warning, "predicted": self.predicted}
        details["expected_calls"] = [*map(asdict, self.expected_calls)] or None
        if judgement and judgement.seats:
            votes = [_known(asdict(seat)) for seat in judgement.seats]
            details |= {
                "disagreement": judgement.is_disputed,
                "votes": votes,
                "spared": [*judgement.spared] or None,
            }
        return _known(details)

    @classmethod
    def from_details(cls, value: float, details: dict[str, Json]) -> Self:
        judgement = None
        if "grades" in details:
            seats = tuple(
                Seat(vote["judge"], vote.get("grades"), vote.get("reason"), vote.get("error"))
                for vote in details.get("votes", ())
            )
            judgement = Judgement(
                details["grades"],
                details["scale"],
                details.get("rubric"),
                seats,
                tuple(details.get("spared", ())),
            )
        return cls(
            value,
            details.get("reason"),
            judgement=judgement,
            warning=details.get("warning"),
            was_asked=not details.get("not_asked"),
            predicted=details.get("predicted"),
            expected_calls=tuple(
                ExpectedCall(each["name"], each["arguments"], each["state"], each["differences"])
                for each in details.get("expected_calls", ())
            ),
        )


FULL_MARKS = Score(1.0)  # The commonest score, which needs no explaining.


def plain_numbers(scores: Mapping[str, float]) -> dict[str, float]:
    """For JSON, which is ten times slower to write for a subclass of float."""
    return dict(zip(scores, map(float, scores.values()), strict=True))


def _known(mapping: dict[str, Json]) -> dict[str, Json]:
    return {key: value for key, value in mapping.items() if value is not None}
