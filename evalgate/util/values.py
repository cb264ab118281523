"""JSON values, and the text that stands for them."""

import contextlib
import hashlib
import json
import math
from collections.abc import Mapping
from typing import Any, TypeAlias

import pydantic_core

Json: TypeAlias = Any

to_json = json.JSONEncoder(ensure_ascii=False).encode
_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


class WrittenNumber(float):
    """A number that remembers its spelling, so that `2.50` stays `2.50` for text scorers."""

    text: str


def written_number(text: str) -> WrittenNumber | str:
    number = WrittenNumber(text)
    number.text = text
    return number if math.isfinite(number) else text


class Cell(str):
    """A table cell's text that may hold JSON (a table's only way to hold a list) or carry a warning."""

    warning: str | None = None

    def as_json(self) -> Json:
        """The cell parsed as JSON, or None if it is not JSON."""
        try:
            return json.loads(self)
        except (ValueError, RecursionError):
            return None


def as_text(value: Json) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, WrittenNumber):
        return value.text
    return "" if value is None else to_json(value)


def looks_like_json(value: Json) -> bool:
    """Whether it is text that begins as a mapping or a list does."""
    return isinstance(value, str) and value.lstrip().startswith(("{", "["))


def parsed(value: Json) -> Json:
    """Parses text that holds a JSON mapping or list. Any other value stays as it is."""
    if looks_like_json(value):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def as_list(given: Json) -> Json:
    """Wraps a lone text in a list. Any other value stays as it is."""
    return [given] if isinstance(given, str) else given


def as_items(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def packed(value: Json) -> str:
    """Compact JSON, quickly, for what is written once a case. It must have been through `redact_json`."""
    return pydantic_core.to_json(value).decode()


def is_blank(value: Json) -> bool:
    return value is None or (isinstance(value, str) and (not value or value.isspace()))


def is_list_of_texts(value: Json) -> bool:
    items = value if isinstance(value, list) else []
    return bool(items) and all(isinstance(item, str) and item.strip() for item in items)


def is_number(value: Json) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def same_json(left: Json, right: Json) -> bool:
    """Equality in which `true` is not 1."""
    if isinstance(left, dict) and isinstance(right, dict):
        return left.keys() == right.keys() and all(same_json(left[key], right[key]) for key in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(map(same_json, left, right))
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)


def digest(*values: Json, length: int = 16) -> str:
    return hashlib.sha256(_canonical(values).encode()).hexdigest()[:length]


def first_of(mapping: Json, *keys: str) -> Json:
    """The first value under one of the keys that is not None. None also for what is no mapping."""
    found = (mapping[key] for key in keys if isinstance(mapping, dict) and mapping.get(key) is not None)
    return next(found, None)


def without_nulls(mapping: Mapping[str, Json]) -> Json:
    return {key: value for key, value in mapping.items() if value is not None}
