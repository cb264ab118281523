"""Turns the evaluators of a pydantic-evals dataset into scorers. One that cannot be applied is an error."""

from evalgate.scorers.evaluators import TYPES
from evalgate.suite.cases.promptfoo import scorers_for
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import clip
from evalgate.util.values import Json, as_items, as_text

_FIRST_OPTION = {"Equals": "value", "Contains": "value", "IsInstance": "type_name", "LLMJudge": "rubric"}


def _scorers(kind: str, options: dict[str, Json], expected: Json) -> list[Json] | None:
    own, first = (
        {"type": "evaluator", "kind": kind, "required": True},
        options.get(_FIRST_OPTION.get(kind, "")),
    )
    if kind == "EqualsExpected":
        return [] if expected is None else [own]
    if kind == "LLMJudge":
        return scorers_for("llm-rubric", first) or None
    if kind in ("Equals", "Contains") or (kind == "IsInstance" and as_text(first) in TYPES):
        switches = {key: options[key] for key in ("case_sensitive", "as_strings") if key in options}
        return [own | {"value": first} | switches]
    return None


def scorers_for_evaluators(evaluators: Json, expected: Json, where: str) -> list[Json]:
    """Each is written as a name, or as a name with its first option or a mapping of its options."""
    found = []
    for each in as_items(evaluators or []):
        is_named = isinstance(each, dict) and len(each) == 1
        kind, given = next(iter(each.items())) if is_named else (as_text(each), {})
        first = _FIRST_OPTION.get(kind, "")
        options = given if isinstance(given, dict) and first in given else {first: given}
        if (scorers := _scorers(kind, options, expected)) is None:
            raise EvalgateError(
                f"{where}: the evaluator {clip(kind, 60)} cannot be applied here. Let pydantic-evals run, "
                "with `target: {run: …, results: …}`, which `evalgate init` writes. To go without the file's "
                "evaluators, set `columns: {metadata: [evaluators]}`."
            )
        found += scorers
    return found
