"""promptfoo's assertions as scorers. One that cannot be checked here is an error, and is never dropped."""

import re

from evalgate.util.values import Json, as_text

SUPPORTED = (
    "equals, contains, icontains, their -any and -all forms, starts-with, regex, is-json, contains-json, "
    "llm-rubric and grade, and their not- forms"
)
_CONTAINS = re.compile(r"(i?)contains(-any|-all)?")
_LIST_ITEM = re.compile(r'\s*"([^"]+)"\s*(?=,|$)|((?:\\,|[^,])+)')
_OTHERS = ("equals", "starts-with", "regex", "is-json", "contains-json", "llm-rubric", "grade")


class Assertion(dict[str, Json]):
    """A scorer that stands for one of promptfoo's, whose `contains` is a plain substring."""


def is_supported(kind: str) -> bool:
    return kind in _OTHERS or bool(_CONTAINS.fullmatch(kind))


def split_list(text: str) -> list[str]:
    items = (quoted or bare.replace("\\,", ",").strip() for quoted, bare in _LIST_ITEM.findall(text))
    return [item for item in items if item]


def _contains(value: Json, *, any_case: bool, which: str | None, negated: bool) -> list[Json]:
    includes = {"type": "includes", "value": value, "case_sensitive": not any_case}
    if not which and isinstance(value, list):
        return []
    written = split_list(as_text(value)) if which else [as_text(value)]
    texts = [*map(as_text, value)] if isinstance(value, list) else written
    if any(text != text.strip(" ") for text in texts):  # `includes` would trim it.
        each = ("|" if which == "-any" else "").join(f"(?=.*?{re.escape(text)})" for text in texts)
        return [{"type": "regex", "pattern": f"(?s{'i' if any_case else ''})^(?:{each})"}]
    if not which:
        return [includes]
    if which == "-any":
        return [includes | {"value": texts}] if texts else []
    if not negated:
        return [includes | {"value": text} for text in texts]
    each = "".join(f"(?=.*?{re.escape(text)})" for text in texts)
    return [{"type": "regex", "pattern": f"(?s{'i' if any_case else ''})^{each}"}]


def _json(kind: str, schema: Json, negated: bool) -> list[Json]:
    whole: list[Json] = [{"type": "is_json"}] if kind == "is-json" else []
    if schema:
        is_supported = isinstance(schema, dict) and not negated
        return [*whole, {"type": "json_schema", "schema": schema}] if is_supported else []
    if negated and not whole:  # json_schema gives 0 where there is no JSON, even when negated.
        return [{"type": "regex", "pattern": r'\{\s*("[^"\n]*"\s*:|\})'}]
    return whole or [{"type": "json_schema", "schema": {"type": "object"}}]


def _scorers(kind: str, value: Json, negated: bool) -> list[Json]:
    if kind in ("is-json", "contains-json"):
        return _json(kind, value, negated)
    if as_text(value).strip() == "":
        return []
    if found := _CONTAINS.fullmatch(kind):
        return _contains(value, any_case=bool(found[1]), which=found[2], negated=negated)
    text = as_text(value)
    scorer = {
        "equals": {"type": "exact_match", "value": text, "case_sensitive": True},
        "regex": {"type": "regex", "pattern": text},
        "starts-with": {"type": "regex", "pattern": f"^{re.escape(text)}"},
        "llm-rubric": {"type": "rubric", "scale": 2, "criteria": [{"name": "rubric", "description": text}]},
    }.get("llm-rubric" if kind == "grade" else kind)
    return [scorer] if scorer else []


def scorers_for(kind: str, value: Json) -> list[dict[str, Json]]:
    """Empty if it is not supported. In promptfoo a case passes only if all of its checks do."""
    negated = kind.startswith("not-")
    common = {"required": True} | ({"negate": True} if negated else {})
    return [Assertion(scorer | common) for scorer in _scorers(kind.removeprefix("not-"), value, negated)]
