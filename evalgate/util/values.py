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
    """The text of a table's cell, where there is more to know: a table has no other way to hold a list."""

    warning: str | None = None

    def as_json(self) -> Json:
        """None if it is not JSON."""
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
    """A mapping or list, also where it is given as JSON text. Any other text stays as it is."""
    if looks_like_json(value):
        with contextlib.suppress(ValueError, RecursionError):
            return json.loads(value)
    return value


def as_list(given: Json) -> Json:
    """Where one text may stand for a list of them."""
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
    """The first value that it has under one of the keys, if it is a mapping at all."""
    found = (mapping[key] for key in keys if isinstance(mapping, dict) and mapping.get(key) is not None)
    return next(found, None)


def without_nulls(mapping: Mapping[str, Json]) -> Json:
    return {key: value for key, value in mapping.items() if value is not None}
