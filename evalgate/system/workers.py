"""Calls a user's Python function in worker processes, which a timeout can really stop."""

import asyncio
import json
import os
import socket
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from evalgate.support import limits
from evalgate.support.clock import Clock
from evalgate.support.errors import CaseError, EvalgateError, is_machine_limit
from evalgate.support.redaction import add_named_secrets
from evalgate.support.values import Json
from evalgate.system.channel import Channel
from evalgate.system.commands import LogTail, describe_exit, kill_group

WORKER_MAIN = Path(__file__).with_name("worker_main.py")
IMPORT_SECONDS = 300
CONTROL_SECONDS = 30


class Raised(Exception):
    """The user's function raised. `types` and `status` cover the errors behind that one too."""

    def __init__(
        self, type: str, message: str, types: list[str], status: int | None, exit_code: int | None
    ) -> None:
        super().__init__(f"{type}: {message}" if message else type)
        self.message, self.types, self.status, self.exit_code = message, types, status, exit_code
        self._given = type, message, types, status, exit_code

    def __reduce__(self) -> tuple[object, ...]:
        """So that it can come back from a cluster."""
        return Raised, self._given


class Unloadable(EvalgateError):
    """The function's import failed."""

    raised: Raised | None = None


def interpreter_for(root: Path, named: str | None) -> str:
    if named:
        return str(root / named) if "/" in named else named
    environment = os.environ.get("VIRTUAL_ENV")
    if environment and (python := Path(environment, "bin", "python")).exists():
        return str(python)
    return os.environ.get("EVALGATE_HOST_PYTHON") or sys.executable  # The host action names the job's own.


@dataclass(frozen=True)
class Function:
    name: str
    root: Path
    interpreter: str
    is_watched: bool = False  # For the files that it opens.

    def unloadable(self, why: str) -> Unloadable:
        return Unloadable(f"{self.name} cannot be loaded: {why}")

    def import_error(self, reply: Json) -> Unloadable:
        add_named_secrets(reply["environment"])
        raised = Raised(**reply["unloadable"])
        advice = f" Imports resolve from the folder of eval.yml, in {self.interpreter}."
        lacks_module = "builtins.ModuleNotFoundError" in raised.types
        error = self.unloadable(f"{raised}{reply['place']}.{advice if lacks_module else ''}")
        error.raised = raised
        return error


async def _watch(read_end: int) -> tuple[asyncio.ReadTransport, LogTail]:
    return await asyncio.get_running_loop().connect_read_pipe(LogTail, os.fdopen(read_end, "rb", 0))


class _Nursery:
    """The process that imports the function and forks the workers."""

    def __init__(self) -> None:
        self._control, self._their_control = socket.socketpair()
        self._control.setblocking(False)
        self._asking = asyncio.Lock()
        self._process: asyncio.subprocess.Process | None = None
        self._log_pipe: asyncio.ReadTransport | None = None
        self.alive = True

    async def start(self, function: Function, cwd: Path, env: Mapping[str, str], *, preload: bool) -> bool:
        """Returns whether workers can safely be forked from it."""
        control = self._their_control.fileno()
        setup = {"function": function.name, "root": str(function.root), "limit": limits.OUTPUT_BYTES}
        read_end, write_end = os.pipe()
        self._log_pipe, log = await _watch(read_end)
        try:
            self._process = await asyncio.create_subprocess_exec(
                function.interpreter,
                "-u",
                WORKER_MAIN,
                json.dumps(
                    {**setup, "control": control, "preload": preload, "is_watched": function.is_watched}
                ),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=write_end,
                stderr=write_end,
                pass_fds=[control],
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
        except OSError as error:
            if is_machine_limit(error):
                raise
            raise EvalgateError(
                f"The interpreter {function.interpreter} cannot be started: {error.strerror}. "
                "Set target.interpreter to the path of a Python."
            ) from None
        finally:
            os.close(write_end)
            self._their_control.close()
        try:
            greeting = await asyncio.wait_for(self._receive(), IMPORT_SECONDS)
        except TimeoutError:
            raise function.unloadable(f"its import did not end within {IMPORT_SECONDS} s") from None
        except ConnectionError:
            try:
                code = await asyncio.wait_for(self._process.wait(), CONTROL_SECONDS)
            except TimeoutError:
                raise function.unloadable("its import closed a file that evalgate had opened") from None
            raise function.unloadable(
                f"its process ended ({describe_exit(code)}) {log.text()}".strip()
            ) from None
        if "unloadable" in greeting:
            raise function.import_error(greeting)
        return bool(greeting["forkable"])

    async def _receive(self) -> Json:
        line = b""
        while not line.endswith(b"\n"):
            if not (data := await asyncio.get_running_loop().sock_recv(self._control, 65536)):
                raise ConnectionResetError
            line += data
        return json.loads(line)

    async def _exchange(self, message: bytes, fds: list[int]) -> Json:
        async with self._asking:
            try:
                socket.send_fds(self._control, [message], fds)
                return await asyncio.wait_for(self._receive(), CONTROL_SECONDS)
            except OSError:
                self.alive = False
                return {}
            finally:
                for fd in fds:
                    os.close(fd)

    async def ask(self, message: bytes, fds: list[int]) -> Json:
        """Empty if the nursery is gone. Shielded, since an unread reply would answer the next question."""
        return await asyncio.shield(self._exchange(message, fds))

    async def close(self) -> None:
        self.alive = False
        async with self._asking:
            self._control.close()
        if self._process:
            kill_group(self._process.pid)
            await self._process.wait()
        if self._log_pipe:
            self._log_pipe.close()


@dataclass
class _Worker:
    nursery: _Nursery
    channel: Channel
    log_pipe: asyncio.ReadTransport
    log: LogTail
    pid: int | None = None

    @classmethod
    async def fork(cls, nursery: _Nursery) -> "_Worker":
        ours, theirs = socket.socketpair()
        read_end, write_end = os.pipe()
        worker = cls(nursery, await Channel.over(ours), *await _watch(read_end))
        forked = await nursery.ask(b"fork", [theirs.detach(), write_end])
        worker.pid = forked.get("pid")
        if "errno" in forked:
            await worker.stop()
            raise OSError(forked["errno"], os.strerror(forked["errno"]))
        return worker

    async def stop(self) -> int | None:
        pid, self.pid = self.pid, None
        try:
            if pid is None:
                return None
            kill_group(pid)
            code: int | None = (await self.nursery.ask(str(pid).encode(), [])).get("code")
            return code
        finally:
            self.channel.close()
            self.log_pipe.close()


class WorkerPool:
    """As many workers as there are calls at once. With `fresh`, no worker answers twice."""

    def __init__(self, function: Function, cwd: Path, env: Mapping[str, str], *, fresh: bool = False) -> None:
        self._function, self._cwd, self._env, self._fresh = function, cwd, env, fresh
        self._nursery: _Nursery | None = None
        self._starting = asyncio.Lock()
        self._idle: list[_Worker] = []
        self.opened: dict[str, bool] = {}  # By path, whether that was only during the import.

    async def start(self) -> _Nursery:
        """Imports the function, unless that has been done."""
        async with self._starting:
            if self._nursery is None or not self._nursery.alive:
                # Where a fork after the import is unsafe, each worker imports for itself.
                for preload in (True, False):
                    if self._nursery:
                        await self._nursery.close()
                    self._nursery = _Nursery()
                    self._nursery.alive = False  # Until it has started.
                    if await self._nursery.start(self._function, self._cwd, self._env, preload=preload):
                        break
                assert self._nursery
                self._nursery.alive = True
            assert self._nursery
            return self._nursery

    async def _take(self, clock: Clock) -> _Worker:
        while self._idle:
            worker = self._idle.pop()
            if worker.channel.is_open:
                return worker
            await worker.stop()
        with clock.paused():  # Forks are made one at a time, so this waits for those of other cases.
            worker = await _Worker.fork(await self.start())
            if worker.pid is None:  # The nursery was killed. That is no fault of this case.
                await worker.stop()
                worker = await _Worker.fork(await self.start())
        return worker

    async def call(self, request: Mapping[str, Json], clock: Clock) -> Json:
        """`request` is what `worker_main.answer` takes."""
        worker, reusable = await self._take(clock), False
        try:
            worker.log.clear()
            if not (line := await worker.channel.ask(request)):
                code = await worker.stop()
                how = "was killed" if code is None else f"ended ({describe_exit(code)})"
                raise CaseError(f"the Python process {how} {worker.log.text()}".strip())
            try:
                reply = json.loads(line.decode())
            except RecursionError:
                raise CaseError(f"the output is nested more than {limits.NESTING} levels deep") from None
            reusable = not self._fresh and "spent" not in reply
        finally:
            if reusable:
                self._idle.append(worker)
            else:
                await worker.stop()
        return self._value_of(reply)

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
        for worker in idle:
            kill_group(worker.pid) if worker.pid else None
        for worker in idle:
            await worker.stop()
        if self._nursery:
            await self._nursery.close()
