"""Compares the last number in the output."""

import re
from collections import deque
from decimal import Decimal
from typing import ClassVar, Literal

from evalgate.core.case import Case
from evalgate.core.field_types import NotNegative
from evalgate.core.score import Score
from evalgate.core.values import as_text, clip
from evalgate.scorers.base import PlainScorer, ScoreContext, unreadable

_GROUPED = "|".join(
    (
        r"\d{1,3}(?:(?:[,'’\u202f\u2009\u00a0]|\{,\}|\\,)\d{3})++(?!\d)",
        r"\d{1,2}(?:,\d\d)+,\d{3}(?!\d)",  # As in India.
        r"\d{1,3}(?: 0\d\d)(?: \d{3})*+(?!\d)",  # After a plain space, only a leading 0 tells.
    )
)
# A hyphen that follows a word or a number joins them, as in "10-20", and is no sign.
_NUMBER = re.compile(
    r"(?P<sign>(?<![A-Za-z\d)%])[-−–+][$€£¥]?)?"
    r"(?:(?P<continental>\d{1,3}(?:\.\d{3})++,\d++)"
    rf"|(?P<digits>(?:{_GROUPED}|\d++)(?:\.\d++)?|(?<![A-Za-z\d.])\.\d++))"
    r"(?P<exponent>[eE][-+]?\d{1,4}\b)?"
)


def _value(found: re.Match[str]) -> Decimal:
    digits = found["digits"] or found["continental"].replace(".", "").replace(",", ".")
    number = Decimal(re.sub(r"[^\d.]", "", digits) + (found["exponent"] or ""))
    return number.copy_negate() if (found["sign"] or "+")[0] != "+" else number


class Number(PlainScorer):
    needs_expected: ClassVar[bool] = True

    type: Literal["number"]
    tolerance: NotNegative = 0.0

    def wanted(self, case: Case) -> list[Decimal]:
        expected, numbers = self.expected(case), []
        for text in map(as_text, expected if isinstance(expected, list) else [expected]):
            found = _NUMBER.fullmatch(text.strip().strip("$€£¥% "))
            if not found:
                raise ValueError(f"its expected {clip(text, 40)!r} is not a number. Write it as in -1,234.5.")
            numbers.append(_value(found))
        return numbers

    def check_case(self, case: Case) -> None:
        super().check_case(case)
        self.wanted(case)

    def check(self, context: ScoreContext) -> Score:
        last = deque(_NUMBER.finditer(context.text), maxlen=1)
        if not last or len(last[0][0]) > 1000:
            return unreadable("no number in the output")
        given, tolerance = _value(last[0]), Decimal(repr(float(self.tolerance)))
        if any(abs(given - wanted) <= tolerance for wanted in self.wanted(context.case)):
            return Score(1.0)
        return Score(0.0, f"the last number is {last[0][0]}")
