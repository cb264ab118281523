"""Finds JSON in text, and values in JSON."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalgate.support.values import Json, written_number

if TYPE_CHECKING:
    from jmespath.parser import ParsedResult

MOST_FALSE_STARTS = 1000

_OPENING = re.compile(r'(?P<json>\{\s*["}]|\[\s*[-\d"\[\]{tfn])')
_DOTTED = re.compile(r"[\w$@ -]+(\.[\w$@ -]+)*")


def _reject(constant: str) -> Json:
    raise ValueError(f"{constant} is not JSON")


STRICT_JSON = json.JSONDecoder(parse_float=written_number, parse_constant=_reject)


class TooManyFalseStarts(ValueError):
    """The rest of the text was not searched."""


def scan(
    text: str, landmarks: re.Pattern[str] = _OPENING, decoder: json.JSONDecoder = STRICT_JSON
) -> Iterator[Json | re.Match[str]]:
    """The JSON values in prose, each where the group `json` of `landmarks` matches.

    Any other match is given as it is, unless it stands within a value.
    """
    position = false_starts = 0
    while found := landmarks.search(text, position):
        if found["json"] is None:
            position = found.end()
            yield found
            continue
        try:
            value, position = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            # Go on behind the broken part: a piece of a cut-off value is not the answer.
            position = max(getattr(error, "pos", 0), found.start() + 1)
            false_starts += 1
            if false_starts >= MOST_FALSE_STARTS:
                raise TooManyFalseStarts from None
        else:
            yield value


def _embedded(text: str) -> Iterator[Json]:
    with contextlib.suppress(TooManyFalseStarts):
        yield from scan(text)


def json_values(text: str) -> list[Json]:
    """The JSON in a text, likeliest first: all of it, else fenced blocks, then objects, then arrays."""
    try:
        return [STRICT_JSON.decode(text)]
    except (ValueError, RecursionError):
        fenced = [value for block in text.split("```")[1::2] for value in _embedded(block)]
        return fenced + sorted(_embedded(text), key=lambda value: not isinstance(value, dict))


@functools.cache
def compile_path(path: str) -> "ParsedResult":
    """A dotted path such as `items.0.name`, or a JMESPath expression. Raises ValueError."""
    import jmespath

    if _DOTTED.fullmatch(path) and path != "@":
        parts = path.split(".")
        path = " | ".join(
            f'not_null([{part}], "{part}")' if part.isdecimal() else f'"{part}"' for part in parts
        )
    try:
        return jmespath.compile(path)
    except ValueError:
        raise ValueError("should be a dotted path, such as choices.0.text.") from None


def value_at(value: Json, path: str) -> Json:
    """None if there is nothing at the path."""
    if isinstance(value, dict) and path in value:
        return value[path]
    try:
        return compile_path(path).search(value)
    except ValueError:
        return None
