"""Reads promptfoo's tests: the special columns of its CSV files, and `vars` and `assert` in YAML.

Its assertions become scorers. One that cannot be checked here is an error, and is never dropped.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.core.case import may_be_answer
from evalgate.process.commands import SCRIPT_SUFFIXES
from evalgate.suite.cases.columns import is_check, is_input_name, normal
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import is_within, read_text
from evalgate.util.phrases import clip, listed
from evalgate.util.values import Json, as_items, as_text, is_blank, is_list_of_texts

SUPPORTED = (
    "equals, contains, icontains, their -any and -all forms, starts-with, regex, is-json, contains-json, "
    "llm-rubric and grade, and their not- forms"
)
_CONTAINS = re.compile(r"(i?)contains(-any|-all)?")
_LIST_ITEM = re.compile(r'\s*"([^"]+)"\s*(?=,|$)|((?:\\,|[^,])+)')
_SUPPORTED_KINDS = ("equals", "starts-with", "regex", "is-json", "contains-json", "llm-rubric", "grade")
_CHECK = re.compile(r"(not-)?([a-z][\w-]*)(\([\d.]+\))?(?::(.*))?", re.DOTALL)
# Any other cell is the expected text, even if it holds a colon. These must not pass for text.
_OTHER_CHECKS = re.compile(
    r"(i?contains|is|context|starts|ends|answer|model|select|trace|tool|search|conversation|max"
    r"|word|g|perplexity"
    r"|rouge|finish|similar|skill|trajectory)-[\w-]+|javascript|fn|eval|python|ruby|similar"
    r"|factuality|levenshtein"
    r"|webhook|latency|cost|perplexity|classifier|moderation|bleu|gleu|meteor|guardrails|pi|file|human"
)
_PROSE = ("//", " ")  # What follows the colon in a URL, and in a sentence.
_VARIABLE = re.compile(r"\{\{\s*(\w+)\s*\}\}")
_CLASS_NAME = re.compile(r"category|class|intent|sentiment|verdict", re.IGNORECASE)
_YAML_KEYS = ("vars", "assert", "description")
_CHANGE_THE_VERDICT = ("threshold", "options", "assertScoringFunction", "providerOutput")


class Assertion(dict[str, Json]):
    """A scorer that stands for one of promptfoo's, whose `contains` is a plain substring."""


def is_supported(kind: str) -> bool:
    return kind in _SUPPORTED_KINDS or bool(_CONTAINS.fullmatch(kind))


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
        can_check = isinstance(schema, dict) and not negated
        return [*whole, {"type": "json_schema", "schema": schema}] if can_check else []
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
    """The scorers for an assertion, or none if it is unsupported. All are required, as in promptfoo."""
    negated = kind.startswith("not-")
    common = {"required": True} | ({"negate": True} if negated else {})
    return [Assertion(scorer | common) for scorer in _scorers(kind.removeprefix("not-"), value, negated)]


@dataclass
class Test:
    variables: dict[str, Json]
    metadata: dict[str, Json] = field(default_factory=dict)
    scorers: list[Json] = field(default_factory=list)
    answers: set[str] = field(default_factory=set)  # The variables that give a check's value away.
    echoes: set[str] = field(default_factory=set)  # Those that are a check's value, perhaps by chance.

    def _filled(self, value: Json) -> Json:
        if isinstance(value, list):
            return [*map(self._filled, value)]
        if not isinstance(value, str):
            return value
        unfilled = _VARIABLE.sub(lambda name: "" if name[1] in self.variables else name[0], value)
        if value.strip().startswith("file://") or "{{" in unfilled:
            raise ValueError
        self.answers |= {name for name in _VARIABLE.findall(value) if not is_input_name(name)}
        return _VARIABLE.sub(lambda name: as_text(self.variables[name[1]]), value)

    def add_check(self, kind: str, value: Json, written: str, where: str) -> None:
        try:
            value = self._filled(value)
            scorers = scorers_for(kind, value)
        except ValueError:
            scorers = []
        if not scorers:
            raise _unsupported(written, where)
        self.scorers += scorers
        values = value if isinstance(value, list) else [value, *split_list(as_text(value))]
        wanted = {as_text(each).strip().casefold() for each in values}
        for name, given in self.variables.items():
            if as_text(given).strip().casefold() in wanted and not is_input_name(name):
                if may_be_answer(name) or _CLASS_NAME.fullmatch(name):
                    self.answers.add(name)
                elif kind == "equals":
                    self.echoes.add(name)


def _unsupported(written: str, where: str) -> EvalgateError:
    return EvalgateError(
        f"{where}: the check {clip(written, 60)!r} is not supported. evalgate reads {SUPPORTED}. "
        "Write `equals:` before plain text, or put a scorer that checks the same in its place."
    )


def _add_cell(test: Test, cell: str, where: str) -> None:
    found = _CHECK.fullmatch(cell.strip())
    negated, kind, threshold, value = found.groups() if found else (None, "", None, None)
    bare_word = value is None and "-" not in kind and not threshold
    unknown = not is_supported(kind) and not _OTHER_CHECKS.fullmatch(kind)
    # `lower-case-word:` is a check that we do not know, unless it is prose or a URL.
    looks_like_check = value is not None and (negated or (kind.islower() and not value.startswith(_PROSE)))
    if not found or bare_word or (unknown and not looks_like_check):
        negated, kind, threshold, value = None, "equals", None, cell
    if threshold:
        raise _unsupported(cell, where)
    test.add_check((negated or "") + kind, (value or "").strip(), cell, where)


def _add_assertions(test: Test, assertions: Json, where: str) -> None:
    for each in as_items(assertions):
        is_plain = isinstance(each, dict) and each.keys() <= {"type", "value", "metric", "weight"}
        if not is_plain or each.get("weight") == 0:
            raise _unsupported(as_text(each), where)
        test.add_check(as_text(each.get("type")), each.get("value"), as_text(each), where)


def _variable(name: str, value: Json, where: str, folders: Sequence[Path]) -> Json:
    if not (isinstance(value, str) and value.startswith("file://")):
        return value
    paths = [(folder / value.removeprefix("file://").strip()).resolve() for folder in folders]
    # A corpus may be someone else's, and must not read the machine's files.
    allowed = (path for path in paths if path.is_file() and any(is_within(path, each) for each in folders))
    path = next(allowed, None)
    if path is None or path.suffix in SCRIPT_SUFFIXES:
        why = "is a script, which promptfoo would run" if path else "is no file in the suite's folder"
        raise EvalgateError(f"{where}: in `{name}`, {clip(value, 80)} {why}. Name a text file there.")
    return read_text(path).strip()


def read_promptfoo(
    cells: dict[str, Json], where: str, folders: Sequence[Path], variables: Json = None
) -> Test:
    is_yaml = "assert" in cells or variables is not None
    if is_yaml and (unread := [key for key in _CHANGE_THE_VERDICT if cells.get(key)]):
        raise EvalgateError(
            f"{where}: promptfoo's {listed(unread)} is not supported. Write the test without it."
        )
    if is_yaml and not isinstance(variables, dict | None):
        raise EvalgateError(f"{where}: `vars` should be a mapping of names to values.")
    for name in (name for name, value in (variables or {}).items() if is_list_of_texts(value)):
        raise EvalgateError(
            f"{where}: promptfoo makes a test of each item of `{name}`. Write a case for each."
        )
    special = {column for column in cells if column.startswith("__") or (is_yaml and column in _YAML_KEYS)}
    given = {column: cell for column, cell in cells.items() if column not in special} | (variables or {})
    test = Test({name: _variable(name, value, where, folders) for name, value in given.items()})
    for column, cell in cells.items():
        if column not in special or column == "vars" or is_blank(cell):
            continue
        name = normal(column)
        if is_check(column):
            _add_cell(test, as_text(cell), f"{where}, column {column}")
        elif column == "assert":
            _add_assertions(test, cell, where)
        elif name.startswith("__metadata:"):
            key = column.partition(":")[2].strip()
            test.metadata[key.removesuffix("[]")] = split_list(as_text(cell)) if key.endswith("[]") else cell
        elif name in ("description", "__description", "__metric"):
            test.metadata[name.removeprefix("__")] = cell
        else:
            raise EvalgateError(
                f"{where}, column {column}: this promptfoo column is not supported. Remove it."
            )
    return test
