"""A Python function: named in eval.yml and run in workers, or handed to the library."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from pydantic import Field

from evalgate.core.case import Answer, target_view
from evalgate.core.field_types import FunctionName
from evalgate.core.values import Json, as_text
from evalgate.llm.services import Services
from evalgate.system.failures import raised_failure
from evalgate.system.in_process import call_in_process
from evalgate.system.workers import Raised, WorkerPool
from evalgate.targets.base import Attempt, Lane, Target, TargetSettings

_ANSWER_KEYS = {"output", "error", "tool_calls", "usage"}


def _as_answer(value: Json) -> Answer:
    if isinstance(value, dict) and "output" in value and value.keys() <= _ANSWER_KEYS:
        error = as_text(value["error"]) if value.get("error") else None
        return Answer(value["output"], error, value.get("tool_calls"), value.get("usage"))
    return Answer(value)


class _Workers(Target):
    def __init__(self, function: str, services: Services) -> None:
        self._function, self._launcher = function, services.launcher
        self._pools: dict[Lane, WorkerPool] = {}

    async def prepare(self, lane: Lane) -> None:
        if lane not in self._pools:
            environment = self._launcher.environment | lane.variables
            self._pools[lane] = self._launcher.pool(
                self._function, lane.folder, environment, fresh=lane.fresh
            )
        await self._pools[lane].start()

    async def answer(self, attempt: Attempt) -> Answer:
        request = {
            "value": attempt.case.input,
            "case": target_view(attempt.case, attempt.scope.trial),
            "cwd": str(attempt.folder),
            "env": attempt.variables,
        }
        try:
            return _as_answer(await self._pools[attempt.lane].call(request))
        except Raised as raised:
            raise raised_failure(raised) from None


class PythonTarget(TargetSettings):
    python: FunctionName = Field(description="module:function, called as f(input) or f(input, case).")

    def open(self, services: Services) -> Target:
        return _Workers(self.python, services)

    @property
    def runs_code(self) -> bool:
        return True


class FunctionTarget(TargetSettings, Target):
    function: Callable[..., Any]

    def open(self, services: Services) -> Target:
        return self

    async def answer(self, attempt: Attempt) -> Answer:
        case = replace(attempt.case, trial=attempt.scope.trial)
        try:
            return _as_answer(await call_in_process(self.function, case.input, case))
        except Raised as raised:
            raise raised_failure(raised) from None
