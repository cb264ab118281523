"""A Python function: named in eval.yml and run in workers, or handed to the library."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import Field

from evalgate.core.answer import ANSWER_KEYS, Answer
from evalgate.core.case import target_input, target_view
from evalgate.core.errors import CaseError
from evalgate.core.field_types import FunctionName
from evalgate.core.trace import reported_trace
from evalgate.core.values import Json, as_text
from evalgate.targets.base import Target, TargetSettings
from evalgate.usercode.code import Code, GivenFunction, Invocation, NamedFunction
from evalgate.usercode.context import Services, TrialContext
from evalgate.usercode.launcher import Start


def _as_answer(value: Json) -> Answer:
    if not (isinstance(value, dict) and "output" in value and value.keys() <= ANSWER_KEYS):
        return Answer(value)
    error = as_text(value["error"]) if value.get("error") else None
    try:
        return Answer(value["output"], error, reported_trace(value), value.get("usage"))
    except ValueError as problem:
        raise CaseError(str(problem)) from None


class _Function(Target):
    def __init__(self, code: Code, services: Services, *, sees_whole_case: bool = False) -> None:
        self._code, self._calls, self._sees_whole_case = code, services.code, sees_whole_case

    async def prepare(self, start: Start) -> None:
        await self._code.load(self._calls.launcher, start)

    async def answer(self, context: TrialContext) -> Answer:
        case, trial = context.case, context.trial
        seen = replace(case, trial=trial) if self._sees_whole_case else target_view(case, trial)
        invocation = Invocation(target_input(case), context.start, context.folder, seen, context.variables)
        return _as_answer(await self._calls.call(self._code, invocation, context.calls.clock))


class PythonTarget(TargetSettings):
    python: FunctionName = Field(description="module:function, called as f(input) or f(input, case).")

    def open(self, services: Services) -> Target:
        return _Function(NamedFunction(self.python), services)

    @property
    def runs_code(self) -> bool:
        return True


class FunctionTarget(TargetSettings):
    function: Callable[..., Any]

    def open(self, services: Services) -> Target:
        return _Function(GivenFunction(self.function), services, sees_whole_case=True)
