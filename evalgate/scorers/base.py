"""What every scorer has in common: its options, and the rules for its value."""

import functools
import math
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

from evalgate.core import limits
from evalgate.core.case import Case, Label
from evalgate.core.errors import CaseError
from evalgate.core.field_types import Flag, NotNegative, Share, Text
from evalgate.core.score import Score
from evalgate.core.strict import Strict
from evalgate.core.trace import Trace
from evalgate.core.trial import ScorerInfo, tidy
from evalgate.core.values import Json, digest, is_blank
from evalgate.usercode.code import Code
from evalgate.usercode.context import TrialContext

if TYPE_CHECKING:
    import regex


@dataclass(slots=True)
class ScoreContext:
    """What is scored."""

    case: Case
    output: Json
    text: str  # The output as text.
    trace: Trace
    folder: Path  # The target's, as it left it.


def unreadable(reason: str) -> Score:
    """A 0 that means that there was nothing to check. `negate` leaves it at 0."""
    return Score(0.0, reason, was_readable=False)


@functools.lru_cache(maxsize=4096)
def compiled(pattern: str, multiline: bool = False) -> "regex.Pattern[str]":
    import regex

    try:
        if math.prod(int(n) + 1 for n in regex.findall(r"\)\{(\d+)", pattern)) > 100_000 or regex.search(
            r"\{\d{6}", pattern
        ):
            raise ValueError("repeats too often to be compiled. Use smaller counts, or + and *.")
        return regex.compile(pattern, regex.MULTILINE if multiline else 0)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"is not a valid regular expression: {error}.") from None


def search(pattern: str, text: str, *, multiline: bool = False) -> "regex.Match[str] | None":
    try:
        return compiled(pattern, multiline).search(text, timeout=limits.REGEX_SECONDS)
    except (TimeoutError, MemoryError):
        raise CaseError(
            f"the regex took longer than the limit of {limits.REGEX_SECONDS:g} s. Simplify it"
        ) from None


def _bar(value: Any) -> Any:
    return {"true": 1.0, "false": None}.get(str(value).lower(), value)


Pattern = Annotated[Text, Field(min_length=1), AfterValidator(lambda pattern: compiled(pattern).pattern)]
Bar = Annotated[
    Share | None,
    BeforeValidator(_bar),
    WithJsonSchema({"type": ["boolean", "number"], "minimum": 0, "maximum": 1}),
]


class Scorer(Strict):
    judged: ClassVar[bool] = False
    needs_expected: ClassVar[bool] = False
    inspects_folder: ClassVar[bool] = False
    revision: ClassVar[int] = 0  # Raise it whenever the same output may get another score.

    type: str
    name: Annotated[Text, Field(min_length=1)] | None = Field(None, description="Default: the type.")
    weight: NotNegative = 1.0
    value: Any = Field(None, description="In place of the case's expected.")
    extract: Pattern | None = Field(
        None, description="A multiline regex; group 1 of its first match is scored."
    )
    negate: Flag = False
    required: Bar = Field(
        None, description="Below this score the case fails whatever its mean; true means 1."
    )

    @property
    def title(self) -> str:
        return self.name or self.type

    def expected(self, case: Case) -> Json:
        return case.expected if self.value is None else self.value

    def check_case(self, case: Case) -> None:
        """Raises ValueError, before anything runs, if this case cannot be scored."""
        if self.needs_expected:
            expected = self.expected(case)
            if is_blank(expected) or (
                isinstance(expected, list) and (not expected or any(map(is_blank, expected)))
            ):
                raise ValueError(
                    "its `expected` is missing or blank. Give it one, or give the scorer a `value`."
                )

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
        extract = options.pop("extract", None)
        plain = digest(self.type, options, self.fingerprint_parts(root, corrections))
        fingerprint, before_extract = (digest(plain, extract), plain) if extract else (plain, None)
        return ScorerInfo(
            fingerprint, float(self.weight), self.required, self.judged, before_extract, self.revision
        )

    @abstractmethod
    async def measure(self, context: ScoreContext, trial: TrialContext) -> Score: ...

    async def score(self, context: ScoreContext, trial: TrialContext) -> Score:
        if self.extract:
            found = search(self.extract, context.text, multiline=True)
            part = found[min(1, found.re.groups)] if found else None
            if part is None:
                return unreadable("`extract` found no match")
            context = replace(context, output=part, text=part)
        score = await self.measure(context, trial)
        if math.isnan(score):
            return unreadable("the score was NaN")
        if math.isinf(score):
            raise CaseError("the score was infinite")
        value = min(1.0, max(0.0, score))
        return score.with_value(tidy(1 - value if self.negate and score.was_readable else value))


class PlainScorer(Scorer):
    """One that calls nothing."""

    @abstractmethod
    def check(self, context: ScoreContext) -> Score: ...

    async def measure(self, context: ScoreContext, trial: TrialContext) -> Score:
        return self.check(context)
