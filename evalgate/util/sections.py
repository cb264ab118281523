"""What the sections of eval.yml are made of: their base, and the types of value that they share."""

import functools
import operator
import re
import unicodedata
from collections.abc import Callable, Collection
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    TypeAdapter,
    ValidationInfo,
    model_validator,
)
from pydantic.json_schema import JsonSchemaValue
from pydantic_core import CoreSchema, PydanticCustomError, core_schema

from evalgate.util.phrases import suggest
from evalgate.util.values import as_items, as_list, as_text

# Validation context for settings read from a report, which a later version may have written.
STORED = {"stored": True}


def key_error(key: str | int, message: str) -> PydanticCustomError:
    """An error that a section raises about one of its keys, so that the key's own line is named."""
    return PydanticCustomError("key", "{message}", {"key": key, "message": message})


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys_only(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        keys = [field.alias or name for name, field in cls.model_fields.items()]
        if info.context == STORED:
            return {key: value for key, value in data.items() if key in keys}
        for key, value in data.items():
            if key not in keys:
                raise key_error(key, f"unknown key. {suggest(str(key), keys)}")
            if value is None:
                raise key_error(key, "has no value. Give one, or remove the key.")
        return data


def _scalar_as_text(value: Any) -> Any:
    return as_text(value) if isinstance(value, int | float) else value


def _any_case_boolean(value: Any) -> Any:
    return {"true": True, "false": False}.get(value.lower(), value) if isinstance(value, str) else value


def _only_false(value: Any) -> Any:
    if value is not False:  # To Python, 0 is false too.
        raise ValueError("should be a number, or false.")
    return value


def _command(value: Any) -> Any:
    command = list(map(_scalar_as_text, value)) if isinstance(value, list) else _scalar_as_text(value)
    words = as_items(command)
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
Off = Annotated[Literal[False], BeforeValidator(_only_false)]
Share = Annotated[float, Field(ge=0, le=1)]
Positive = Annotated[float, Field(gt=0)]
NotNegative = Annotated[float, Field(ge=0)]
Command = Annotated[str | list[str], BeforeValidator(_command)]
Texts = Annotated[list[Text], BeforeValidator(as_list, json_schema_input_type=list[str] | str)]
FunctionName = Annotated[str, BeforeValidator(_function_name)]
SuiteName = Annotated[str, BeforeValidator(_suite_name)]


def _file_and_export(value: str) -> str:
    if not re.fullmatch(r"[^:]+\.\w+:[\w$.]+", value):
        raise ValueError(f"should be file:function, such as app/bot.mjs:answer, not {value!r}.")
    return value


ExportName = Annotated[Text, AfterValidator(_file_and_export)]


def one_of(kinds: Collection[type[Strict]], kind_of: Callable[[Any], type[Strict]]) -> GetPydanticSchema:
    """Validates a value as the kind that it names. Building a union of them all would slow every start."""

    def validate(value: Any) -> Strict:
        return kind_of(value).model_validate(value)

    def describe(_: CoreSchema, handler: GetJsonSchemaHandler) -> JsonSchemaValue:
        return handler(TypeAdapter(functools.reduce(operator.or_, kinds)).core_schema)

    return GetPydanticSchema(lambda *_: core_schema.no_info_plain_validator_function(validate), describe)
