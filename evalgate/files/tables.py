"""CSV, TSV and xlsx: finds the separator and the header, and keeps every cell as text."""

import csv
import datetime
import io
import itertools
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

from evalgate.core import limits
from evalgate.core.errors import EvalgateError
from evalgate.core.values import clip, listed
from evalgate.files.text import read_bytes, read_text, shown

SEPARATORS = ",;\t|"
ROWS_ABOVE_HEADER = 30

Line = tuple[int, list[str]]
# Tells whether a cell is the name of a column that the caller knows.
IsColumn = Callable[[str], bool]


class MissingCell(str):
    """Reads as an empty cell, but its row ended before it, as a note under a table does."""


def _filled(lines: Iterable[Line]) -> Iterator[Line]:
    return ((number, cells) for number, cells in lines if any(cell.strip() for cell in cells))


def _header_rank(cells: Sequence[str], is_column: IsColumn) -> tuple[int, int]:
    return len({cell for cell in cells if is_column(cell)}), sum(bool(cell.strip()) for cell in cells)


def _find_header(top: Sequence[Line], is_column: IsColumn) -> tuple[tuple[int, int], int]:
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
    return max(
        (((0, rank[1]), number) for rank, number in ranked), key=lambda each: each[0], default=((0, 0), 0)
    )


def _records(lines: Iterable[Line], header_line: int, name: str) -> Iterator[tuple[str, dict[str, str]]]:
    header: list[str] = []
    for number, cells in _filled(lines):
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
            yield f"{name}:{number}", {column: cell for column, cell in row if column}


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


def read_csv(path: Path, is_column: IsColumn) -> Iterator[tuple[str, dict[str, str]]]:
    csv.field_size_limit(limits.FILE_BYTES)
    text, name = read_text(path), shown(path)
    tops = {
        separator: list(
            itertools.islice(
                _filled(_csv_lines(text[: limits.MB], separator, name, strict=False)), ROWS_ABOVE_HEADER
            )
        )
        for separator in ("\t" + SEPARATORS if path.suffix.lower() == ".tsv" else SEPARATORS)
    }
    headers = {separator: _find_header(top, is_column) for separator, top in tops.items()}
    separator = max(headers, key=lambda each: headers[each][0])
    header_line = headers[separator][1]
    # A header typed as "input, expected" tells that the space belongs to the separator.
    after_first = dict(tops[separator]).get(header_line, [])[1:]
    spaced = any(after_first) and all(cell.startswith(" ") for cell in after_first if cell)
    return _records(_csv_lines(text, separator, name, strict=True, spaced=spaced), header_line, name)


def _cell_text(cell: object) -> str:
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, float):
        return f"{cell:.15g}"  # The digits that a spreadsheet keeps.
    if isinstance(cell, datetime.datetime) and cell.time() == datetime.time():
        return cell.date().isoformat()
    return re.sub(r"\r\n?", "\n", str(cell))


def _check_workbook_size(data: bytes, name: str) -> None:
    """The reader holds a sheet as a full grid, so one far-off cell would exhaust the memory."""
    import zipfile

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > limits.FILE_BYTES:
            limit = limits.megabytes(limits.FILE_BYTES)
            raise EvalgateError(f"{name} unpacks to more than the limit of {limit}. Split it.")
        for entry in archive.namelist():
            rows = columns = 0
            for cell in re.finditer(rb"""c [^>]*?\br=["']([A-Z]+)(\d+)[^>]*(?<!/)>""", archive.read(entry)):
                rows = max(rows, int(cell[2]))
                columns = max(columns, sum((c - 64) * 26**i for i, c in enumerate(reversed(cell[1]))))
            if rows * columns > limits.SHEET_CELLS:
                raise EvalgateError(
                    f"{name} has a sheet of {rows:,} rows by {columns:,} columns, over the limit of "
                    f"{limits.SHEET_CELLS:,} cells. Delete the stray cells, or save it as CSV."
                )


def read_workbook(path: Path, is_column: IsColumn) -> Iterator[tuple[str, dict[str, str]]]:
    import zipfile
    import zlib

    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    data, name = read_bytes(path), shown(path)
    try:
        _check_workbook_size(data, name)
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        grids = {
            sheet.name: workbook.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }
    except (CalamineError, zipfile.BadZipFile, zlib.error) as error:
        raise EvalgateError(
            f"{name} is not an xlsx workbook ({error}). Save it again, without a password."
        ) from None
    sheets = {
        title: list(_filled((number, [*map(_cell_text, row)]) for number, row in enumerate(grid, 1)))
        for title, grid in grids.items()
    }
    headers = {title: _find_header(lines[:ROWS_ABOVE_HEADER], is_column) for title, lines in sheets.items()}
    best = max(headers, key=lambda title: headers[title][0], default=None)
    if best is None:
        return iter(())
    rivals = [title for title, (rank, _) in headers.items() if rank[0] and rank[0] == headers[best][0][0]]
    if len(rivals) > 1:
        raise EvalgateError(
            f"{name}: the sheets {listed(rivals)} each hold a table. Keep one a file, or hide the others."
        )
    return _records(sheets[best], headers[best][1], name)
