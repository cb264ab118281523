"""Gives a function its input in the type that it names, and joins the stream that it returns."""

from __future__ import annotations

import contextlib
import enum
import functools
import importlib
import inspect
import json
import sys
import typing
from collections.abc import AsyncIterable, Callable, Iterator
from types import SimpleNamespace
from typing import Any


def _needs_building(kind: Any) -> bool:
    """Whether a type has values that JSON has not, such as a model's or a date."""
    if arguments := typing.get_args(kind):
        return any(map(_needs_building, arguments))
    if isinstance(kind, type) and issubclass(kind, dict):  # A TypedDict may be given more than it names.
        return any(map(_needs_building, typing.get_type_hints(kind).values()))
    return isinstance(kind, type) and kind.__module__ not in ("builtins", "typing", "collections.abc")


def _built(kind: Any, value: Any) -> Any:
    """Builds a dataclass, a TypedDict, an enum or a number without pydantic."""
    if hasattr(kind, "__dataclass_fields__") and isinstance(value, dict):
        hints = typing.get_type_hints(kind)
        return kind(**{name: _built(hints.get(name), each) for name, each in value.items()})
    if typing.get_origin(kind) is list and isinstance(value, list):
        return [_built(typing.get_args(kind)[0], each) for each in value]
    if isinstance(kind, type) and issubclass(kind, dict) and isinstance(value, dict):
        hints = typing.get_type_hints(kind)
        return {name: _validator(hints.get(name))(each) for name, each in value.items()}
    is_number = kind in (int, float) and isinstance(value, str)
    return kind(value) if is_number or isinstance(kind, enum.EnumMeta) else value


def _validator(kind: Any) -> Any:
    with contextlib.suppress(Exception):  # There is no pydantic, or it has no schema for the type.
        if kind is not None:
            return importlib.import_module("pydantic").TypeAdapter(kind).validate_python
    return functools.partial(_built, kind)


def _required_fields(kind: Any) -> list[str]:
    """Those of a model or a dataclass. A text stands for the only one."""
    is_record = hasattr(kind, "__dataclass_fields__") or "root" not in getattr(kind, "model_fields", ["root"])
    parameters = inspect.signature(kind).parameters.values() if is_record else ()
    return [
        each.name for each in parameters if each.default is each.empty and each.kind is not each.VAR_KEYWORD
    ]


def input_reader(function: Callable[..., Any]) -> Callable[[Any], Any]:
    """Gives what validates an input into the annotated type of the function's first parameter."""
    try:
        plain = inspect.unwrap(getattr(function, "func", function))
        given = next(iter(inspect.signature(function).parameters.values())).annotation
        holder = SimpleNamespace(__annotations__={"input": given})  # The other hints may not resolve.
        kind = typing.get_type_hints(holder, vars(sys.modules[plain.__module__]))["input"]
        is_typed = kind is not inspect.Parameter.empty and (kind in (int, float) or _needs_building(kind))
    except Exception:
        is_typed = False
    if not is_typed:
        return lambda value: value
    validate, required = _validator(kind), _required_fields(kind)

    def read(value: Any) -> Any:
        if isinstance(value, str) and value.lstrip().startswith(("{", "[")):  # A spreadsheet's cell.
            with contextlib.suppress(ValueError):
                return validate(json.loads(value))
        if isinstance(value, str) and len(required) == 1:
            value = {required[0]: value}
        built = validate(value)
        return {**value, **built} if isinstance(built, dict) and isinstance(value, dict) else built

    return read


class StreamedText:
    """Joins the pieces of a stream, and reads no further than just past the limit."""

    def __init__(self, limit: int) -> None:
        self._data, self._limit = bytearray(), limit

    def _has_room_after(self, piece: Any) -> bool:
        if not isinstance(piece, (str, bytes, type(None))):  # None is the last delta of an SDK's stream.
            kind = type(piece).__name__
            raise TypeError(f"returned a stream of {kind}; yield text, or return the whole answer")
        self._data += piece.encode(errors="replace") if isinstance(piece, str) else piece or b""
        return len(self._data) <= 4 * self._limit

    def of(self, stream: Iterator[Any]) -> str:
        all(map(self._has_room_after, stream))
        return self._data.decode(errors="replace")

    async def of_async(self, stream: AsyncIterable[Any]) -> str:
        async for piece in stream:
            if not self._has_room_after(piece):
                break
        return self._data.decode(errors="replace")
