"""The kinds of target that eval.yml can name. The key that is present tells which."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Discriminator, Tag

from evalgate.support.phrases import suggest
from evalgate.support.sections import key_error
from evalgate.targets.command import CommandTarget
from evalgate.targets.http import HttpTarget
from evalgate.targets.model import ModelTarget
from evalgate.targets.python import PythonTarget
from evalgate.targets.stored import LangSmithTarget, OutputsTarget, ResultsTarget

KEYS = ("python", "command", "http", "model", "outputs", "results", "langsmith")


def _has_one_kind(value: Any) -> Any:
    keys = [key for key in KEYS if key in value] if isinstance(value, dict) else []
    if len(keys) == 1:
        return value
    for key in value if isinstance(value, dict) and not keys else ():
        if key not in HttpTarget.model_fields and key not in ModelTarget.model_fields:
            raise key_error(key, f"unknown key. {suggest(key, KEYS)}")
    raise ValueError(f"needs exactly one of the keys {', '.join(KEYS)}, as in `python: app:answer`.")


AnyTarget = Annotated[
    Annotated[PythonTarget, Tag("<python>")]
    | Annotated[CommandTarget, Tag("<command>")]
    | Annotated[HttpTarget, Tag("<http>")]
    | Annotated[ModelTarget, Tag("<model>")]
    | Annotated[OutputsTarget, Tag("<outputs>")]
    | Annotated[ResultsTarget, Tag("<results>")]
    | Annotated[LangSmithTarget, Tag("<langsmith>")],
    Discriminator(lambda value: next((f"<{key}>" for key in KEYS if key in dict(value)), None)),
    BeforeValidator(_has_one_kind),
]
