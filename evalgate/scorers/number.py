"""Compares the number that an output gives as its answer."""

from fractions import Fraction
from typing import ClassVar, Literal

from evalgate.core.case import Case
from evalgate.core.score import Score
from evalgate.scorers.base import PlainScorer, ScoreContext, unreadable
from evalgate.scorers.numerals import answer_in, expected_number
from evalgate.util.phrases import clip
from evalgate.util.sections import NotNegative
from evalgate.util.values import Cell, as_text


class Number(PlainScorer):
    needs_expected: ClassVar[bool] = True
    reads_prose: ClassVar[bool] = True
    revision: ClassVar[int] = 2

    type: Literal["number"]
    tolerance: NotNegative = 0.0

    def wanted(self, case: Case) -> list[Fraction]:
        answers, numbers = self.right_answers(case), []
        for answer in answers[:-1] if len(answers) > 1 and isinstance(answers[-1], Cell) else answers:
            if (number := expected_number(as_text(answer))) is None:
                shown = clip(as_text(answer), 40)
                raise ValueError(f"its expected {shown!r} is not a number. Write it as in -1,234.5 or 3/4.")
            numbers.append(number)
        return numbers

    def check_case(self, case: Case) -> None:
        super().check_case(case)
        self.wanted(case)

    def check(self, context: ScoreContext) -> Score:
        given = answer_in(context.text)
        if given is None:
            return unreadable("no number in the output")
        if given.value is None:
            return unreadable(f"the answer is {clip(given.text, 80)}, which is no plain number")
        tolerance = Fraction(repr(float(self.tolerance)))
        if any(abs(given.value - wanted) <= tolerance for wanted in self.wanted(context.case)):
            return Score(1.0)
        return Score(0.0, f"the answer is {given.text}")
