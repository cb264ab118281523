"""Python workers, which are forked from a process that has done the import."""

import asyncio
import json
import os
import socket
import sys
from collections.abc import Mapping
from pathlib import Path

from evalgate.process.commands import describe_exit, kill_group
from evalgate.process.workers import (
    CONTROL_SECONDS,
    IMPORT_SECONDS,
    PROGRAMS,
    Function,
    Runtime,
    Worker,
    watch,
)
from evalgate.util.errors import EvalgateError, is_machine_limit
from evalgate.util.values import Json


def interpreter_for(root: Path, named: str | None) -> str:
    if named:
        return str(root / named) if "/" in named else named
    environment = os.environ.get("VIRTUAL_ENV")
    if environment and (python := Path(environment, "bin", "python")).exists():
        return str(python)
    return os.environ.get("EVALGATE_HOST_PYTHON") or sys.executable  # The host action names the job's own.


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
        setup = function.setup | {"control": control, "preload": preload, "is_watched": function.is_watched}
        read_end, write_end = os.pipe()
        self._log_pipe, log = await watch(read_end)
        try:
            self._process = await asyncio.create_subprocess_exec(
                function.interpreter,
                "-u",
                PROGRAMS / ("pytest_main.py" if function.kind == "pytest" else "worker_main.py"),
                json.dumps(setup),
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
            why = f"its process ended ({describe_exit(code)}) {log.text()}"
            raise function.unloadable(why.strip()) from None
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
        """Its reply, empty if it is gone. Shielded, since an unread reply would answer the next question."""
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

    async def reap(self, pid: int) -> int | None:
        code: int | None = (await self.ask(str(pid).encode(), [])).get("code")
        return code

    async def fork(self) -> Worker:
        worker, *ends = await Worker.with_line()
        forked = await self.ask(b"fork", ends)
        worker.pid, worker.reap = forked.get("pid"), self.reap
        if "errno" in forked:
            await worker.stop()
            raise OSError(forked["errno"], os.strerror(forked["errno"]))
        return worker


class Python(Runtime):
    language = "Python"

    def __init__(self, function: Function, cwd: Path, env: Mapping[str, str]) -> None:
        super().__init__(function, cwd, env)
        self._nursery: _Nursery | None = None
        self._starting = asyncio.Lock()

    async def _started(self) -> _Nursery:
        async with self._starting:
            if self._nursery is None or not self._nursery.alive:
                # Where a fork after the import is unsafe, each worker imports for itself.
                for preload in (True, False):
                    await self.close()
                    self._nursery = _Nursery()
                    self._nursery.alive = False  # Until it has started.
                    if await self._nursery.start(self.function, self._cwd, self._env, preload=preload):
                        break
                assert self._nursery
                self._nursery.alive = True
            return self._nursery

    async def start(self) -> None:
        await self._started()

    async def new_worker(self, request: Mapping[str, Json]) -> Worker:
        worker = await (await self._started()).fork()
        if worker.pid is None:  # The nursery was killed. That is no fault of this case.
            await worker.stop()
            worker = await (await self._started()).fork()
        return worker

    async def close(self) -> None:
        if self._nursery:
            await self._nursery.close()
