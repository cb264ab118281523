"""The types of value that the sections of eval.yml share."""

import re
import unicodedata
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from evalgate.support.values import as_text


def _scalar_as_text(value: Any) -> Any:
    return as_text(value) if isinstance(value, int | float) else value


def _any_case_boolean(value: Any) -> Any:
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


def _command(value: Any) -> Any:
    command = list(map(_scalar_as_text, value)) if isinstance(value, list) else _scalar_as_text(value)
    words = command if isinstance(command, list) else [command]
    if not words or not all(isinstance(word, str) for word in words) or not words[0].strip():
        raise ValueError("should be a shell line, or a list such as [python, app.py].")
    return command


def _function_name(value: Any) -> Any:
    if isinstance(value, str) and not re.fullmatch(r"[^:\s]+:[\w.]+", value):
        raise ValueError(f"should be module:function, such as app.bot:answer, not {value!r}.")
    return value


def _suite_name(value: Any) -> Any:
    name = _scalar_as_text(value)
    name = unicodedata.normalize("NFC", name) if isinstance(name, str) else name
    if isinstance(name, str) and ("--" in name or not re.fullmatch(r"\w([\w. -]{0,78}\w)?", name)):
        raise ValueError(
            "names a folder and an artifact, so use up to 80 letters, digits, '.', '_' and single '-'."
        )
    return name


Text = Annotated[str, BeforeValidator(_scalar_as_text)]
Flag = Annotated[bool, BeforeValidator(_any_case_boolean)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Command = Annotated[str | list[str], BeforeValidator(_command)]
FunctionName = Annotated[str, BeforeValidator(_function_name)]
SuiteName = Annotated[str, BeforeValidator(_suite_name)]
