"""Any supported file as rows, each with the place that it came from."""

import re
from collections.abc import Iterator
from pathlib import Path

from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.json_reader import item_lines, parse_json
from evalgate.util.files.tables import IsColumn, read_csv
from evalgate.util.files.text import read_text, shown
from evalgate.util.files.workbooks import read_workbook
from evalgate.util.files.yaml_reader import Document, parse_yaml
from evalgate.util.phrases import clip
from evalgate.util.values import Json, as_items, as_text

Row = tuple[str, dict[str, Json]]

TABLES = (".csv", ".tsv")
DOCUMENTS = (".json", ".yaml", ".yml")
SUFFIXES = (".jsonl", ".ndjson", *DOCUMENTS, *TABLES, ".xlsx")

_LIST_KEYS = (
    "cases",
    "tests",
    "examples",
    "goldens",
    "samples",
    "data",
    "rows",
    "evals",
    "eval_cases",
    "evalcases",
)
_OTHER_CHECKS = re.compile(r"assert(ion)?s?|checks|criteria|graders|metrics|rubrics?|scorers")
_TWO_JSON_LINES = re.compile(r"\s*\{.*\}[ \t]*\n\s*\{")


class SkillEval(dict[str, Json]):
    """A row of skill-creator's evals.json."""


def read_yaml(path: Path) -> Document:
    return parse_yaml(read_text(path, limits.YAML_BYTES), shown(path))


def read_document(path: Path) -> Json:
    """The one value in a JSON or YAML file."""
    if path.suffix.lower() == ".json":
        return parse_json(read_text(path), shown(path))
    return read_yaml(path).value


def _list_key(value: Json) -> str | None:
    """The key under which a document keeps its rows."""
    keys = [key for key in value if isinstance(value[key], list)] if isinstance(value, dict) else []
    return next((key for key in keys if key.lower() in _LIST_KEYS), None)


def _rows_at(document: dict[str, Json], key: str, name: str) -> list[Json]:
    """The rows under `key`, each with the checks that the document gives to all of them."""
    for other in (each for each in document if _OTHER_CHECKS.fullmatch(each) and document[each]):
        raise EvalgateError(f"{name}: its `{other}` cannot be applied. Move them to `scorers` in eval.yml.")
    if shared := as_items(document.get("evaluators") or []):  # Those of pydantic-evals.
        return [
            row | {"evaluators": [*shared, *as_items(row.get("evaluators") or [])]}
            if isinstance(row, dict)
            else row
            for row in document[key]
        ]
    defaults = document.get("defaultTest") or {}
    if document.get("scenarios") or not isinstance(defaults, dict):
        raise EvalgateError(
            f"{name}: promptfoo's `scenarios`, or a `defaultTest` in a file, cannot be read. Write them out."
        )

    def completed(row: Json) -> Json:
        if not (defaults and isinstance(row, dict)):
            return row
        both = {part: defaults[part] for part in ("vars", "assert") if defaults.get(part) and row.get(part)}
        try:
            joined = {
                part: own + row[part] if part == "assert" else own | row[part] for part, own in both.items()
            }
            return defaults | row | joined
        except TypeError:
            raise EvalgateError(f"{name}: `vars` should be a mapping, and `assert` a list.") from None

    rows = [*map(completed, document[key])]
    return [SkillEval(row) if key == "evals" and isinstance(row, dict) else row for row in rows]


def _json_rows(text: str, name: str, *, one_a_line: bool) -> Iterator[Row]:
    # Exports are often an array in a .jsonl file, or lines in a .json file.
    if _TWO_JSON_LINES.match(text) or (one_a_line and not re.match(r"\s*\[", text)):
        for number, line in enumerate(re.finditer(r"(?m)^.*", text), 1):
            if line[0].strip():
                yield f"{name}:{number}", parse_json(line[0], name, number)
        return
    if not text.strip():
        return
    value = parse_json(text, name)
    if isinstance(value, list):
        yield from zip((f"{name}:{line}" for line in item_lines(text, text.index("["))), value, strict=True)
    elif key := _list_key(value):
        for number, item in enumerate(_rows_at(value, key, name), 1):
            yield f"{name}, item {number}", item
    else:
        yield f"{name}:1", value


def _yaml_rows(document: Document) -> Iterator[Row]:
    key = _list_key(document.value)
    location, items = ((key,), _rows_at(document.value, key, document.name)) if key else ((), document.value)
    if isinstance(items, list):
        yield from ((document.where(*location, index), item) for index, item in enumerate(items))
    elif items is not None:
        yield document.where(), items


def read_rows(path: Path, is_column: IsColumn) -> Iterator[Row]:
    suffix = path.suffix.lower()
    rows: Iterator[Row]
    if suffix in TABLES:
        rows = read_csv(path, is_column)
    elif suffix == ".xlsx":
        rows = read_workbook(path, is_column)
    elif suffix in (".yaml", ".yml"):
        rows = _yaml_rows(read_yaml(path))
    elif suffix in SUFFIXES:
        rows = _json_rows(read_text(path), shown(path), one_a_line=suffix != ".json")
    else:
        raise EvalgateError(f"{shown(path)}: cannot tell the format. Use one of {', '.join(SUFFIXES)}.")
    for where, row in rows:
        if not isinstance(row, dict):
            raise EvalgateError(
                f'{where}: each row should be a mapping such as {{"id": …, "input": …}}, '
                f"not {clip(as_text(row), 40)!r}."
            )
        yield where, row
