"""Forks the workers that call a user's function, in the user's own Python (3.9+, standard library only).

The process begins as a nursery: it imports the function once, then forks a worker for each request on
its control socket. A worker answers one JSON line with another.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import importlib
import importlib.machinery
import json
import os
import signal
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from evalgate.process.worker import worker_calls
else:
    import worker_calls


def _can_print() -> bool:
    try:
        return not (sys.stdout.closed or sys.stderr.closed) and os.path.sameopenfile(1, 2)
    except (OSError, AttributeError):
        return False


class Line:
    """A worker's end of its channel."""

    def __init__(self, channel: int) -> None:
        os.set_inheritable(channel, False)
        # A child of the user's code must not hold the channel open, or our death would go unnoticed.
        null = os.open(os.devnull, os.O_RDWR)
        os.register_at_fork(after_in_child=lambda: os.dup2(null, channel, inheritable=False))
        self._requests, self._replies = (open(channel, mode, closefd=False) for mode in ("rb", "wb"))  # noqa: SIM115

    def send(self, text: str) -> None:
        self._replies.write(text.encode(errors="backslashreplace") + b"\n")
        self._replies.flush()

    def receive(self) -> Any:
        """The next request, or None when there is no more to do."""
        return json.loads(self._requests.readline().decode() or "null")

    @contextlib.contextmanager
    def outside_the_case(self) -> Iterator[None]:
        """Takes the block off the case's clock. Its model calls belong to no case."""
        self.send('"shared"')
        self.receive()
        try:
            yield
        finally:
            self.send("{}")
            self.receive()


class Program:
    """The function of this process. It is loaded once: in the nursery, or else in each worker."""

    spare_files = 0  # Those that loading opens, and that workers can share.

    def __init__(self, setup: dict[str, Any]) -> None:
        self.setup = setup
        self.function: Callable[..., Any] | None = None

    def load(self, then: Callable[[], None]) -> None:
        """Loads the function, and calls `then`, which never returns."""
        self.function = worker_calls.load(self.setup["function"])
        then()

    def serve(self, line: Line, request: Any) -> None:
        assert self.function
        call = worker_calls.Call(self.function)
        while request:
            reply = worker_calls.answer(call, request, self.setup["limit"])
            if opened := worker_calls.opened:
                reply = f'{reply[:-1]}, "opened": {json.dumps(opened)}}}'
                opened.clear()
            line.send(reply[:-1] + ', "spent": true}' if self.is_spent() else reply)
            request = line.receive()

    def is_spent(self) -> bool:
        """Whether this worker must be replaced, since the next case would fail on its first print."""
        return not _can_print()


def work(channel: int, program: Program) -> None:
    line, loading = Line(channel), contextlib.ExitStack()
    request = line.receive()

    def serve() -> None:
        try:
            loading.close()
            program.serve(line, request)
        finally:
            os._exit(0)

    if program.function:
        serve()
    try:
        with loading:
            loading.enter_context(line.outside_the_case())
            os.chdir(request["cwd"])
            os.environ.update(request["env"])
            program.load(serve)
    except BaseException as error:
        line.send(json.dumps(worker_calls.describe_import_error(error, program.setup["root"])))


def fork_worker(control: socket.socket, fds: list[int], program: Program) -> int:
    channel, log = fds
    pid = os.fork()
    if pid == 0:
        try:
            os.setpgid(0, 0)
            control.close()
            os.dup2(log, 1)
            os.dup2(log, 2)
            os.close(log)
            if "numpy.random" in sys.modules:
                sys.modules["numpy.random"].seed()  # Unlike `random`, it would repeat itself in every worker.
            if "tempfile" in sys.modules:
                sys.modules["tempfile"].tempdir = None  # type: ignore[attr-defined]
            work(channel, program)
        finally:
            os._exit(0)
    with contextlib.suppress(OSError):
        os.setpgid(pid, pid)
    return pid


def reap(pid: int) -> int:
    with contextlib.suppress(OSError):
        os.killpg(pid, signal.SIGKILL)
    try:
        return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
    except ChildProcessError:
        return 0


def open_files() -> int:
    """How many files and sockets are open, apart from logs, which processes can share."""
    if sys.platform != "linux":
        return 0
    handlers = getattr(sys.modules.get("logging"), "_handlerList", [])
    logs = sum(bool(getattr(each(), "baseFilename", None) and each().stream) for each in handlers)
    return len(os.listdir("/proc/self/fd")) - logs


def keep_no_bytecode() -> None:
    """Stops Python caching the user's bytecode, which goes by size and second and could hide an edit."""
    loader: Any = importlib.machinery.SourceFileLoader
    write, is_own = loader.set_data, worker_calls.is_under_test
    loader.set_data = lambda self, path, *a, **k: None if is_own(path) else write(self, path, *a, **k)


def _send(control: socket.socket, message: dict[str, Any]) -> None:
    control.sendall(json.dumps(message).encode() + b"\n")


def nurse(control: socket.socket, program: Program, files: int) -> None:
    workers: set[int] = set()
    gc.freeze()  # Else each worker's first collection would copy all that the import has loaded.
    try:
        # Threads do not survive a fork, and workers must not share a connection.
        is_alone = threading.active_count() == 1 and open_files() <= files + program.spare_files
        _send(control, {"forkable": sys.platform == "linux" and is_alone})
        while True:
            message, fds, _, _ = socket.recv_fds(control, 64, 2)
            if not message:
                break
            if fds:
                try:
                    pid = fork_worker(control, fds, program)
                except OSError as error:
                    _send(control, {"errno": error.errno})
                    continue
                finally:
                    for descriptor in fds:
                        os.close(descriptor)
                workers.add(pid)
                _send(control, {"pid": pid})
            else:
                workers.discard(int(message))
                _send(control, {"code": reap(int(message))})
    finally:  # Also when evalgate was killed.
        for pid in workers:
            reap(pid)
        os.killpg(0, signal.SIGKILL)


def main(kind: type[Program] = Program) -> None:
    setup = json.loads(sys.argv.pop())
    control = socket.socket(fileno=setup["control"])
    control.set_inheritable(False)
    own_folder = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [setup["root"], *(entry for entry in sys.path if os.path.realpath(entry) != own_folder)]
    keep_no_bytecode()
    if setup["is_watched"]:
        worker_calls.watch_files()
    program = kind(setup)
    go_on = functools.partial(nurse, control, program, open_files())
    try:
        program.load(go_on) if setup["preload"] else go_on()
    except BaseException as error:
        _send(control, worker_calls.describe_import_error(error, setup["root"]))


if __name__ == "__main__":
    main()
