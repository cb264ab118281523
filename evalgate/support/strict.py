"""The base of every section of eval.yml."""

from typing import Any

from pydantic import BaseModel, ConfigDict, ValidationInfo, model_validator
from pydantic_core import PydanticCustomError

from evalgate.support.values import suggest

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
