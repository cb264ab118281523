"""What every scorer has in common: its options, and the rules for its value."""

import math
from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

from pydantic import BeforeValidator, Field, WithJsonSchema, model_validator

from evalgate.core.case import Case, Label, may_be_answer
from evalgate.core.score import Score, share_of
from evalgate.core.trace import Trace
from evalgate.core.trial import ScorerInfo, tidy
from evalgate.process.code import Code
from evalgate.process.context import TrialContext
from evalgate.util.errors import CaseError
from evalgate.util.normal_text import normal_text
from evalgate.util.patterns import Pattern, search_alike
from evalgate.util.phrases import clip, listed
from evalgate.util.sections import Flag, NotNegative, Positive, Share, Strict, Text, key_error
from evalgate.util.values import Cell, Json, as_items, as_text, digest, is_list_of_texts

EXTRACT_REVISION = 1  # As `Scorer.revision`, for `extract` and `extract_last`.


@dataclass(slots=True)
class ScoreContext:
    """One output to score, with its case and trace."""

    case: Case
    output: Json
    text: str  # The output as text.
    trace: Trace
    folder: Path  # The target's, as it left it.
    reported: Mapping[str, Score] | None = None  # The scores that another runner gave.


def unreadable(reason: str) -> Score:
    """A score of 0 for an output that has nothing to check. `negate` leaves it at 0."""
    return Score(0.0, reason, was_readable=False)


def retrieved(context: ScoreContext) -> list[Json]:
    if context.trace.context is None:
        raise CaseError(
            "the target gave no context. Return it as `context`, or name its path in `target.fields`"
        )
    return context.trace.context


def missing_expected(case: Case) -> ValueError:
    likely = [key for key in case.metadata if may_be_answer(key)]
    hint = f" If it is in {listed(likely)}, say so: `columns: {{expected: COLUMN}}`." if likely else ""
    return ValueError(f"its `expected` is missing or blank. Give it one, or give the scorer a `value`.{hint}")


def _bar(value: Any) -> Any:
    return {"true": 1.0, "false": None}.get(str(value).lower(), value)


def _is_no_switch(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a regex, in place of `extract`.")
    return value


Bar = Annotated[
    Share | None,
    BeforeValidator(_bar),
    WithJsonSchema({"type": ["boolean", "number"], "minimum": 0, "maximum": 1}),
]


class Scorer(Strict):
    judged: ClassVar[bool] = False
    needs_expected: ClassVar[bool] = False
    reads_prose: ClassVar[bool] = False  # In a mapping it would find words that are no part of the answer.
    inspects_folder: ClassVar[bool] = False
    classifies: ClassVar[bool] = False
    revision: ClassVar[int] = 0  # Raise it whenever the same output may get another score.

    type: str
    name: Annotated[Text, Field(min_length=1)] | None = Field(None, description="Default: the type.")
    weight: NotNegative = 1.0
    value: Any = Field(None, description="In place of the case's expected.")
    extract: Pattern | None = Field(
        None, description="A multiline regex; group 1 of its first match is scored."
    )
    extract_last: Annotated[Pattern, BeforeValidator(_is_no_switch)] | None = Field(
        None, description="As `extract`, for its last match."
    )
    out_of: Positive = Field(1.0, description="The score that stands for full marks.")
    negate: Flag = False
    required: Bar = Field(
        None, description="Below this score the case fails whatever its mean; true means 1."
    )

    @model_validator(mode="after")
    def _has_one_extract(self) -> Self:
        if self.extract and self.extract_last:
            raise key_error("extract_last", "takes the place of `extract`. Keep one of them.")
        return self

    @property
    def title(self) -> str:
        return self.name or self.type

    def expected(self, case: Case) -> Json:
        return case.expected if self.value is None else self.value

    def right_answers(self, case: Case) -> list[Json]:
        expected = self.expected(case)
        if isinstance(expected, Cell) and is_list_of_texts(options := expected.as_json()):
            return [*options, expected]
        return as_items(expected)

    def columns_read(self, case: Case) -> Collection[str]:
        """The keys of the case's metadata that this scorer reads."""
        return ()

    def answer_columns(self, case: Case) -> Collection[str]:
        """The metadata keys, among those it reads, that say which output is right."""
        return self.columns_read(case)

    def applies_to(self, case: Case) -> bool:
        return True

    def needs_context(self, case: Case) -> bool:
        """Whether the target must report what it retrieved."""
        return False

    def check_case(self, case: Case) -> None:
        """Raises ValueError, before anything runs, if this case cannot be scored."""
        if not self.needs_expected:
            return
        for answer in self.right_answers(case) or [None]:
            if not normal_text(as_text(answer)).strip():
                raise missing_expected(case)

    def check_cases(self, cases: Sequence[Case]) -> None:
        """Raises ValueError for an option that fits none of the cases."""

    def may_give(self, part: str, cases: Sequence[Case]) -> bool:
        """Whether its scores may have this part, so that a rule can name it."""
        return False

    @property
    def codes(self) -> list[Code]:
        """The user's code that it runs."""
        return []

    def fingerprint_parts(self, root: Path, corrections: Sequence[Label]) -> Json:
        """What decides its scores besides its options, such as the code that it runs."""
        return None

    def info(self, root: Path, corrections: Sequence[Label]) -> ScorerInfo:
        # Defaults are left out, so that an option added in a later version changes no fingerprint.
        options = self.model_dump(
            exclude={"name", "weight", "required", "judge", "judges"}, exclude_defaults=True, warnings=False
        )
        extract = ["last", options.pop("extract_last")] if self.extract_last else options.pop("extract", None)
        plain = digest(self.type, options, self.fingerprint_parts(root, corrections))
        fingerprint, before_extract = (digest(plain, extract), plain) if extract else (plain, None)
        revision = self.revision + (EXTRACT_REVISION if extract else 0)
        weight = float(self.weight)
        return ScorerInfo(
            fingerprint, weight, self.required, self.judged, before_extract, revision, self.classifies
        )

    def expectation(self, case: Case) -> str | None:
        """The text that follows "expected" in the default reason of a score below 1."""
        if not self.needs_expected:
            return None
        return " or ".join(f"'{clip(as_text(each), 200)}'" for each in self.right_answers(case)[:5])

    @abstractmethod
    async def measure(self, context: ScoreContext, trial: TrialContext) -> Score: ...

    async def score(self, context: ScoreContext, trial: TrialContext) -> Score:
        if pattern := self.extract or self.extract_last:
            found = search_alike(pattern, context.text, multiline=True, last=not self.extract)
            part = found[min(1, found.re.groups)] if found else None
            if part is None:
                return unreadable("`extract` found no match")
            context = replace(context, output=part, text=part)
        score = await self.measure(context, trial)
        if score.value == 1 == self.out_of and not (self.negate or score.parts):
            return score
        if math.isnan(score.value):
            return unreadable("the score was NaN")
        if math.isinf(score.value):
            raise CaseError("the score was infinite")
        value = self._share(score.value)
        value, reason = tidy(1 - value if self.negate and score.was_readable else value), score.reason
        if value < 1 and reason is None and (wanted := self.expectation(context.case)):
            reason = f"expected {'not ' * self.negate}{wanted}"
        parts = {} if self.negate else score.parts or {}
        return Score(value, reason, score.details, {name: self._share(each) for name, each in parts.items()})

    def _share(self, score: float) -> float:
        return tidy(share_of(score, self.out_of, f"The scorer '{self.title}'", "the scorer"))


class PlainScorer(Scorer):
    """A scorer that calls no model and no user code."""

    @abstractmethod
    def check(self, context: ScoreContext) -> Score: ...

    async def measure(self, context: ScoreContext, trial: TrialContext) -> Score:
        return self.check(context)
