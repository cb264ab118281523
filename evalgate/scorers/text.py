"""Scorers that compare text."""

import re
import unicodedata
from abc import abstractmethod
from collections import Counter
from typing import ClassVar, Literal

from evalgate.core.errors import CaseError
from evalgate.core.field_types import Flag
from evalgate.core.score import Score
from evalgate.core.values import as_text
from evalgate.scorers.base import Pattern, PlainScorer, ScoreContext, search

# Edit distance takes time in proportion to the product of the two lengths.
LARGEST_EDIT_TABLE = 10**11

_PUNCTUATION = re.compile(r"[^\w\s]|_")


class TextScorer(PlainScorer):
    """Scores the best match among the expected texts. Accents are equal however they were typed."""

    needs_expected: ClassVar[bool] = True

    @abstractmethod
    def compare(self, output: str, expected: str) -> float: ...

    def check(self, context: ScoreContext) -> Score:
        expected = self.expected(context.case)
        output = unicodedata.normalize("NFC", context.text.strip())
        best = 0.0
        for option in expected if isinstance(expected, list) else (expected,):
            best = max(best, self.compare(output, unicodedata.normalize("NFC", as_text(option).strip())))
        return Score(best)


class ExactMatch(TextScorer):
    type: Literal["exact_match"]
    case_sensitive: Flag = False

    def compare(self, output: str, expected: str) -> float:
        return float(output == expected if self.case_sensitive else output.casefold() == expected.casefold())


class Includes(TextScorer):
    type: Literal["includes"]
    case_sensitive: Flag = False

    def compare(self, output: str, expected: str) -> float:
        return float(expected in output if self.case_sensitive else expected.casefold() in output.casefold())


class Similarity(TextScorer):
    type: Literal["similarity"]

    def compare(self, output: str, expected: str) -> float:
        from rapidfuzz.distance import Levenshtein

        if len(output) * len(expected) > LARGEST_EDIT_TABLE:
            raise CaseError("the texts are too long for an edit distance. Use token_f1")
        return Levenshtein.normalized_similarity(output, expected)


def _words(text: str) -> Counter[str]:
    return Counter(
        word for word in _PUNCTUATION.sub("", text.lower()).split() if word not in ("a", "an", "the")
    )


class TokenF1(TextScorer):
    type: Literal["token_f1"]

    def compare(self, output: str, expected: str) -> float:
        given, wanted = _words(output), _words(expected)
        if not given and not wanted:
            return float(output.lower() == expected.lower())
        return 2 * (given & wanted).total() / (given.total() + wanted.total())


class Regex(PlainScorer):
    type: Literal["regex"]
    pattern: Pattern

    def check(self, context: ScoreContext) -> Score:
        return Score(float(search(self.pattern, context.text) is not None))
