"""Calls a user's function in worker processes, which a timeout can really stop."""

import asyncio
import contextlib
import json
import os
import re
import socket
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import pydantic_core

from evalgate.process.channel import Channel
from evalgate.process.commands import LogTail, describe_exit, kill_group
from evalgate.util import limits
from evalgate.util.clock import Clock
from evalgate.util.errors import CaseError, EvalgateError
from evalgate.util.redaction import add_named_secrets
from evalgate.util.values import Json

PROGRAMS = Path(__file__).with_name("worker")
IMPORT_SECONDS = 300
CONTROL_SECONDS = 30
SHARED = b'"shared"\n'  # From a worker, in place of a reply.

Kind = Literal["python", "pytest", "node"]
Interlude = Callable[[], contextlib.AbstractAsyncContextManager[None]]


class Raised(Exception):
    """The user's function raised. `types` and `status` cover the errors behind that one too."""

    def __init__(
        self, type: str, message: str, types: list[str], status: int | None, exit_code: int | None
    ) -> None:
        super().__init__(f"{type}: {message}" if message else type)
        self.message, self.types, self.status, self.exit_code = message, types, status, exit_code
        self._given = type, message, types, status, exit_code

    def __reduce__(self) -> tuple[object, ...]:
        """Makes it picklable, so that it can come back from a cluster."""
        return Raised, self._given


class Unloadable(EvalgateError):
    """The function's import failed."""

    raised: Raised | None = None


@dataclass(frozen=True)
class Function:
    name: str  # For pytest, its arguments as a shell would take them.
    root: Path
    interpreter: str
    kind: Kind = "python"
    is_watched: bool = False  # For the files that it opens.

    @property
    def setup(self) -> dict[str, Json]:
        """What its process is started with."""
        return {"function": self.name, "root": str(self.root), "limit": limits.OUTPUT_BYTES}

    def unloadable(self, why: str) -> Unloadable:
        title = f"`pytest {self.name}`" if self.kind == "pytest" else self.name
        return Unloadable(f"{title} cannot be loaded: {why}")

    def _advice(self, module: str) -> str:
        """Names the folder from which the module could be imported, if one is near."""
        own = self.root.joinpath(*self.name.partition(":")[0].split(".")).parent
        for folder in (own, self.root / "src", *self.root.parents[:5]):
            has_it = (folder / f"{module}.py").is_file() or any(
                any((folder / module).glob(each)) for each in ("*.py", "*/*.py")
            )
            if has_it and folder != self.root and self.kind == "python":
                place = os.path.relpath(folder, self.root)
                shorter = ", and name the function from there" if folder == own else ""
                return f" It is in {place}. Under `target`, add `cwd: {place}`{shorter}."
        return f" Imports resolve from `target.cwd` or the folder of eval.yml, in {self.interpreter}."

    def import_error(self, reply: Json) -> Unloadable:
        add_named_secrets(reply["environment"])
        raised = Raised(**reply["unloadable"])
        missing = re.match(r"No module named '(\w+)", raised.message)
        error = self.unloadable(f"{raised}{reply['place']}.{self._advice(missing[1]) if missing else ''}")
        error.raised = raised
        return error


def _decoded(line: bytes) -> Json:
    try:
        return pydantic_core.from_json(line)
    except ValueError:  # It is several times as fast, but refuses half a character and deep nesting.
        try:
            return json.loads(line)
        except RecursionError:
            raise CaseError(f"the output is nested more than {limits.NESTING} levels deep") from None


async def watch(read_end: int) -> tuple[asyncio.ReadTransport, LogTail]:
    return await asyncio.get_running_loop().connect_read_pipe(LogTail, os.fdopen(read_end, "rb", 0))


@dataclass
class Worker:
    channel: Channel
    log_pipe: asyncio.ReadTransport
    log: LogTail
    pid: int | None = None
    reap: Callable[[int], Awaitable[int | None]] | None = None  # From its pid to its exit code.

    @classmethod
    async def with_line(cls) -> tuple["Worker", int, int]:
        """A worker that has no process yet, and the other ends of its channel and its log."""
        ours, theirs = socket.socketpair()
        read_end, write_end = os.pipe()
        return cls(await Channel.over(ours), *await watch(read_end)), theirs.detach(), write_end

    async def stop(self) -> int | None:
        pid, self.pid = self.pid, None
        try:
            if pid is None or self.reap is None:
                return None
            kill_group(pid)
            return await self.reap(pid)
        finally:
            self.channel.close()
            self.log_pipe.close()


class Runtime(ABC):
    """Makes the workers of one function."""

    language: str

    def __init__(self, function: Function, cwd: Path, env: Mapping[str, str]) -> None:
        self.function, self._cwd, self._env = function, cwd, env

    @abstractmethod
    async def start(self) -> Worker | None:
        """Loads the function, unless that has been done. Gives the worker that it took, if any."""

    @abstractmethod
    async def new_worker(self, request: Mapping[str, Json]) -> Worker: ...

    async def close(self) -> None:  # noqa: B027
        pass


class WorkerPool:
    """Keeps as many workers as there are calls at once. With `fresh`, no worker answers twice."""

    def __init__(self, runtime: Runtime, outside_cases: Interlude, *, fresh: bool = False) -> None:
        self._runtime, self._outside_cases, self._fresh = runtime, outside_cases, fresh
        self._function = runtime.function
        self._idle: list[Worker] = []
        self.failed_teardowns: list[str] = []
        self.opened: dict[str, bool] = {}  # By path, whether that was only during the import.

    async def start(self) -> None:
        if worker := await self._runtime.start():
            await self._release(worker, is_reusable=not self._fresh)

    async def _take(self, request: Mapping[str, Json], clock: Clock) -> Worker:
        while self._idle:
            worker = self._idle.pop()
            if worker.channel.is_open:
                return worker
            await worker.stop()
        with clock.paused():
            return await self._runtime.new_worker(request)

    async def _release(self, worker: Worker, *, is_reusable: bool) -> None:
        if is_reusable:
            self._idle.append(worker)
        else:
            await worker.stop()

    async def _shared_work(self, worker: Worker) -> bytes:
        """Lets it load, set up or tear down what several cases use. That belongs to none of them."""
        try:
            async with self._outside_cases(), asyncio.timeout(IMPORT_SECONDS):
                return await worker.channel.ask(None)
        except TimeoutError:
            raise CaseError(f"an import or a shared fixture took more than {IMPORT_SECONDS} s") from None

    async def _ask(self, worker: Worker, request: Mapping[str, Json], clock: Clock) -> bytes:
        line = await worker.channel.ask(request)
        while line == SHARED:
            with clock.paused():
                line = await self._shared_work(worker)
            line = line and await worker.channel.ask(None)
        return line

    async def call(self, request: Mapping[str, Json], clock: Clock) -> Json:
        """Calls the function in a worker. `request` is what `worker_calls.answer` takes."""
        worker, is_reusable = await self._take(request, clock), False
        try:
            worker.log.clear()
            if not (line := await self._ask(worker, request, clock)):
                code = await worker.stop()
                how = "was killed" if code is None else f"ended ({describe_exit(code)})"
                raise CaseError(f"the {self._runtime.language} process {how} {worker.log.text()}".strip())
            reply = _decoded(line)
            is_reusable = not self._fresh and "spent" not in reply
            if not is_reusable:
                with clock.paused():
                    await self._tear_down([worker])
        finally:
            await self._release(worker, is_reusable=is_reusable)
        return self._value_of(reply)

    async def _tear_down(self, workers: list[Worker]) -> None:
        """Has the workers tear down pytest's shared fixtures, and notes what fails."""
        if self._function.kind == "pytest" and workers:
            with contextlib.suppress(TimeoutError, EvalgateError):
                async with self._outside_cases(), asyncio.timeout(CONTROL_SECONDS):
                    replies = await asyncio.gather(*(worker.channel.ask(None) for worker in workers))
                    self.failed_teardowns += filter(None, map(json.loads, filter(None, replies)))

    def _value_of(self, reply: Json) -> Json:
        for path, at_import in reply.get("opened", {}).items():
            self.opened[path] = at_import and self.opened.get(path, True)
        if "value" in reply:
            return reply["value"]
        if "raised" in reply:
            add_named_secrets(reply["environment"])  # The code may have loaded keys of its own.
            raise Raised(**reply["raised"])
        if "unloadable" in reply:
            raise self._function.import_error(reply)
        raise CaseError(f"the output is over the limit of {limits.megabytes(limits.OUTPUT_BYTES)}")

    async def close(self) -> None:
        idle, self._idle = self._idle, []
        try:
            await self._tear_down(idle)
        finally:
            for worker in idle:
                kill_group(worker.pid) if worker.pid else None
            for worker in idle:
                await worker.stop()
            await self._runtime.close()
