"""Prompt and body templates. Case data is only ever a value in them, never itself a template."""

import functools
import re
from typing import TYPE_CHECKING, Any

from evalgate.model.case import Case, may_be_answer, target_input, target_view
from evalgate.support.values import Json, as_text, listed
from evalgate.usercode.context import TrialContext

if TYPE_CHECKING:
    import jinja2

_ONE_EXPRESSION = re.compile(r"\{\{((?:(?!\}\}).)*)\}\}", re.DOTALL)


@functools.cache
def _environment() -> "jinja2.Environment":
    from jinja2 import StrictUndefined, Undefined
    from jinja2.sandbox import ImmutableSandboxedEnvironment

    class Environment(ImmutableSandboxedEnvironment):
        def getattr(self, obj: Any, attribute: str) -> Any:
            # `input.items` means the key, not the method.
            return (
                obj[attribute]
                if isinstance(obj, dict) and attribute in obj
                else super().getattr(obj, attribute)
            )

    def finalize(value: Any) -> Any:
        return value if isinstance(value, Undefined) else as_text(value)

    return Environment(undefined=StrictUndefined, keep_trailing_newline=True, finalize=finalize)


@functools.cache
def _template(source: str) -> "jinja2.Template":
    return _environment().from_string(source)


@functools.cache
def _expression(source: str) -> Any:
    return _environment().compile_expression(source, undefined_to_none=False)


def _variables(case: Case, context: TrialContext | None) -> dict[str, Json]:
    metadata = target_view(case, 0)["metadata"]
    if case.is_conversation:
        said = context.input if context else [{"role": "user", "content": ""}]
        session = context.session if context else ""
        return {
            **metadata,
            "input": said,
            "message": said[-1]["content"],
            "session": session,
            "metadata": metadata,
        }
    # As in a conversation of one turn, so that one template serves both kinds of case.
    usual = {"message": target_input(case), "session": context.session if context else ""}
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
    """With `keep_types`, a value that is one `{{ expression }}` stays a list, number or mapping.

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
