"""Compares the number that an output gives as its answer."""

from fractions import Fraction
from typing import ClassVar, Literal

from evalgate.core.case import Case
from evalgate.core.score import Score
from evalgate.scorers.amounts import Amount, amount_answered, amount_in
from evalgate.scorers.base import PlainScorer, ScoreContext, unreadable
from evalgate.util.phrases import clip
from evalgate.util.sections import NotNegative
from evalgate.util.values import Cell, as_text


class Number(PlainScorer):
    needs_expected: ClassVar[bool] = True
    reads_prose: ClassVar[bool] = True
    revision: ClassVar[int] = 3

    type: Literal["number"]
    tolerance: NotNegative = 0.0

    def wanted(self, case: Case) -> list[Amount]:
        answers, numbers = self.right_answers(case), []
        for answer in answers[:-1] if len(answers) > 1 and isinstance(answers[-1], Cell) else answers:
            if (number := amount_in(as_text(answer))) is None:
                shown = clip(as_text(answer), 40)
                raise ValueError(f"its expected {shown!r} is not a number. Write it as in -1,234.5 or 3/4.")
            numbers.append(number)
        return numbers

    def check_case(self, case: Case) -> None:
        super().check_case(case)
        self.wanted(case)

    def check(self, context: ScoreContext) -> Score:
        wanted, tolerance = self.wanted(context.case), Fraction(repr(float(self.tolerance)))
        if not (answer := amount_answered(context.text, with_unit=any(each.unit for each in wanted))):
            return unreadable("no number in the output")
        text, given = answer
        if given is None:
            return unreadable(f"the answer is {clip(text, 80)}, which is no plain number")
        if any(given.is_near(each, tolerance) for each in wanted):
            return Score(1.0)
        return Score(0.0, f"the answer is {text}")
