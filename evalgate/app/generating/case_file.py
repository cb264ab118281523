"""Adds cases to a file of any format, and leaves those that it has as they are."""

import contextlib
import csv
import io
import json
import os
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import yaml

from evalgate.core.case import Case
from evalgate.suite.cases.sources import CaseReader
from evalgate.util.errors import EvalgateError
from evalgate.util.files.tables import as_cell
from evalgate.util.files.text import read_bytes, read_text, shown
from evalgate.util.values import Json, as_text, to_json

Row = dict[str, Json]
COLUMNS = ["id", "input", "expected", "rubric", "tags", "metadata", "scorers"]


def _cells(row: Row, header: Sequence[str]) -> list[str]:
    return [as_text(",".join(row["tags"]) if name == "tags" else row.get(name)) for name in header]


def _with_workbook_row(old: bytes, row: Row) -> bytes:
    import openpyxl

    book = openpyxl.load_workbook(io.BytesIO(old)) if old else openpyxl.Workbook()
    sheet = book.worksheets[0]
    if not old:
        sheet.append(COLUMNS)
    sheet.append(_cells(row, [as_text(cell.value) for cell in sheet[1]]))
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
        return ended + yaml.safe_dump([row], sort_keys=False, allow_unicode=True, width=200)
    if suffix in (".csv", ".tsv"):
        first = old.removeprefix("\ufeff").partition("\n")[0]
        separator = max("\t,;" if suffix == ".tsv" else ",;\t", key=first.count)
        header = next(csv.reader([first], delimiter=separator)) or COLUMNS
        lines = [*([] if first else [header]), map(as_cell, _cells(row, header))]
        csv.writer(text := io.StringIO(), delimiter=separator, lineterminator="\n").writerows(lines)
        return ended + text.getvalue()
    return f"{ended}{to_json(row)}\n"


def _essence(case: Case) -> Json:
    texts = (as_text(each).strip() for each in (case.input, case.expected, case.rubric))
    return [case.id, isinstance(case.input, str), *texts, list(case.tags), case.metadata, list(case.scorers)]


class CaseFile:
    def __init__(self, path: Path) -> None:
        self.path, self._suffix = path.absolute(), path.suffix.lower()
        self.is_empty = not path.exists() or not (self._suffix == ".xlsx" or read_text(path).strip())
        self.cases = [] if self.is_empty else self._read(self.path.name)

    def _read(self, source: Json) -> list[Case]:
        return [*CaseReader(self.path.parent, self.path.parent, lambda *_: shown(self.path)).read([source])]

    @contextlib.contextmanager
    def _draft_with(self, row: Row) -> Iterator[tuple[Path, list[Case]]]:
        """A copy of the file with this row, once it is seen to read as it should. Raises ValueError."""
        old = b"" if self.is_empty else read_bytes(self.path)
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
            if not self.is_empty:
                draft.chmod(self.path.stat().st_mode)
            draft.replace(self.path.resolve())
        self.is_empty = False
