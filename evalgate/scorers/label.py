"""The scorer of a classifier."""

from typing import ClassVar, Literal, Self

from pydantic import model_validator

from evalgate.core.case import Case
from evalgate.core.score import Score
from evalgate.scorers.base import PlainScorer, ScoreContext
from evalgate.util.normal_text import label_key
from evalgate.util.phrases import clip
from evalgate.util.sections import key_error
from evalgate.util.values import as_text

LONGEST_LABEL = 200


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
