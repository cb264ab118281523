"""JSON in which numbers keep their spelling, keys are unique, and depth is bounded."""

import json
import re
from collections.abc import Iterator

from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.json_scanner import Scanner, unique_keys
from evalgate.util.values import Json

_BETWEEN_ITEMS = re.compile(r"[\s,]*")
# pandas writes NaN for a blank.
_SCANNER = Scanner(unique_keys, lambda word: None if word == "NaN" else word)


def too_deep(value: Json) -> bool:
    level = [value]
    for _ in range(limits.NESTING + 1):
        containers = [item for item in level if isinstance(item, dict | list)]
        if not containers:
            return False
        level = [item for each in containers for item in (each.values() if isinstance(each, dict) else each)]
    return True


def parse_json(text: str, name: str, line: int = 1) -> Json:
    try:
        value = _SCANNER.decode(text)
        if text.count("[") + text.count("{") > limits.NESTING and too_deep(value):
            raise RecursionError
    except json.JSONDecodeError as error:
        raise EvalgateError(
            f"{name}:{line + error.lineno - 1}: this is not valid JSON: {error.msg.removesuffix(' at')} "
            f"at column {error.colno}. JSON needs straight double quotes, "
            "and allows no comment or trailing comma."
        ) from None
    except RecursionError:
        raise EvalgateError(
            f"{name}:{line}: nested more than {limits.NESTING} levels deep. Flatten it."
        ) from None
    except ValueError as error:
        raise EvalgateError(f"{name}:{line}: {str(error).partition(';')[0]}. Correct the file.") from None
    return value


def item_lines(text: str, start: int) -> Iterator[int]:
    """The line of each item of the valid JSON array that opens at `start`."""
    line, counted, position = 1, 0, start + 1
    while (gap := _BETWEEN_ITEMS.match(text, position)) and text[gap.end()] != "]":
        line += text.count("\n", counted, gap.end())
        counted = gap.end()
        yield line
        _, position = _SCANNER.raw_decode(text, counted)
