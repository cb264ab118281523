"""Scorers that compare text, a classifier's label included."""

import contextlib
import functools
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable
from typing import ClassVar, Literal, Self

import regex
from pydantic import Field, model_validator

from evalgate.core.case import Case
from evalgate.core.score import Score
from evalgate.scorers.base import PlainScorer, ScoreContext
from evalgate.util.errors import CaseError
from evalgate.util.files.json_scanner import Scanner, unique_keys
from evalgate.util.normal_text import case_blind, label_key, normal_text
from evalgate.util.patterns import Pattern, compiled, search_alike
from evalgate.util.phrases import clip
from evalgate.util.sections import Flag, key_error
from evalgate.util.values import Json, as_text, looks_like_json, same_json

# Edit distance takes time in proportion to the product of the two lengths.
LARGEST_EDIT_TABLE = 10**11
LONGEST_LABEL = 200

_SCANNER = Scanner(unique_keys)
_PUNCTUATION = r"[^\p{L}\p{M}\p{N}\s\u200c\u200d]"
# Chinese and Japanese have no spaces, and a character is about a word.
_WORD = r"[\p{Han}\p{Hiragana}\p{Katakana}]|[^\s\p{Han}\p{Hiragana}\p{Katakana}]+"

# Of a script in which a word ends at a space. Korean joins its particles to the word.
_LETTER = (
    r"(?:(?![\p{Han}\p{Hiragana}\p{Katakana}ー\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}])"
    r"[\p{L}\p{M}])"
)


class TextScorer(PlainScorer):
    """Scores the best match among the right answers."""

    needs_expected: ClassVar[bool] = True
    reads_prose: ClassVar[bool] = True
    revision: ClassVar[int] = 1

    @abstractmethod
    def compare(self, output: str, expected: str) -> float: ...

    def match(self, output: str, expected: str) -> float:
        # A check for one sign, such as a curly quote, is about that very character.
        if len(expected) == 1 and not (expected.isascii() or expected.isalnum()):
            return self.compare(output.strip(), expected)
        return self.compare(normal_text(output).strip(), normal_text(expected).strip())

    def check(self, context: ScoreContext) -> Score:
        best = 0.0
        for answer in map(as_text, self.right_answers(context.case)):
            if answer == context.text or (best := max(best, self.match(context.text, answer))) == 1:
                return Score(1.0)
        return Score(best)


def _with_texts(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return unique_keys([(change(key), _with_texts(item, change)) for key, item in value.items()])
    if isinstance(value, list):
        return [_with_texts(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


class ExactMatch(TextScorer):
    reads_prose: ClassVar[bool] = False
    revision: ClassVar[int] = 2

    type: Literal["exact_match"]
    case_sensitive: Flag = False

    def _cased(self, text: str) -> str:
        return text if self.case_sensitive else case_blind(text)

    def compare(self, output: str, expected: str) -> float:
        return float(self._cased(output) == self._cased(expected))

    def check(self, context: ScoreContext) -> Score:
        expected = self.expected(context.case)
        is_the_list = isinstance(expected, list) and self.match(context.text, as_text(expected))
        return Score(1.0) if is_the_list else super().check(context)

    def match(self, output: str, expected: str) -> float:
        if looks_like_json(expected):
            with contextlib.suppress(ValueError, RecursionError):
                values = (_SCANNER.decode(text) for text in (output, expected))
                normal = (_with_texts(each, lambda text: self._cased(normal_text(text))) for each in values)
                if same_json(*normal):
                    return 1.0
        return super().match(output, expected)


@functools.lru_cache(maxsize=256)
def _boundaries(expected: str) -> tuple[regex.Pattern[str], regex.Pattern[str]]:
    """The patterns that must match at the start and at the end of an occurrence of `expected`."""
    start = end = ""
    if expected[0].isdigit():
        start = r"(?<!\d[.,]?)"
    elif compiled(_LETTER).match(expected):
        start = rf"(?<!{_LETTER})"
    if expected[-1].isdigit():
        end = r"(?![.,]?\d)"
    elif compiled(rf"(?<!{_LETTER}){_LETTER}{{1,3}}\Z").search(expected[-4:]):
        end = rf"(?!{_LETTER}|'t\b)"
    return compiled(start), compiled(end)


def _holds_words(output: str, expected: str) -> bool:
    """Whether `expected` occurs as whole words. A last word of 4+ letters may go on, as in "refunds"."""
    start, end = _boundaries(expected)
    at = output.find(expected)
    while at >= 0 and not (start.match(output, at) and end.match(output, at + len(expected))):
        at = output.find(expected, at + 1)
    return at >= 0


class Includes(TextScorer):
    revision: ClassVar[int] = 2

    type: Literal["includes"]
    case_sensitive: Flag = False
    anywhere: Flag = Field(False, description="Also within a word or a number.")

    def expectation(self, case: Case) -> str:
        return f"to include {super().expectation(case)}"

    def compare(self, output: str, expected: str) -> float:
        if not self.case_sensitive:
            output, expected = case_blind(output), case_blind(expected)
        is_plain = self.anywhere or self.negate or not expected
        return float(expected in output and (is_plain or _holds_words(output, expected)))


class Similarity(TextScorer):
    type: Literal["similarity"]

    def compare(self, output: str, expected: str) -> float:
        from rapidfuzz.distance import Levenshtein

        if len(output) * len(expected) > LARGEST_EDIT_TABLE:
            raise CaseError("the texts are too long for an edit distance. Use token_f1")
        return Levenshtein.normalized_similarity(output, expected)


def _words(text: str) -> Counter[str]:
    words = compiled(_WORD).findall(compiled(_PUNCTUATION).sub("", text.lower()))
    return Counter(word for word in words if word not in ("a", "an", "the"))


class TokenF1(TextScorer):
    type: Literal["token_f1"]

    def compare(self, output: str, expected: str) -> float:
        given, wanted = _words(output), _words(expected)
        if not given and not wanted:
            return float(output.lower() == expected.lower())
        return 2 * (given & wanted).total() / (given.total() + wanted.total())


class Regex(PlainScorer):
    reads_prose: ClassVar[bool] = True
    revision: ClassVar[int] = 1

    type: Literal["regex"]
    pattern: Pattern

    def expectation(self, case: Case) -> str:
        return f"to match {self.pattern}"

    def check(self, context: ScoreContext) -> Score:
        return Score(float(bool(search_alike(self.pattern, context.text))))


class ClassLabel(PlainScorer):
    needs_expected: ClassVar[bool] = True
    reads_prose: ClassVar[bool] = True
    classifies: ClassVar[bool] = True

    type: Literal["label"]

    @model_validator(mode="after")
    def _takes_its_classes_from_the_cases(self) -> Self:
        for key in ("value", "negate"):
            if getattr(self, key) not in (None, False):
                raise key_error(
                    key, "does not go with `label`, whose class is the case's `expected`. Remove it."
                )
        return self

    def check_case(self, case: Case) -> None:
        super().check_case(case)
        if isinstance(case.expected, list | dict) or len(as_text(case.expected)) > LONGEST_LABEL:
            raise ValueError(
                "its `expected` should be one short label. For several labels or fields, use `type: json`."
            )

    def check(self, context: ScoreContext) -> Score:
        if label_key(context.text) == label_key(as_text(context.case.expected)):
            return Score(1.0)
        return Score(0.0, details={"predicted": clip(context.text.strip(), LONGEST_LABEL + 1)})
