"""The three forms that the user's code takes, each with one way to run it."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evalgate.process.commands import command_run, with_script_from
from evalgate.process.failures import Failed, Failure, classify
from evalgate.process.in_process import call_in_process, code_digest
from evalgate.process.launcher import Launcher, Start
from evalgate.process.source_digest import command_digest, function_digest
from evalgate.process.workers import Kind, Unloadable
from evalgate.util.clock import Clock
from evalgate.util.errors import CouldNotRun, Unavailable
from evalgate.util.values import Json, as_text


@dataclass(slots=True)
class Invocation:
    value: Json  # A function's first argument, or a program's standard input.
    start: Start
    folder: Path
    case: Any = None  # A function's second argument.
    variables: Mapping[str, str] = field(default_factory=dict)  # On top of the start's.
    any_object: bool = False  # A function may return any object, which is taken by its attributes.
    is_scorer: bool = False
    keeper: contextlib.AsyncExitStack | None = None  # What a program leaves running lives until this ends.


class Code(ABC):
    async def load(self, launcher: Launcher, start: Start) -> None:  # noqa: B027
        """Loads the code off the clock, so that a broken import fails before anything is paid for."""

    @abstractmethod
    async def run(self, launcher: Launcher, invocation: Invocation, clock: Clock) -> Json:
        """Runs the code once. Raises Raised or Failed, which have yet to be classified."""

    @abstractmethod
    def digest(self, root: Path) -> str:
        """A digest that changes when the code is edited."""


@dataclass(frozen=True)
class NamedFunction(Code):
    """`module:function`, run in worker processes."""

    name: str
    kind: Kind = "python"

    async def load(self, launcher: Launcher, start: Start) -> None:
        try:
            await launcher.pool(self.name, start, self.kind).start()
        except Unloadable as error:
            if error.raised and isinstance(classify(Failure.raised(error.raised)), Unavailable):
                raise CouldNotRun(str(error)) from None
            raise

    async def run(self, launcher: Launcher, invocation: Invocation, clock: Clock) -> Json:
        request = {
            "value": invocation.value,
            "case": invocation.case or {},
            "cwd": str(invocation.folder),
            "env": invocation.variables,
            "any_object": invocation.any_object,
            "is_scorer": invocation.is_scorer,
        }
        return await launcher.pool(self.name, invocation.start, self.kind).call(request, clock)

    def digest(self, root: Path) -> str:
        if self.kind == "node":
            return command_digest(root, [self.name.partition(":")[0]])
        return function_digest(root, self.name)


@dataclass(frozen=True)
class GivenFunction(Code):
    """A function that was handed to the library, run in this process."""

    function: Callable[..., Any]

    async def run(self, launcher: Launcher, invocation: Invocation, clock: Clock) -> Json:
        return await call_in_process(
            self.function, invocation.value, invocation.case, invocation.any_object, invocation.is_scorer
        )

    def digest(self, root: Path) -> str:
        return code_digest(self.function)


@dataclass(frozen=True)
class Program(Code):
    """A command, whose result is its standard output."""

    command: str | list[str]

    async def run(self, launcher: Launcher, invocation: Invocation, clock: Clock) -> Json:
        running = command_run(
            with_script_from(invocation.start.imports_from or launcher.root, self.command, invocation.folder),
            cwd=invocation.folder,
            env={**launcher.environment, **invocation.start.variables, **invocation.variables},
            stdin=as_text(invocation.value),
            keep_children=invocation.keeper is not None,
        )
        async with contextlib.AsyncExitStack() as own:
            finished = await (invocation.keeper or own).enter_async_context(running)
        if finished.code:
            raise Failed(Failure.exited(finished))
        return finished.stdout

    def digest(self, root: Path) -> str:
        return command_digest(root, self.command)
