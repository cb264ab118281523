"""Loads and calls a user's function, in the user's own Python (3.9 or later, standard library only)."""

from __future__ import annotations

import contextlib
import dis
import functools
import importlib
import inspect
import json
import os
import sys
import traceback
from collections.abc import AsyncIterable, Callable, Iterator
from types import SimpleNamespace
from typing import Any

if __package__:
    from evalgate.process.worker.worker_values import StreamedText, input_reader
else:
    from worker_values import StreamedText, input_reader  # type: ignore[import-not-found, no-redef]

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
    """Like `jsonable`, but takes any object: a target with `fields` needs only parts of its value."""
    with contextlib.suppress(TypeError):
        return jsonable(value)
    if isinstance(value, (set, frozenset)):
        return sorted(value, key=str)
    attributes = {name: each for name, each in getattr(value, "__dict__", {}).items() if name[:1] != "_"}
    return attributes or str(value)


_encode = json.JSONEncoder(default=jsonable, ensure_ascii=False).encode
_encode_any = json.JSONEncoder(default=any_jsonable, ensure_ascii=False).encode


def _http_status(error: BaseException) -> int | None:
    """The error's HTTP status, as requests, httpx, urllib, aiohttp and the SDKs on them each give it."""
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
    """The function's bytecode. Unlike the source, it tells whether `python -O` has removed the assertions."""
    function = inspect.unwrap(getattr(function, "func", function))
    code = getattr(function, "__code__", None) or getattr(type(function).__call__, "__code__", None)
    return list(dis.get_instructions(code)) if code else []


def _asserts(function: Callable[..., Any]) -> bool:
    """Whether the function asserts, with the statement or with a call such as assertEqual."""
    named = (
        each for each in _instructions(function) if each.opname != "LOAD_CONST" and "FAST" not in each.opname
    )
    return any("assert" in f"{each.opname} {each.argrepr}".lower() for each in named)


def _returns_a_value(function: Callable[..., Any]) -> bool:
    instructions = _instructions(function)
    for before, each in zip(instructions, instructions[1:]):  # noqa: B905, RUF007
        loaded = each if each.opname == "RETURN_CONST" else before
        is_none = "CONST" in loaded.opname and loaded.argval is None
        if each.opname.startswith(("RETURN_VALUE", "RETURN_CONST")) and not is_none:
            return True
    return False


def passes_by_silence(scorer: Callable[..., Any]) -> bool:
    """Whether a scorer only asserts. Any other that returns nothing has a bug, which must not score 1."""
    return _asserts(scorer) and not _returns_a_value(scorer)


def failed_assertion(scorer: Callable[..., Any], error: BaseException) -> dict[str, Any] | None:
    """The score, if the error is the scorer's way of giving one."""
    if not (isinstance(error, AssertionError) and _asserts(scorer)):
        return None
    reason = str(error) or traceback.extract_tb(error.__traceback__)[-1].line or "An assertion failed."
    return {"score": 0, "reason": reason}


def is_under_test(path: str) -> bool:
    """Whether a file is the user's own, and no installed package's or Python's."""
    return not ("-packages" in path or path.startswith(os.path.dirname(os.__file__)))


opened: dict[str, bool] = {}  # By path, whether that was during the import.


def watch_files() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        is_read = event == "open" and not arguments[2] & os.O_ACCMODE
        if is_read and isinstance(arguments[0], (str, os.PathLike)):
            path = os.path.abspath(arguments[0])
            if not path.endswith((".py", ".pyc")):
                opened.setdefault(path, False)

    sys.addaudithook(note)


def load(name: str) -> Callable[..., Any]:
    module, _, attributes = name.partition(":")
    imported = importlib.import_module(module.removesuffix(".py").strip("./").replace("/", "."))
    *path, last = attributes.split(".")
    owner: Any = functools.reduce(getattr, path, imported)
    if isinstance(owner, type) and inspect.isfunction(inspect.getattr_static(owner, last, None)):
        owner = owner()  # A method needs an instance.
    function = getattr(owner, last)
    if not callable(function):
        raise TypeError(f"{attributes} is not a function")
    opened.update(dict.fromkeys(opened, True))
    return function  # type: ignore[no-any-return]


def describe_import_error(error: BaseException, root: str) -> dict[str, Any]:
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if frame.filename.startswith(root + os.sep) and is_under_test(frame.filename)
        if os.path.dirname(frame.filename) != os.path.dirname(__file__)
    ]
    place = f" ({os.path.relpath(frames[-1].filename, root)}:{frames[-1].lineno})" if frames else ""
    return {"unloadable": describe(error), "place": place, "environment": dict(os.environ)}


@functools.cache
def event_loop() -> Any:
    """One loop for the worker's life, since an async client is tied to the loop that it first ran on."""
    import asyncio

    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    return loop


class Call:
    """How a function is to be called."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function, self.takes_case = function, takes_case(function)
        self.read_input = input_reader(function)


def answer(call: Call, request: dict[str, Any], limit: int) -> str:
    function = call.function
    try:
        os.chdir(request["cwd"])
        os.environ.update(request["env"])
        given = request["value"] if request["is_scorer"] else call.read_input(request["value"])
        value = function(given, CaseView(**request["case"])) if call.takes_case else function(given)
        if not isinstance(value, str):
            value = event_loop().run_until_complete(value) if inspect.isawaitable(value) else value
            if isinstance(value, AsyncIterable):
                value = event_loop().run_until_complete(StreamedText(limit).of_async(value))
            value = StreamedText(limit).of(value) if isinstance(value, Iterator) else value
        if value is None and request["is_scorer"] and passes_by_silence(function):
            value = True
        reply = (_encode_any if request["any_object"] else _encode)({"value": value})
        return reply if len(reply) <= limit else json.dumps({"too_large": True})
    except BaseException as error:
        score = request["is_scorer"] and failed_assertion(function, error)
        return json.dumps(
            {"value": score} if score else {"raised": describe(error), "environment": dict(os.environ)}
        )
