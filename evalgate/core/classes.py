"""Precision, recall and F1 of the labels that a suite expects."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from evalgate.core.trial import tidy

# What one trial said: the key of a label, or None where it was skipped or unjudged.
Prediction: TypeAlias = str | None
NO_ANSWER = ""  # What an error predicts.


@dataclass(frozen=True, slots=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    support: int

    @classmethod
    def of(cls, hits: float, misses: float, false_alarms: float, support: int) -> "ClassScores":
        def share(part: float, rest: float) -> float:
            return tidy(part / (part + rest)) if tidy(part) else 0.0

        precision, recall = share(hits, false_alarms), share(hits, misses)
        return cls(precision, recall, share(2 * hits, misses + false_alarms), support)


@dataclass
class ConfusionMatrix:
    """Counts of expected and predicted labels. Each case weighs 1, which is shared among its trials."""

    expected: Counter[str] = field(default_factory=Counter)  # Cases.
    hits: dict[str, float] = field(default_factory=dict)
    predicted: dict[str, float] = field(default_factory=dict)
    missing: dict[str, float] = field(default_factory=dict)  # By what was expected.

    @classmethod
    def of(cls, cases: Iterable[tuple[str, Sequence[Prediction]]]) -> "ConfusionMatrix":
        return cls().with_cases(cases)

    def with_cases(self, cases: Iterable[tuple[str, Sequence[Prediction]]]) -> "ConfusionMatrix":
        grown = ConfusionMatrix(
            self.expected.copy(), dict(self.hits), dict(self.predicted), dict(self.missing)
        )
        for expected, predictions in cases:
            grown.expected[expected] += 1
            weight = 1 / len(predictions)
            for prediction in predictions:
                if prediction is None:
                    grown.missing[expected] = grown.missing.get(expected, 0.0) + weight
                    continue
                grown.predicted[prediction] = grown.predicted.get(prediction, 0.0) + weight
                if prediction == expected:
                    grown.hits[expected] = grown.hits.get(expected, 0.0) + weight
        return grown

    def _counts(self, label: str) -> tuple[float, float, float]:
        hits = self.hits.get(label, 0.0)
        misses = self.expected[label] - self.missing.get(label, 0.0) - hits
        return hits, misses, self.predicted.get(label, 0.0) - hits

    def scores(self, label: str) -> ClassScores:
        return ClassScores.of(*self._counts(label), self.expected[label])

    def at_best(self, label: str) -> ClassScores:
        """The class's scores if every missing trial had been right."""
        hits, misses, false_alarms = self._counts(label)
        return ClassScores.of(hits + self.missing.get(label, 0.0), misses, false_alarms, self.expected[label])

    def at_worst(self, label: str) -> ClassScores:
        """The class's scores if its own missing trials were wrong, and all others were taken for it."""
        hits, misses, false_alarms = self._counts(label)
        own = self.missing.get(label, 0.0)
        others = sum(self.missing.values()) - own
        return ClassScores.of(hits, misses + own, false_alarms + others, self.expected[label])


@dataclass(frozen=True)
class Confusion:
    """How many cases of one class were given one wrong label, and which ones are now."""

    expected: str
    given: str
    before: float | None
    after: float
    cases: list[str]
