"""The kinds of target that eval.yml can name. The key that is present tells which."""

from collections.abc import Collection
from typing import Annotated, Any

from evalgate.targets.agent import AgentTarget
from evalgate.targets.base import TargetSettings
from evalgate.targets.command import CommandTarget
from evalgate.targets.function import NodeTarget, PythonTarget
from evalgate.targets.http import HttpTarget
from evalgate.targets.model import ModelTarget
from evalgate.targets.pytest import PytestTarget
from evalgate.targets.run import RunTarget
from evalgate.targets.stored import LangSmithTarget, OutputsTarget, ResultsTarget
from evalgate.util.phrases import suggest
from evalgate.util.sections import key_error, one_of

KINDS: dict[str, type[TargetSettings]] = {
    "python": PythonTarget,
    "node": NodeTarget,
    "pytest": PytestTarget,
    "command": CommandTarget,
    "http": HttpTarget,
    "agent": AgentTarget,
    "model": ModelTarget,
    "run": RunTarget,
    "outputs": OutputsTarget,
    "results": ResultsTarget,
    "langsmith": LangSmithTarget,
}


def kinds_in(target: Collection[str]) -> list[str]:
    """The kinds that these keys name. Beside `agent`, `model` is an option and no kind."""
    named = [key for key in KINDS if key in target]
    options = {field for kind in named for field in KINDS[kind].model_fields if field != kind}
    return [key for key in named if key not in options]


def _kind_of(value: Any) -> type[TargetSettings]:
    keys = kinds_in(value) if isinstance(value, dict) else []
    if len(keys) == 1:
        return KINDS[keys[0]]
    for key in value if isinstance(value, dict) and not keys else ():
        if not any(key in kind.model_fields for kind in KINDS.values()):
            raise key_error(key, f"unknown key. {suggest(key, KINDS)}")
    raise ValueError(f"needs exactly one of the keys {', '.join(KINDS)}, as in `python: app:answer`.")


AnyTarget = Annotated[TargetSettings, one_of(KINDS.values(), _kind_of)]
