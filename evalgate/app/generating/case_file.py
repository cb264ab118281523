"""Adds cases to a file of any format, and leaves those that it has as they are."""

import contextlib
import csv
import io
import json
import os
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import yaml

from evalgate.core.case import Case
from evalgate.suite.cases.columns import Columns
from evalgate.suite.cases.sources import CaseReader
from evalgate.util.errors import EvalgateError
from evalgate.util.files.rows import read_rows
from evalgate.util.files.tables import as_cell
from evalgate.util.files.text import read_bytes, shown
from evalgate.util.values import Json, as_text, to_json

Row = dict[str, Json]
COLUMNS = ["id", "input", "expected", "rubric", "tags", "metadata", "scorers"]


def input_of(row: Row) -> Json:
    return row.get("input", row.get("turns"))


def _table_rows(header: list[str], row: Row) -> tuple[list[str], list[str]]:
    """The columns that the table lacks, and the row's cells."""
    roles = Columns().layout(tuple(filter(None, header)), "").roles()
    fields = [
        name if name == "turns" or roles.get(name, "metadata") == "metadata" else roles[name]
        for name in header
    ]
    wanted = [*COLUMNS, *row] if not header else [*row]
    more = [name for name in dict.fromkeys(wanted) if name not in fields]
    return more, [
        as_text(",".join(row["tags"]) if name == "tags" else row.get(name)) for name in (*fields, *more)
    ]


def _with_workbook_row(old: bytes, row: Row) -> bytes:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(old)) if old else openpyxl.Workbook()
    sheet = book.worksheets[0]
    header = [as_text(cell.value) for cell in sheet[1]] if old else []
    more, cells = _table_rows(header, row)
    for column, name in enumerate(more, len(header) + 1):
        sheet.cell(1, column, name)
    sheet.append(cells)
    for cell in sheet[sheet.max_row]:
        cell.data_type = "s"  # Else a text that starts with "=" is a formula.
    book.save(data := io.BytesIO())
    return data.getvalue()


def _with_text_row(old: str, row: Row, suffix: str) -> str:
    ended = old + "\n" * bool(old and not old.endswith("\n"))
    if suffix == ".json":
        start = old.rstrip().removesuffix("]").rstrip() or "["
        return f"{start}{',' * (not start.endswith('['))}\n{textwrap.indent(to_json(row), '  ')}\n]\n"
    if suffix in (".yml", ".yaml"):
        indent = min(re.findall(r"(?m)^( *)- ", old), default="")
        return ended + textwrap.indent(yaml.safe_dump([row], sort_keys=False, allow_unicode=True), indent)
    if suffix in (".csv", ".tsv"):
        first = re.split(r"\r?\n", old, maxsplit=1)[0]
        separator = max("\t,;" if suffix == ".tsv" else ",;\t", key=first.count)
        more, cells = _table_rows(next(csv.reader([first], delimiter=separator)), row)
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerow(
            map(as_cell, cells)
        )
        return separator.join(filter(None, [first, *more])) + (ended[len(first) :] or "\n") + text.getvalue()
    return f"{ended}{to_json(row)}\n"


def _essence(case: Case) -> Json:
    without_blanks = {key: value for key, value in case.metadata.items() if value != ""}
    texts = (as_text(each).strip() for each in (case.input, case.expected, case.rubric))
    return [case.id, isinstance(case.input, str), *texts, list(case.tags), without_blanks, list(case.scorers)]


def has_cases(path: Path) -> bool:
    return path.is_dir() or (path.exists() and any(read_rows(path, Columns().is_column)))


class CaseFile:
    def __init__(self, path: Path) -> None:
        self.path, self._suffix = path.absolute(), path.suffix.lower()
        self.cases = self._read(self.path.name) if has_cases(path) else []

    def _read(self, source: Json) -> list[Case]:
        return [*CaseReader(self.path.parent, self.path.parent, lambda *_: shown(self.path)).read([source])]

    @contextlib.contextmanager
    def _draft_with(self, row: Row) -> Iterator[tuple[Path, list[Case]]]:
        """A copy of the file with this row, once it is seen to read as it should. Raises ValueError."""
        old = read_bytes(self.path) if self.path.exists() else b""
        if self._suffix == ".xlsx":
            data = _with_workbook_row(old, row)
        else:
            encoding = json.detect_encoding(old)
            data = _with_text_row(old.decode(encoding), row, self._suffix).encode(encoding)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        (draft := self.path.with_name(f".{os.urandom(4).hex()}{self.path.suffix}")).write_bytes(data)
        try:
            cases = []
            with contextlib.suppress(EvalgateError):
                cases = self._read(draft.name)
            if [*map(_essence, cases)] != [*map(_essence, self.cases + self._read(row))]:
                raise ValueError
            yield draft, cases
        finally:
            draft.unlink(missing_ok=True)

    def can_hold(self, row: Row) -> bool:
        with contextlib.suppress(ValueError), self._draft_with(row):
            return True
        return False

    def add(self, row: Row) -> None:
        with self._draft_with(row) as (draft, self.cases):
            if self.path.exists():
                draft.chmod(self.path.stat().st_mode)
            draft.replace(self.path.resolve())
