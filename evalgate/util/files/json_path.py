"""Paths into JSON values."""

import functools
import re
from typing import Annotated

import jmespath
from jmespath.parser import ParsedResult
from pydantic import AfterValidator

from evalgate.util.sections import Text
from evalgate.util.values import Json

_DOTTED = re.compile(r"[\w$@ -]+(\.[\w$@ -]+)*")


@functools.cache
def compile_path(path: str) -> ParsedResult:
    """Compiles a dotted path such as `items.0.name`, or a JMESPath expression. Raises ValueError."""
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
    """The value at the path, or None if there is none."""
    if isinstance(value, dict) and path in value:
        return value[path]
    try:
        return compile_path(path).search(value)
    except ValueError:
        return None


JsonPath = Annotated[Text, AfterValidator(lambda path: compile_path(path) and path)]
