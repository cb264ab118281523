"""Prompt and body templates. Case data is only ever a value in them, never itself a template."""

import functools
import re
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.sandbox import ImmutableSandboxedEnvironment

from evalgate.core.case import Case, may_be_answer, target_input, target_view
from evalgate.process.context import TrialContext
from evalgate.util.phrases import listed
from evalgate.util.values import Json, as_text

_ONE_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)


class _Sandbox(ImmutableSandboxedEnvironment):
    def getattr(self, obj: Any, attribute: str) -> Any:
        is_key = isinstance(obj, dict) and attribute in obj  # `input.items` means the key, not the method.
        return obj[attribute] if is_key else super().getattr(obj, attribute)


def _written(value: Any) -> Any:
    return value if isinstance(value, Undefined) else as_text(value)


_SANDBOX = _Sandbox(undefined=StrictUndefined, keep_trailing_newline=True, finalize=_written)
_template = functools.cache(_SANDBOX.from_string)
_expression = functools.cache(functools.partial(_SANDBOX.compile_expression, undefined_to_none=False))


def _variables(case: Case, context: TrialContext | None) -> dict[str, Json]:
    metadata = target_view(case, 0)["metadata"]
    usual = {"session": context.session if context else "", "message": target_input(case)}
    if case.is_conversation:
        said = context.input if context else [{"role": "user", "content": ""}]
        return {**metadata, **usual, "input": said, "message": said[-1]["content"], "metadata": metadata}
    # A template may still ask by name for a variable that a check refers to.
    own = case.input if isinstance(case.input, dict) else {}
    own = {name: value for name, value in own.items() if not (name in case.withheld and may_be_answer(name))}
    return {**usual, **metadata, **own, "input": target_input(case), "metadata": metadata}


def _fill(template: Json, variables: dict[str, Json], keep_types: bool) -> Json:
    if isinstance(template, dict):
        return {key: _fill(value, variables, keep_types) for key, value in template.items()}
    if isinstance(template, list):
        return [_fill(value, variables, keep_types) for value in template]
    if not isinstance(template, str):
        return template
    text = _template(template).render(variables)
    alone = _ONE_EXPRESSION.fullmatch(template) if keep_types else None
    return _expression(alone[1].strip("-"))(variables) if alone else text


def columns_in(templates: Json, case: Case) -> list[str]:
    """The keys of the case's metadata that the templates name."""
    text = " ".join(re.findall(r"(?s)\{[{%].*?[}%]\}", as_text(templates)))
    whole = re.search(r"\bmetadata\b(?![.\[])", text)
    return [key for key in target_view(case, 0)["metadata"] if whole or key in text]


def fill(
    template: Json, case: Case, key: str, context: TrialContext | None = None, *, keep_types: bool = False
) -> Json:
    """Fills in a template. With `keep_types`, a lone `{{ expression }}` stays a list, number or mapping.

    Without a context it is a trial fill, before anything runs.
    """
    variables = _variables(case, context)
    try:
        return _fill(template, variables, keep_types)
    except Exception as error:
        raise ValueError(
            f"target.{key} cannot be filled in: {error}. It sees {listed(sorted(variables), 12)}, "
            "and never the expected answer. Pass on another column with `columns: {metadata: [NAME]}`."
        ) from None
