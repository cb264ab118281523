"""The user's own scorers: a function or a command."""

import json
import math
from abc import abstractmethod
from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from evalgate.core.case import Case, Label, may_be_answer
from evalgate.core.score import Score
from evalgate.core.trace import FIELDS as TRACED
from evalgate.core.trial import mean
from evalgate.process.code import Code, GivenFunction, Invocation, NamedFunction, Program
from evalgate.process.context import TrialContext
from evalgate.process.failures import Failed, script_is_broken, script_is_missing
from evalgate.process.launcher import case_variables
from evalgate.providers.dialects.dialogue import opening_messages
from evalgate.scorers.base import ScoreContext, Scorer, unreadable
from evalgate.util import limits
from evalgate.util.errors import CaseError
from evalgate.util.files.digests import data_digest
from evalgate.util.phrases import clip
from evalgate.util.redaction import redact
from evalgate.util.sections import Command, ExportName, FunctionName, Texts
from evalgate.util.values import Json, as_text, to_json, without_nulls

LONGEST_REASON = 2000


def _as_score(returned: Json) -> Score:
    given = returned if isinstance(returned, dict) else {"score": returned}
    value, parts, reason = given.get("score"), given.get("scores"), given.get("reason")
    parts = without_nulls(parts) if isinstance(parts, dict) else {}
    for name in (name for name, each in parts.items() if not isinstance(each, int | float)):
        raise CaseError(f"its score '{clip(name, 40)}' is {clip(json.dumps(parts[name]), 40)}, not a number")
    parts = {name: 0.0 if math.isnan(each) else each for name, each in parts.items()}
    if len(parts) > limits.FIELDS:
        raise CaseError(f"it returned more than the limit of {limits.FIELDS} scores")
    value = mean([*parts.values()]) if value is None and parts else value
    if not isinstance(value, int | float):
        shown = clip(json.dumps(returned), 80)
        raise CaseError(f"it returned {shown}, not a number, a boolean, {{score, reason}} or {{scores}}")
    return Score(value, clip(as_text(reason), LONGEST_REASON) if reason else None, parts=parts)


class OwnScorer(Scorer):
    inspects_folder: ClassVar[bool] = True

    @property
    @abstractmethod
    def code(self) -> Code: ...

    def fingerprint_parts(self, root: Path, corrections: Sequence[Label]) -> Json:
        return self.code.digest(root)

    @property
    def codes(self) -> list[Code]:
        return [self.code]

    def may_give(self, part: str, cases: Sequence[Case]) -> bool:
        return not isinstance(self.code, Program)

    def columns_read(self, case: Case) -> Collection[str]:
        return case.metadata

    def answer_columns(self, case: Case) -> Collection[str]:
        """The columns named like an answer. Whether others matter shows when the baseline is rescored."""
        return [*filter(may_be_answer, case.metadata)]

    def case_view(self, context: ScoreContext, trial: int) -> dict[str, Json]:
        case = context.case
        view = {
            "id": case.id,
            "input": case.input,
            "expected": self.expected(case),
            "tags": list(case.tags),
            "metadata": case.metadata,
            "rubric": case.rubric,
            "scorers": list(case.scorers),
            "trial": trial,
            "folder": str(context.folder),
            **{name: getattr(context.trace, name) for name in TRACED},
        }
        if context.trace.messages is None:
            view["messages"] = [*opening_messages(case.input), {"role": "assistant", "content": context.text}]
        return view

    async def call(self, value: Json, case: Json, context: ScoreContext, trial: TrialContext) -> Json:
        calls, variables = trial.resources.code, case_variables(context.case.id, trial.trial)
        async with trial.resources.scorer_start(trial.calls) as start:
            invocation = Invocation(value, start, context.folder, case, variables, is_scorer=True)
            return await calls.call_patiently(
                f"scorer {self.title}", self.code, invocation, trial.calls.usage
            )

    async def measure(self, context: ScoreContext, trial: TrialContext) -> Score:
        case = self.case_view(context, trial.trial)
        return _as_score(await self.call(context.output, case, context, trial))


class ScorerOfFiles(OwnScorer):
    """A scorer whose code is in the suite's folder, and may read data files there."""

    depends_on: Texts = Field(
        [], description="Files or globs that it reads. A change to them is an edit of the scorer."
    )

    def fingerprint_parts(self, root: Path, corrections: Sequence[Label]) -> Json:
        code = self.code.digest(root)
        try:
            return [code, data_digest(root, self.depends_on)] if self.depends_on else code
        except ValueError as error:
            raise ValueError(f"depends_on: {error}") from None


class PythonScorer(ScorerOfFiles):
    type: Literal["python"]
    function: FunctionName = Field(description="module:function, called as f(output, case).")

    @property
    def code(self) -> Code:
        return NamedFunction(self.function)


class NodeScorer(ScorerOfFiles):
    type: Literal["node"]
    function: ExportName = Field(description="file:function, called as f(output, case).")

    @property
    def code(self) -> Code:
        return NamedFunction(self.function, "node")


class FunctionScorer(OwnScorer):
    """A function that was handed to the library."""

    function: Callable[..., Any] = Field(exclude=True)

    @property
    def code(self) -> Code:
        return GivenFunction(self.function)


class CommandScorer(ScorerOfFiles):
    type: Literal["command"]
    command: Command = Field(description="Gets {output, case} as JSON on stdin; exit code 0 scores 1.")

    @property
    def code(self) -> Code:
        return Program(self.command)

    async def measure(self, context: ScoreContext, trial: TrialContext) -> Score:
        given = to_json({"output": context.output, "case": self.case_view(context, trial.trial)})
        try:
            await self.call(given, None, context, trial)
        except Failed as failed:
            failure = failed.failure
            if not failure.exit_code or failure.exit_code < 0:
                raise
            if script_is_broken(self.command, failure, trial.resources.root, context.folder):
                raise
            if self.negate and failure.has_crashed:
                raise  # Its 0 would become full marks.
            if script_is_missing(self.command, context.folder, failure):
                return unreadable(failure.stderr)  # It may be the target that should have written it.
            printed = redact(failure.stdout).strip()[-LONGEST_REASON:]
            return Score(0.0, printed or failure.stderr or failure.text)
        return Score(1.0)
