"""Runs a user's command with bounded output, and leaves nothing of it running."""

import asyncio
import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from evalgate.process.reaper import GRACE_SECONDS
from evalgate.util import limits
from evalgate.util.errors import CaseError, EvalgateError, is_machine_limit
from evalgate.util.redaction import redact

KEPT_LOG_BYTES = 8192
SHOWN_LOG_CHARACTERS = 1500
DRAIN_SECONDS = 0.5
STEP_SECONDS = 1800
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_NODE_SUFFIXES = (".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".tsx")
SCRIPT_SUFFIXES = {".py", ".sh", *_NODE_SUFFIXES, ".rb", ".pl", ".go", ".php", ".jq", ".awk", ".R"}


def kill_group(pid: int, number: int = signal.SIGKILL) -> None:
    with contextlib.suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, number)


def describe_exit(code: int) -> str:
    return f"exit code {code}" if code >= 0 else f"killed by signal {-code}"


class LogTail(asyncio.Protocol):
    """Keeps the end of what a process prints."""

    def __init__(self) -> None:
        self._data = b""

    def data_received(self, data: bytes) -> None:
        self._data = (self._data + data[-KEPT_LOG_BYTES:])[-KEPT_LOG_BYTES:]

    def clear(self) -> None:
        self._data = b""

    def text(self) -> str:
        # Redacted before it is cut, so that no half of a secret is left.
        return redact(self._data.decode(errors="replace")).strip()[-SHOWN_LOG_CHARACTERS:]


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: str
    stderr: str

    @property
    def failure(self) -> str:
        return describe_exit(self.code) + (f": {self.stderr}" if self.stderr else "")


class _Process(asyncio.SubprocessProtocol):
    def __init__(self, *, is_all_log: bool) -> None:
        self._is_all_log = is_all_log
        self.stdout = bytearray()
        self.stderr = LogTail()
        self.ended = asyncio.Event()
        self.drained = asyncio.Event()

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2 or self._is_all_log:
            self.stderr.data_received(data)
        elif len(self.stdout) <= limits.OUTPUT_BYTES:
            self.stdout += data
        else:
            self.ended.set()

    def process_exited(self) -> None:
        self.ended.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.drained.set()

    async def drain(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self.drained.wait(), seconds)


def argv(command: str | list[str]) -> list[str]:
    return ["/bin/sh", "-c", command] if isinstance(command, str) else command


def cannot_start(command: str | list[str], cause: str | None = None) -> EvalgateError:
    line = command if isinstance(command, str) else shlex.join(command)
    because = f": {cause}" if cause else ""
    return EvalgateError(f"The command `{line}` cannot be started{because}. Check its path.")


def with_script_from(root: Path, command: str | list[str], cwd: Path) -> str | list[str]:
    """Lets `[python, agent.py]` find its script beside eval.yml when it runs in another folder."""
    if isinstance(command, str) or cwd == root:
        return command

    def located(index: int, word: str) -> str:
        is_path = "/" in word or (index > 0 and Path(word).suffix in SCRIPT_SUFFIXES)
        is_script = index < 2 and is_path and os.path.isfile(root / word)
        return str(root / word) if is_script and not os.path.exists(cwd / word) else word

    return [located(index, word) for index, word in enumerate(command)]


async def _start(
    command: str | list[str], cwd: Path, env: Mapping[str, str], stderr: int = asyncio.subprocess.PIPE
) -> tuple[asyncio.SubprocessTransport, _Process]:
    try:
        return await asyncio.get_running_loop().subprocess_exec(
            lambda: _Process(is_all_log=stderr == asyncio.subprocess.STDOUT),
            *argv(command),
            cwd=cwd,
            env=env,
            stderr=stderr,
            start_new_session=True,
        )
    except (FileNotFoundError, PermissionError) as error:
        raise cannot_start(command, error.strerror) from None
    except OSError as error:
        if is_machine_limit(error):
            raise
        raise CaseError(f"the command could not be started: {error.strerror}") from None


async def _end(transport: asyncio.SubprocessTransport, process: _Process) -> None:
    kill_group(transport.get_pid())
    try:
        if transport.get_returncode() is None:
            await process.drain(DRAIN_SECONDS)
    finally:
        transport.close()


@dataclass(frozen=True)
class BackgroundCommand:
    """A command that runs until it is stopped."""

    _transport: asyncio.SubprocessTransport
    _process: _Process

    @classmethod
    async def start(cls, command: str | list[str], *, cwd: Path, env: Mapping[str, str]) -> Self:
        return cls(*await _start(command, cwd, env, asyncio.subprocess.STDOUT))

    @property
    def log(self) -> str:
        return self._process.stderr.text()

    async def exit_code_within(self, seconds: float) -> int | None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._process.ended.wait(), seconds)
            await self._process.drain(DRAIN_SECONDS)
        return self._transport.get_returncode()

    async def stop(self) -> None:
        """Sends SIGTERM, and kills what is left after a grace period."""
        try:
            kill_group(self._transport.get_pid(), signal.SIGTERM)
            await self._process.drain(GRACE_SECONDS)
        finally:
            await _end(self._transport, self._process)


@contextlib.asynccontextmanager
async def command_run(
    command: str | list[str],
    *,
    cwd: Path,
    env: Mapping[str, str],
    stdin: str = "",
    keep_children: bool = False,
) -> AsyncIterator[Finished]:
    """Runs the command to its end. With `keep_children`, what it started lives until the block ends."""
    transport, process = await _start(command, cwd, env)
    try:
        pipe = transport.get_pipe_transport(0)
        assert isinstance(pipe, asyncio.WriteTransport)
        pipe.write(stdin.encode(errors="replace"))
        pipe.close()
        await process.ended.wait()
        if not keep_children:
            kill_group(transport.get_pid())
        await process.drain(0.01 if keep_children else DRAIN_SECONDS)
        if len(process.stdout) > limits.OUTPUT_BYTES:
            raise CaseError(f"the output is over the limit of {limits.megabytes(limits.OUTPUT_BYTES)}")
        stdout = process.stdout.decode(errors="replace")
        finished = Finished(transport.get_returncode() or 0, stdout, process.stderr.text())
        if isinstance(command, str) and finished.code == 127 and "not found" in finished.stderr:
            raise cannot_start(command, finished.stderr)
        yield finished
    finally:
        await _end(transport, process)


def run_step(command: str | list[str], cwd: Path, env: Mapping[str, str]) -> str | None:
    """Runs a build or an installation to its end. Gives how it failed, with the end of its log, if it did."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            argv(command),
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            ending = (code := process.wait(STEP_SECONDS)) and describe_exit(code)
        except subprocess.TimeoutExpired:
            ending = f"it did not end within {STEP_SECONDS} s"
        finally:
            kill_group(process.pid)
            process.wait()
        log.seek(max(0, log.seek(0, os.SEEK_END) - KEPT_LOG_BYTES))
        (tail := LogTail()).data_received(log.read())
    return f"({ending}) {tail.text()}".strip() if ending else None
