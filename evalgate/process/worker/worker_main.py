"""Runs a user's function for evalgate, in the user's own interpreter (3.9 or later, standard library only).

The process begins as a nursery: it imports the function once, then forks a worker for each request on
its control socket. A worker answers one JSON line with another.
"""

from __future__ import annotations

import contextlib
import dis
import functools
import gc
import importlib
import importlib.machinery
import inspect
import json
import os
import signal
import socket
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

LONGEST_MESSAGE = 20_000


class CaseView(SimpleNamespace):
    """Reads as `case.id` and as `case["id"]`."""

    session, turn = None, 1  # Outside a conversation.

    def __getitem__(self, name: str) -> Any:
        return vars(self)[name]

    def get(self, name: str, default: Any = None) -> Any:
        return vars(self).get(name, default)


def takes_case(function: Callable[..., Any]) -> bool:
    """Whether there is a second parameter for the case. One with a default must be named `case`."""
    try:
        parameters = list(inspect.signature(function).parameters.values())
    except (TypeError, ValueError):
        return False
    positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD)]
    return len(positional) > 1 and (
        positional[1].default is inspect.Parameter.empty or positional[1].name == "case"
    )


def jsonable(value: Any) -> Any:
    """The `default` of json.dumps: pydantic models, dataclasses and NumPy's numbers."""
    if hasattr(value, "model_dump"):
        try:
            return value.model_dump(mode="json")
        except ValueError:  # It holds something that only this function knows.
            return value.model_dump()
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if hasattr(value, "tolist"):
        return value.tolist()
    raise TypeError(f"returned a {type(value).__name__}; return text or a JSON value, or set `target.fields`")


def any_jsonable(value: Any) -> Any:
    """For a target with `fields`, of whose value only parts are wanted."""
    with contextlib.suppress(TypeError):
        return jsonable(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    attributes = {name: each for name, each in getattr(value, "__dict__", {}).items() if name[:1] != "_"}
    return attributes or str(value)


_encode = json.JSONEncoder(default=jsonable, ensure_ascii=False).encode
_encode_any = json.JSONEncoder(default=any_jsonable, ensure_ascii=False).encode


def _http_status(error: BaseException) -> int | None:
    """As requests, httpx, urllib, aiohttp and the SDKs built on them each give it."""
    for holder in (error, getattr(error, "response", None)):
        for name in ("status_code", "status", "code"):
            status = getattr(holder, name, None)
            if isinstance(status, int) and 400 <= status < 600:
                return status
    return None


def describe(error: BaseException) -> dict[str, Any]:
    """The error's type and message, and the types and HTTP status of the errors behind it."""
    types, status, causes = [], None, [error]
    for _ in range(50):
        if not causes:
            break
        cause = causes.pop()
        types += [f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(cause).__mro__]
        with contextlib.suppress(Exception):  # Its attributes may be anything.
            status = status or _http_status(cause)
            behind = (cause.__cause__ or cause.__context__, *getattr(cause, "exceptions", ()))
            causes += [each for each in behind if isinstance(each, BaseException)]
    code = error.code if isinstance(error, SystemExit) and isinstance(error.code, int) else None
    message = str(error)[:LONGEST_MESSAGE]
    return {
        "type": type(error).__name__,
        "message": message,
        "types": types,
        "status": status,
        "exit_code": code,
    }


def _instructions(function: Callable[..., Any]) -> list[dis.Instruction]:
    """The bytecode tells what the source cannot: whether `python -O` has dropped the assertions."""
    function = inspect.unwrap(getattr(function, "func", function))
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return list(dis.get_instructions(code)) if code else []


def _asserts(function: Callable[..., Any]) -> bool:
    """With the statement, or with a call such as assertEqual."""
    named = (
        each for each in _instructions(function) if each.opname != "LOAD_CONST" and "FAST" not in each.opname
    )
    return any("assert" in f"{each.opname} {each.argrepr}".lower() for each in named)


def _returns_a_value(function: Callable[..., Any]) -> bool:
    instructions = _instructions(function)
    for before, each in zip(instructions, instructions[1:]):  # noqa: B905, RUF007
        loaded = each if each.opname == "RETURN_CONST" else before
        if each.opname.startswith(("RETURN_VALUE", "RETURN_CONST")) and not (
            "CONST" in loaded.opname and loaded.argval is None
        ):
            return True
    return False


def passes_by_silence(scorer: Callable[..., Any]) -> bool:
    """One that only asserts. Any other that returns nothing has a bug, which must not score 1."""
    return _asserts(scorer) and not _returns_a_value(scorer)


def failed_assertion(scorer: Callable[..., Any], error: BaseException) -> dict[str, Any] | None:
    """The score, if the error is the scorer's way of giving one."""
    if not (isinstance(error, AssertionError) and _asserts(scorer)):
        return None
    return {
        "score": 0,
        "reason": str(error) or traceback.extract_tb(error.__traceback__)[-1].line or "An assertion failed.",
    }


def _is_users(path: str, root: str) -> bool:
    return os.path.abspath(path).startswith(root + os.sep) and "site-packages" not in path


_opened: dict[str, bool] = {}  # By path, whether that was during the import.


def watch_files() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        is_read = event == "open" and not arguments[2] & os.O_ACCMODE
        if is_read and isinstance(arguments[0], (str, os.PathLike)):
            path = os.path.abspath(arguments[0])
            if not path.endswith((".py", ".pyc")):
                _opened.setdefault(path, False)

    sys.addaudithook(note)


def load(name: str) -> Callable[..., Any]:
    module, _, attributes = name.partition(":")
    imported = importlib.import_module(module.removesuffix(".py").strip("./").replace("/", "."))
    function: Any = functools.reduce(getattr, attributes.split("."), imported)
    if not callable(function):
        raise TypeError(f"{attributes} is not a function")
    _opened.update(dict.fromkeys(_opened, True))
    return function  # type: ignore[no-any-return]


def describe_import_error(error: BaseException, root: str) -> dict[str, Any]:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if _is_users(frame.filename, root)]
    frames = [frame for frame in frames if frame.filename != __file__ and not frame.filename.startswith("<")]
    place = f" ({os.path.relpath(frames[-1].filename, root)}:{frames[-1].lineno})" if frames else ""
    return {"unloadable": describe(error), "place": place, "environment": dict(os.environ)}


@functools.cache
def event_loop() -> Any:
    """One loop for the worker's life, since an async client is tied to the loop that it first ran on."""
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


def answer(function: Callable[..., Any], with_case: bool, request: dict[str, Any], limit: int) -> str:
    try:
        os.chdir(request["cwd"])
        for name, setting in request["env"].items():
            os.environ[name] = setting
        arguments = (request["value"], CaseView(**request["case"])) if with_case else (request["value"],)
        value = function(*arguments)
        if not isinstance(value, str) and inspect.isawaitable(value):
            value = event_loop().run_until_complete(value)
        if value is None and request["is_scorer"] and passes_by_silence(function):
            value = True
        reply = (_encode_any if request["any_object"] else _encode)({"value": value})
        return reply if len(reply) <= limit else json.dumps({"too_large": True})
    except BaseException as error:
        score = request["is_scorer"] and failed_assertion(function, error)
        return json.dumps(
            {"value": score} if score else {"raised": describe(error), "environment": dict(os.environ)}
        )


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
        """None when there is no more to do."""
        return json.loads(self._requests.readline().decode() or "null")

    @contextlib.contextmanager
    def outside_the_case(self) -> Iterator[None]:
        """What happens within is off the case's clock, and its model calls belong to no case."""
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
        """`then` never returns."""
        self.function = load(self.setup["function"])
        then()

    def serve(self, line: Line, request: Any) -> None:
        assert self.function
        with_case = takes_case(self.function)
        while request:
            reply = answer(self.function, with_case, request, self.setup["limit"])
            if _opened:
                reply = f'{reply[:-1]}, "opened": {json.dumps(_opened)}}}'
                _opened.clear()
            line.send(reply[:-1] + ', "spent": true}' if self.is_spent() else reply)
            request = line.receive()

    def is_spent(self) -> bool:
        """The next case would fail on its first print."""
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
        line.send(json.dumps(describe_import_error(error, program.setup["root"])))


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


def is_under_test(path: str) -> bool:
    return not ("-packages" in path or path.startswith(os.path.dirname(os.__file__)))


def keep_no_bytecode() -> None:
    """Cached bytecode goes by size and second, so it could hide an edit to the code under test."""
    loader: Any = importlib.machinery.SourceFileLoader
    write = loader.set_data
    loader.set_data = lambda self, path, *a, **k: None if is_under_test(path) else write(self, path, *a, **k)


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
        watch_files()
    program = kind(setup)
    go_on = functools.partial(nurse, control, program, open_files())
    try:
        program.load(go_on) if setup["preload"] else go_on()
    except BaseException as error:
        _send(control, describe_import_error(error, setup["root"]))


if __name__ == "__main__":
    main()
