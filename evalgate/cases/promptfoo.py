"""The special columns of promptfoo's CSV files."""

import re

from evalgate.cases.columns import is_check, normal
from evalgate.core.errors import EvalgateError
from evalgate.core.values import Json, as_text, clip, is_blank

SUPPORTED = "equals, contains, icontains, regex, is-json, llm-rubric and grade, and their not- forms"

_CHECK = re.compile(r"(not-)?([a-z][\w-]*)(\([\d.]+\))?(?::(.*))?", re.DOTALL)
# Any other cell is the expected text, even if it holds a colon. These must not pass for text.
_OTHER_CHECKS = re.compile(
    r"(i?contains|is|context|starts|ends|answer|model|select|trace|tool|search|conversation|max|word|g|perplexity"
    r"|rouge|finish|similar|skill|trajectory)-[\w-]+|javascript|fn|eval|python|ruby|similar|factuality|levenshtein"
    r"|webhook|latency|cost|perplexity|classifier|moderation|bleu|gleu|meteor|guardrails|pi|file|human"
)
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")


def _scorer(kind: str, value: str) -> dict[str, Json] | None:
    if kind == "is-json":
        return None if value else {"type": "is_json"}
    if kind == "regex":
        return {"type": "regex", "pattern": value}
    if kind in ("llm-rubric", "grade"):
        return {"type": "rubric", "scale": 2, "criteria": [{"name": "rubric", "description": value}]}
    if kind in ("equals", "contains", "icontains"):
        scorer = "exact_match" if kind == "equals" else "includes"
        return {"type": scorer, "value": value, "case_sensitive": kind != "icontains"}
    return None


def _check(cell: str, variables: dict[str, Json], where: str) -> dict[str, Json]:
    found = _CHECK.fullmatch(cell.strip())
    negated, kind, threshold, value = found.groups() if found else (None, "", None, None)
    bare_word = value is None and "-" not in kind and not threshold
    unknown = not _scorer(kind, "") and not _OTHER_CHECKS.fullmatch(kind)
    # `lower-case-word:` is a check that we do not know, unless it is prose or a URL.
    looks_like_check = value is not None and (
        negated or (not value.startswith(("//", " ")) and kind.islower())
    )
    if not found or bare_word or (unknown and not looks_like_check):
        negated, kind, threshold, value = None, "equals", None, cell
    has_template = "{{" in _VARIABLE.sub(lambda name: "" if name[1] in variables else name[0], value or "")
    value = _VARIABLE.sub(lambda name: as_text(variables.get(name[1], name[0])), (value or "").strip())
    scorer = _scorer(kind, value)
    if (
        scorer is None
        or threshold
        or (not value and kind != "is-json")
        or value.startswith("file://")
        or has_template
    ):
        raise EvalgateError(
            f"{where}: the check {clip(cell, 60)!r} is not supported. evalgate reads {SUPPORTED}. "
            "Write `equals:` before plain text, or use a scorer in eval.yml."
        )
    # In promptfoo a case passes only if all of its checks do.
    return scorer | {"required": True} | ({"negate": True} if negated else {})


def _list(cell: str) -> list[str]:
    return [item.replace("\\,", ",").strip() for item in re.split(r"(?<!\\),", cell) if item.strip()]


def read_promptfoo(cells: dict[str, Json], where: str) -> tuple[dict[str, Json], dict[str, Json], list[Json]]:
    """The row's variables, metadata and scorers."""
    variables = {column: cell for column, cell in cells.items() if not column.startswith("__")}
    metadata, scorers = {}, []
    for column, cell in cells.items():
        if column in variables or is_blank(cell):
            continue
        name = normal(column)
        if is_check(column):
            scorers.append(_check(as_text(cell), variables, f"{where}, column {column}"))
        elif name.startswith("__metadata:"):
            key = column.partition(":")[2].strip()
            metadata[key.removesuffix("[]")] = _list(as_text(cell)) if key.endswith("[]") else cell
        elif name in ("__description", "__metric"):
            metadata[name[2:]] = cell
        else:
            raise EvalgateError(
                f"{where}, column {column}: this promptfoo column is not supported. Remove it."
            )
    return variables, metadata, scorers
