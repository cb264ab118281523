"""A program: input on stdin, output on stdout."""

from collections.abc import Collection

from pydantic import Field

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.process.code import Invocation, Program
from evalgate.process.commands import with_script_from
from evalgate.process.context import Resources, TrialContext
from evalgate.process.failures import Failed, script_is_missing
from evalgate.process.fields import Fields
from evalgate.targets.base import Target, TargetSettings
from evalgate.util.errors import EvalgateError
from evalgate.util.sections import Command


class _Program(Target):
    def __init__(self, command: str | list[str], fields: Fields | None) -> None:
        self._program, self._fields = Program(command), fields

    async def answer(self, context: TrialContext) -> Answer:
        invocation = Invocation(context.input, context.start, context.folder, None, context.variables)
        try:
            stdout = await context.resources.code.call(self._program, invocation, context.calls.clock)
        except Failed as failed:
            command = with_script_from(context.resources.root, self._program.command, context.folder)
            if script_is_missing(command, context.folder, failed.failure):
                raise EvalgateError(
                    f"The target cannot be started: {failed.failure.message}. In a cleanroom, "
                    'a shell line reaches the folder of eval.yml as "$EVALGATE_ROOT".'
                ) from None
            raise
        output = stdout.removesuffix("\n")
        return self._fields.answer(output) if self._fields else Answer(output)


class ProgramTarget(TargetSettings):
    def columns_seen(self, case: Case) -> Collection[str]:
        return ()

    @property
    def runs_code(self) -> bool:
        return True


class CommandTarget(ProgramTarget):
    command: Command = Field(description="A list of arguments, or a shell line.")

    def open(self, resources: Resources) -> Target:
        return _Program(self.command, self.fields)
