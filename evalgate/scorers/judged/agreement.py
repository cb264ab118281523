"""How well a judge agrees with people."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evalgate.core.case import Label
from evalgate.core.trial import at_least, mean
from evalgate.util.values import Json, as_text

WORST = 10


@dataclass(frozen=True)
class JudgedLabel:
    label: Label
    score: float
    reason: str = ""
    is_flip: bool = False  # For a pair: the judge's verdict changed with the order.

    @property
    def distance(self) -> float:
        return abs(self.label.score - self.score)


@dataclass(frozen=True)
class Agreement:
    judgements: Sequence[JudgedLabel]
    unjudged: int = 0
    threshold: float = 0.7  # From which a score passes.

    @property
    def confusion(self) -> Counter[tuple[float, float]]:
        """The confusion matrix: how often each pair of (people's score, judge's score) occurs."""
        return Counter((round(each.label.score, 2), round(each.score, 2)) for each in self.judgements)

    @property
    def scores(self) -> list[float]:
        return sorted({score for pair in self.confusion for score in pair})

    @property
    def share(self) -> float:
        agreed = sum(times for (person, judge), times in self.confusion.items() if person == judge)
        return agreed / len(self.judgements)

    @property
    def kappa(self) -> float | None:
        """Cohen's kappa. None if both sides always give one and the same score, which proves nothing."""
        people = Counter(score for score, _ in self.confusion.elements())
        judge = Counter(score for _, score in self.confusion.elements())
        chance = sum(people[score] * judge[score] for score in people) / len(self.judgements) ** 2
        return None if chance == 1 else (self.share - chance) / (1 - chance)

    @property
    def worst(self) -> list[JudgedLabel]:
        differing = [each for each in self.judgements if round(each.distance, 2)]
        return sorted(differing, key=lambda each: -each.distance)[:WORST]

    def _agreed_among(self, *, passed: bool) -> float | None:
        theirs = [each for each in self.judgements if at_least(each.label.score, self.threshold) == passed]
        agreed = [float(at_least(each.score, self.threshold) == passed) for each in theirs]
        return mean(agreed) if agreed else None

    @property
    def further_figures(self) -> dict[str, float | None]:
        """How often the judge agreed on the outputs that people passed, and on those that they failed."""
        sensitivity, specificity = self._agreed_among(passed=True), self._agreed_among(passed=False)
        return {"sensitivity": sensitivity, "specificity": specificity}

    def as_json(self) -> dict[str, Json]:
        return {
            "compared": len(self.judgements),
            "unjudged": self.unjudged,
            "agreement": self.share,
            "kappa": self.kappa,
            **self.further_figures,
            "confusion": [
                {"people": people, "judge": judge, "count": times}
                for (people, judge), times in sorted(self.confusion.items())
            ],
            "disagreements": [
                {
                    "where": each.label.case.origin,
                    "input": each.label.case.input,
                    "output": as_text(each.label.output),
                    "people": each.label.score,
                    "judge": each.score,
                    "reason": each.reason,
                }
                for each in self.worst
            ],
        }


class PairAgreement(Agreement):
    """Agreement on pairs. A score is 0 where the first output won, 1 where the second did, 0.5 for a tie."""

    @property
    def further_figures(self) -> dict[str, float | None]:
        stable = [each for each in self.judgements if not each.is_flip]
        right = sum(not each.distance for each in stable)
        return {"right": right, "wrong": len(stable) - right, "flips": len(self.judgements) - len(stable)}
