"""xlsx: every cell as the text that a spreadsheet shows."""

import datetime
import io
import re
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path

from evalgate.files.tables import ROWS_ABOVE_HEADER, IsColumn, filled, find_header, records
from evalgate.files.text import read_bytes, shown
from evalgate.support import limits
from evalgate.support.errors import EvalgateError
from evalgate.support.values import Cell, listed

# A number format that is the same in every locale but for its signs, such as 0%, 0.00, 00000 or $#,##0.
_PLAIN_FORMAT = re.compile(
    r'"?(?P<unit>[$€£¥]?)"?(?P<grouped>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0{1,30}))?(?P<percent>%?)'
)


def _as_shown(value: float, number_format: str, place: str) -> str:
    text = _cell_text(value)
    if not (plain := _PLAIN_FORMAT.fullmatch(number_format)):
        cell = Cell(text)
        cell.warning = (
            f"{place} is read as {text}, and shown in the format {number_format}. Make it text to keep that."
        )
        return cell
    number, digits = Decimal(text).scaleb(2 if plain["percent"] else 0), len(plain["decimals"] or "")
    rounded = number.scaleb(digits).to_integral_value(ROUND_HALF_UP).scaleb(-digits)
    width = len(plain["whole"]) + (digits and digits + 1)
    written = f"{abs(rounded):0{width}{',' if plain['grouped'] else ''}.{digits}f}"
    return f"{'-' if rounded < 0 else ''}{plain['unit']}{written}{plain['percent']}"


def _formatted(data: bytes, title: str, name: str) -> dict[tuple[int, int], str]:
    """By row and column. The quick reader does not know formats."""
    import warnings

    from openpyxl import load_workbook

    with warnings.catch_warnings(action="ignore"):
        sheet = load_workbook(io.BytesIO(data), read_only=True, data_only=True)[title]
        sheet.reset_dimensions()
        return {
            (cell.row or 0, cell.column or 0): _as_shown(
                value, cell.number_format, f"{name}, cell {cell.coordinate}"
            )
            for row in sheet.iter_rows()
            for cell in row
            if isinstance(value := cell.value, int | float)
            and not isinstance(value, bool)
            and cell.number_format not in ("General", "@")
        }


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
        title: list(filled((number, [*map(_cell_text, row)]) for number, row in enumerate(grid, 1)))
        for title, grid in grids.items()
    }
    headers = {title: find_header(lines[:ROWS_ABOVE_HEADER], is_column) for title, lines in sheets.items()}
    best = max(headers, key=lambda title: headers[title][0], default=None)
    if best is None:
        return iter(())
    rivals = [title for title, (rank, _) in headers.items() if rank[0] and rank[0] == headers[best][0][0]]
    if len(rivals) > 1:
        raise EvalgateError(
            f"{name}: the sheets {listed(rivals)} each hold a table. Keep one a file, or hide the others."
        )
    has_numbers = any(type(cell) in (int, float) for row in grids[best] for cell in row)
    formatted = _formatted(data, best, name) if has_numbers else {}
    lines = (
        (number, [formatted.get((number, column), cell) for column, cell in enumerate(cells, 1)])
        for number, cells in sheets[best]
    )
    return records(lines, headers[best][1], name)
