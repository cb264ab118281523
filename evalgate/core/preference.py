"""What a judge made of two outputs of one case, having seen them in both orders."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evalgate.util.phrases import count
from evalgate.util.values import Json

# For this run's output. A flip is a tie on which the two orders disagreed.
PairwiseResult: TypeAlias = Literal["win", "loss", "tie", "flip", "unjudged"]


@dataclass(frozen=True, slots=True)
class Preference:
    result: PairwiseResult
    reason: str = ""
    of: str = ""  # A digest of what was asked, so that it is applied to no other baseline.
    reversed_reason: str = ""  # With this run's output shown first.
    flip: str = ""  # Of a flip, the place that won in each order, as in "first first".


@dataclass(frozen=True)
class PairwiseTally:
    preferences: dict[str, Preference] = field(repr=False)  # By id, for each shared case.
    identical: int
    length_before: float  # The mean, in characters.
    length_after: float

    def ids(self, result: PairwiseResult) -> list[str]:
        return [case_id for case_id, each in self.preferences.items() if each.result == result]

    @property
    def wins(self) -> int:
        return len(self.ids("win"))

    @property
    def losses(self) -> int:
        return len(self.ids("loss"))

    @property
    def flips(self) -> int:
        return len(self.ids("flip"))

    @property
    def ties(self) -> int:
        return len(self.ids("tie")) + self.flips

    @property
    def judged(self) -> int:
        return self.wins + self.losses + self.ties - self.identical

    @property
    def about_unjudged(self) -> str:
        ids = self.ids("unjudged")
        first = self.preferences[ids[0]].reason if ids else ""
        return f"{count(len(ids), 'case')} got no pairwise verdict. {first}" if ids else ""

    def as_json(self) -> dict[str, Json]:
        return {"wins": self.wins, "losses": self.losses, "ties": self.ties, "flips": self.flips}
