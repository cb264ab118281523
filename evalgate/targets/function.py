"""A function: named in eval.yml and run in workers, or handed to the library."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import Field

from evalgate.core.answer import Answer
from evalgate.core.case import target_view
from evalgate.core.trace import Trace
from evalgate.process.code import Code, GivenFunction, Invocation, NamedFunction
from evalgate.process.context import Resources, TrialContext
from evalgate.process.fields import Fields, returned_answer
from evalgate.process.launcher import Start
from evalgate.storage.migrations.reports import output_and_trace
from evalgate.targets.base import Target, TargetSettings
from evalgate.util.sections import ExportName, FunctionName
from evalgate.util.values import Json


class _Function(Target):
    def __init__(self, code: Code, fields: Fields | None, resources: Resources) -> None:
        self._code, self._fields, self._calls = code, fields, resources.code

    async def prepare(self, start: Start) -> None:
        await self._code.load(self._calls.launcher, start)

    def _case(self, context: TrialContext) -> object:
        case, turn = context.case, {"session": context.session, "turn": context.turn}
        if isinstance(self._code, GivenFunction):  # The library's caller gets the whole case.
            return replace(case, trial=context.trial, session=context.session, turn=context.turn)
        return target_view(case, context.trial) | (turn if case.is_conversation else {})

    async def answer(self, context: TrialContext) -> Answer:
        case = self._case(context)
        invocation = Invocation(context.input, context.start, context.folder, case, context.variables)
        invocation.any_object = bool(self._fields)
        value = await self._calls.call(self._code, invocation, context.calls.clock)
        return returned_answer(value, self._fields)


class WorkerTarget(TargetSettings):
    @property
    def may_give_context(self) -> bool:
        return True

    @property
    def always_gets_session(self) -> bool:
        return bool(self.setup or self.teardown)

    @property
    def runs_code(self) -> bool:
        return True


class PythonTarget(WorkerTarget):
    python: FunctionName = Field(description="module:function, called as f(input) or f(input, case).")

    def reread(self, output: Json, trace: Trace) -> tuple[Json, Trace]:
        return super().reread(*((output, trace) if self.fields else output_and_trace(output, trace)))

    def env_folders(self, root: Path) -> list[Path]:
        package = self.python.partition(":")[0].removesuffix(".py").replace("/", ".").split(".")[:-1]
        return [self.folder(root).joinpath(*package), *super().env_folders(root)]

    def open(self, resources: Resources) -> Target:
        return _Function(NamedFunction(self.python), self.fields, resources)


class NodeTarget(WorkerTarget):
    node: ExportName = Field(description="file:function, called as f(input) or f(input, case).")

    def open(self, resources: Resources) -> Target:
        return _Function(NamedFunction(self.node, "node"), self.fields, resources)


class FunctionTarget(TargetSettings):
    function: Callable[..., Any]

    def open(self, resources: Resources) -> Target:
        return _Function(GivenFunction(self.function), self.fields, resources)

    @property
    def may_give_context(self) -> bool:
        return True
