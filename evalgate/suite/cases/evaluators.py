"""Turns the evaluators of a pydantic-evals dataset into scorers. One that cannot be applied is an error."""

from evalgate.suite.cases.promptfoo import scorers_for
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import clip
from evalgate.util.values import Json, as_items, as_text

_JSON_TYPES = {"dict": "object", "list": "array", "int": "integer", "float": "number", "bool": "boolean"}
_FIRST_OPTION = {"Equals": "value", "Contains": "value", "IsInstance": "type_name", "LLMJudge": "rubric"}


def _fits(schema: Json) -> list[Json]:
    return [{"type": "json_schema", "schema": schema, "required": True}]


def _equals(value: Json) -> list[Json]:
    return scorers_for("equals", value) if not isinstance(value, dict | list) else _fits({"const": value})


def _scorers(kind: str, options: dict[str, Json], expected: Json) -> list[Json] | None:
    match kind, options:
        case "EqualsExpected", _ if expected is None:
            return []
        case "EqualsExpected", _ if isinstance(expected, dict | list):
            return [{"type": "json", "ordered": isinstance(expected, list), "required": True}]
        case "EqualsExpected", _:
            return [{"type": "exact_match", "case_sensitive": True, "required": True}]
        case "Equals", {"value": value}:
            return _equals(value) or None
        case "Contains", {"value": dict(part)} if not options.get("as_strings"):
            wanted = {key: {"const": each} for key, each in part.items()}
            return _fits({"type": "object", "required": [*part], "properties": wanted})
        case "Contains", {"value": value}:
            return (
                scorers_for("contains" if options.get("case_sensitive", True) else "icontains", value) or None
            )
        case "IsInstance", {"type_name": "str"}:
            return [{"type": "regex", "pattern": r"\A(?!\s*[\[{])", "required": True}]
        case "IsInstance", {"type_name": str(name)} if name in _JSON_TYPES:
            return _fits({"type": _JSON_TYPES[name]})
        case "LLMJudge", {"rubric": rubric}:
            return scorers_for("llm-rubric", rubric) or None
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
