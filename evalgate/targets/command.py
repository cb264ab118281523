"""A program: input on stdin, output on stdout."""

from pydantic import Field

from evalgate.core.case import Answer
from evalgate.core.errors import EvalgateError, Unavailable
from evalgate.core.field_types import Command
from evalgate.core.values import as_text
from evalgate.llm.services import Services
from evalgate.system.commands import run_command, with_script_from
from evalgate.system.failures import command_failure, last_message, script_is_missing
from evalgate.targets.base import Attempt, Target, TargetSettings


class _Program(Target):
    def __init__(self, command: str | list[str], services: Services) -> None:
        self._command, self._launcher = command, services.launcher

    async def answer(self, attempt: Attempt) -> Answer:
        command = with_script_from(self._launcher.root, self._command, attempt.folder)
        finished = await run_command(
            command,
            cwd=attempt.folder,
            env=self._launcher.environment | attempt.lane.variables | attempt.variables,
            stdin=as_text(attempt.case.input),
        )
        if finished.code == 0:
            return Answer(finished.stdout.removesuffix("\n"))
        message = last_message(finished.stderr)
        if script_is_missing(command, attempt.folder, message):
            raise EvalgateError(
                f"The target cannot be started: {message}. In a cleanroom, "
                "a shell line reaches the folder of "
                'eval.yml as "$EVALGATE_ROOT".'
            )
        error = command_failure(finished)
        if isinstance(error, Unavailable | EvalgateError):
            raise error
        return Answer(finished.stdout.removesuffix("\n") or None, finished.failure, settled=True)


class CommandTarget(TargetSettings):
    command: Command = Field(description="A list of arguments, or a shell line.")

    def open(self, services: Services) -> Target:
        return _Program(self.command, services)

    @property
    def runs_code(self) -> bool:
        return True
