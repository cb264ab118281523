"""Tables, and CSV and TSV as such: finds the separator and the header, and keeps every cell as text."""

import csv
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import read_text, shown
from evalgate.util.phrases import clip, listed
from evalgate.util.values import Cell, Json, as_text, looks_like_json

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 30
_NO_ROW = re.compile(r"\s*+(```(csv|tsv|text)?\s*)?")

Line = tuple[int, list[str]]
# Tells whether a cell is the name of a column that the caller knows.
IsColumn = Callable[[str], bool]


class MissingCell(str):
    """An empty cell that its row ended before, as the row of a note under a table does."""


def filled(lines: Iterable[Line]) -> Iterator[Line]:
    """Drops blank rows, and the Markdown fence around a table that was copied from a chat."""
    return ((number, cells) for number, cells in lines if not _NO_ROW.fullmatch("".join(cells)))


def _header_rank(cells: Sequence[str], is_column: IsColumn) -> tuple[int, int]:
    return len({cell for cell in cells if is_column(cell)}), sum(bool(cell.strip()) for cell in cells)


def find_header(top: Sequence[Line], is_column: IsColumn) -> tuple[tuple[int, int], int]:
    """The rank and line of the first row that names a column, else of the first of the widest rows."""
    ranked = [(_header_rank(cells, is_column), number) for number, cells in top]
    widest = 0
    for (rank, number), (following, _) in itertools.zip_longest(ranked, ranked[1:], fillvalue=((0, 0), 0)):
        # A title can hold a word such as "Prompt" too, but then a better header follows it.
        is_title = following[0] > rank[0] or (rank[1] == 1 and following[0] and following[1] > 1)
        # So can a cell, but then rows as full have come before it.
        is_data = rank[0] == 1 and widest >= max(2, rank[1])
        if rank[0] and not is_title and not is_data:
            return rank, number
        widest = max(widest, rank[1])
    by_width = (((0, rank[1]), number) for rank, number in ranked)
    return max(by_width, key=lambda each: each[0], default=((0, 0), 0))


def _marked(cell: str) -> str:
    return Cell(cell) if looks_like_json(cell) else cell


def _rows_that_fit(top: Sequence[Line], header_line: int) -> int:
    """Counts the rows as wide as the header, to tell the separator from a sign that some texts hold."""
    widths = [len(cells) for number, cells in top if number >= header_line]
    return widths.count(widths[0]) if widths and widths[0] > 1 else 0


def records(lines: Iterable[Line], header_line: int, name: str) -> Iterator[tuple[str, dict[str, str]]]:
    header: list[str] = []
    for number, cells in filled(lines):
        if number == header_line:
            header = [cell.strip() for cell in cells]
            if twice := sorted({column for column in header if column and header.count(column) > 1}):
                raise EvalgateError(f"{name}:{number}: the column {listed(twice)} appears twice. Rename one.")
            while not header[-1]:
                header.pop()
        elif header and [cell.strip() for cell in cells] != header:
            if extra := [cell for cell in cells[len(header) :] if cell.strip()]:
                raise EvalgateError(
                    f"{name}:{number}: the cell {clip(extra[0], 40)!r} has no column. Name the column in the "
                    "header, or put double quotes around a cell that holds the separator."
                )
            row = itertools.zip_longest(header, cells[: len(header)], fillvalue=MissingCell())
            yield f"{name}:{number}", {column: _marked(cell) for column, cell in row if column}


def _csv_lines(text: str, separator: str, name: str, *, strict: bool, spaced: bool = False) -> Iterator[Line]:
    reader = csv.reader(io.StringIO(text), delimiter=separator, strict=strict, skipinitialspace=spaced)
    number = 1
    try:
        for cells in reader:
            yield number, cells
            number = reader.line_num + 1
    except csv.Error:
        raise EvalgateError(
            f"{name}:{number}: a quote that opens a cell in this row is not closed at the cell's end. "
            'Close it, and write a quote inside a quoted cell twice ("").'
        ) from None


def _separators(path: Path, text: str) -> str:
    if path.suffix.lower() != ".tsv":
        return SEPARATORS
    return "\t" if "\t" in text[: limits.MB] else "\t" + SEPARATORS


def read_csv(path: Path, is_column: IsColumn) -> Iterator[tuple[str, dict[str, str]]]:
    csv.field_size_limit(limits.FILE_BYTES)
    text, name = read_text(path), shown(path)
    sample = text[: limits.MB]
    starts = {each: _csv_lines(sample, each, name, strict=False) for each in _separators(path, text)}
    tops = {each: [*itertools.islice(filled(lines), ROWS_ABOVE_HEADER)] for each, lines in starts.items()}
    headers = {separator: find_header(top, is_column) for separator, top in tops.items()}

    def merit(separator: str) -> tuple[int, int, int]:
        (known, width), line = headers[separator]
        return known, _rows_that_fit(tops[separator], line), width

    separator = max(headers, key=merit)
    header_line = headers[separator][1]
    # A header typed as "input, expected" tells that the space belongs to the separator.
    after_first = dict(tops[separator]).get(header_line, [])[1:]
    spaced = any(after_first) and all(cell.startswith(" ") for cell in after_first if cell)
    return records(_csv_lines(text, separator, name, strict=True, spaced=spaced), header_line, name)


def as_cell(value: Json) -> str:
    """A value as a CSV cell. A leading space keeps a spreadsheet from taking it for a formula."""
    text = as_text(value)
    return f" {text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text
