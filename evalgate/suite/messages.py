"""Turns pydantic's errors into sentences with the file, the line and the remedy."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError
from pydantic_core import ErrorDetails

from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import clip, suggest
from evalgate.util.values import Json, to_json

T = TypeVar("T")

MAX_ERRORS = 5

_SHOULD = {
    "bool_type": "be true or false",
    "int_type": "be a whole number",
    "float_type": "be a number",
    "finite_number": "be a number",
    "string_type": "be text",
    "list_type": "be a list, with a '- ' before each item",
    "dict_type": "be a mapping of keys to values",
    "model_type": "be a mapping of keys to values",
    "greater_than": "be above {gt:g}",
    "greater_than_equal": "be at least {ge:g}",
    "less_than_equal": "be at most {le:g}",
    "too_short": "have at least one item",
    "too_long": "have at most {max_length} items",
    "string_too_short": "be some text",
}


def _has(data: Json, step: str | int) -> bool:
    return step in data if isinstance(data, dict) else isinstance(data, list) and isinstance(step, int)


def _location(error: ErrorDetails, data: Json) -> list[str | int]:
    """The keys that lead to the error in the file, without pydantic's names of union members."""
    steps: list[str | int] = []
    path = error["loc"]
    for index, step in enumerate(path):
        if _has(data, step):
            steps.append(step)
            data = data[step]
        elif error["type"] == "missing" and index == len(path) - 1:
            steps.append(step)
    return [*steps, error["ctx"]["key"]] if error["type"] == "key" else steps


def _sentence(error: ErrorDetails) -> str:
    kind, context, given = error["type"], error.get("ctx", {}), error["input"]
    if kind == "missing":
        return "is missing. Add it."
    if kind == "literal_error":
        choices = context["expected"].replace(" or ", ", ").replace("'", "").split(", ")
        return f"{clip(str(given), 40)!r} is not valid. {suggest(str(given), choices)}"
    if kind not in _SHOULD:
        return error["msg"].removeprefix("Value error, ")
    shown = clip(to_json(given) if isinstance(given, str | int | float | None) else str(given), 40)
    percent = kind == "less_than_equal" and context["le"] == 1 and given <= 100
    hint = f" For {given:g}%, write {given / 100:g}." if percent else ""
    return f"should {_SHOULD[kind].format(**context)}, not {shown}.{hint}"


def validate(adapter: TypeAdapter[T], data: Any, where: Callable[..., str], *prefix: str) -> T:
    try:
        return adapter.validate_python(data)
    except ValidationError as errors:
        lines: dict[str, str] = {}
        for error in errors.errors():
            location = [*prefix, *_location(error, data)]
            steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location)
            path = "".join(steps).lstrip(".")
            lines.setdefault(path, ": ".join(filter(None, [where(*location), path, _sentence(error)])))
        raise EvalgateError("\n".join(list(lines.values())[:MAX_ERRORS])) from None
