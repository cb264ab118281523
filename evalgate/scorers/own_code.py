"""The user's own scorers: a Python function or a command."""

import json
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from evalgate.core.case import Label, scorer_view
from evalgate.core.errors import CaseError
from evalgate.core.field_types import Command, FunctionName
from evalgate.core.values import Json, as_text, clip, to_json
from evalgate.llm.services import Services
from evalgate.scorers.base import Score, ScoreContext, Scorer, unreadable
from evalgate.system.clock import Clock
from evalgate.system.commands import run_command, with_script_from
from evalgate.system.failures import last_message, raised_failure, script_is_missing
from evalgate.system.in_process import call_in_process, code_digest
from evalgate.system.launcher import case_variables
from evalgate.system.source_digest import command_digest, function_digest
from evalgate.system.workers import Raised

LONGEST_REASON = 2000


def _as_score(returned: Json) -> Score:
    value, reason = (
        (returned.get("score"), returned.get("reason")) if isinstance(returned, dict) else (returned, None)
    )
    if not isinstance(value, int | float):
        raise CaseError(
            f"it returned {clip(json.dumps(returned), 80)}, not a number, a boolean or {{score, reason}}"
        )
    return Score(float(value), {"reason": clip(as_text(reason), LONGEST_REASON)} if reason else {})


async def _called(call: Callable[[], Awaitable[Json]], name: str, context: ScoreContext) -> Score:
    """A function may ask a model of its own, whose outage is waited out like any other."""

    async def attempt() -> Json:
        try:
            async with Clock(context.services.timeout):
                return await call()
        except Raised as raised:
            raise (raised_failure(raised) if raised.fault else raised) from None

    return _as_score(await context.services.models.own_code_pacer(f"scorer {name}").run(attempt))


class OwnScorer(Scorer):
    inspects_folder: ClassVar[bool] = True

    def case_for(self, context: ScoreContext) -> dict[str, Json]:
        seen = {"expected": self.expected(context.case), "tool_calls": context.tool_calls}
        return scorer_view(context.case, context.scope.trial) | seen | {"folder": str(context.folder)}


class PythonScorer(OwnScorer):
    type: Literal["python"]
    function: FunctionName = Field(description="module:function, called as f(output, case).")

    def depends_on(self, root: Path, corrections: Sequence[Label]) -> Json:
        return function_digest(root, self.function)

    async def prepare(self, services: Services) -> None:
        await services.launcher.shared_pool(self.function).start()

    async def measure(self, context: ScoreContext) -> Score:
        request = {"value": context.output, "case": self.case_for(context), "cwd": str(context.folder)}
        pool = context.services.launcher.shared_pool(self.function)
        return await _called(lambda: pool.call(request), self.title, context)


class CommandScorer(OwnScorer):
    type: Literal["command"]
    command: Command = Field(description="Gets {output, case} as JSON on stdin; exit code 0 scores 1.")

    def depends_on(self, root: Path, corrections: Sequence[Label]) -> Json:
        return command_digest(root, self.command)

    async def measure(self, context: ScoreContext) -> Score:
        launcher = context.services.launcher
        async with Clock(context.services.timeout):
            finished = await run_command(
                with_script_from(launcher.root, self.command, context.folder),
                cwd=context.folder,
                env=launcher.environment | case_variables(context.case.id, context.scope.trial),
                stdin=to_json({"output": context.output, "case": self.case_for(context)}),
            )
        if finished.code < 0:
            raise CaseError(finished.failure)
        if finished.code and script_is_missing(self.command, context.folder, last_message(finished.stderr)):
            return unreadable(finished.stderr)  # It may be the target that should have written it.
        said = finished.stdout.strip()[-LONGEST_REASON:] or finished.stderr
        return Score(1.0) if finished.code == 0 else Score(0.0, {"reason": said or finished.failure})


class FunctionScorer(Scorer):
    """A function that was handed to the library."""

    function: Callable[..., Any] = Field(exclude=True)

    def depends_on(self, root: Path, corrections: Sequence[Label]) -> Json:
        return code_digest(self.function)

    async def measure(self, context: ScoreContext) -> Score:
        case = replace(context.case, trial=context.scope.trial)
        return await _called(
            lambda: call_in_process(self.function, context.output, case), self.title, context
        )
