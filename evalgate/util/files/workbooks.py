"""xlsx: every cell as the text that a spreadsheet shows."""

import datetime
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Iterator
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any

from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.tables import ROWS_ABOVE_HEADER, IsColumn, Line, filled, find_header, records
from evalgate.util.files.text import read_bytes, shown
from evalgate.util.phrases import listed
from evalgate.util.values import Cell

# A number format that is the same in every locale but for its signs, such as 0%, 0.00, 00000 or $#,##0.
_PLAIN_FORMAT = re.compile(
    r'"?(?P<unit>[$€£¥]?)"?(?P<grouped>#,##)?(?P<whole>0+)(?:\.(?P<decimals>0{1,30}))?(?P<percent>%?)'
)
# What zipfile and openpyxl raise for a file that is no workbook.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, LookupError, ValueError, TypeError, SyntaxError, OSError)


def _as_shown(value: float, number_format: str, place: str) -> str:
    text = f"{value:.15g}"  # The digits that a spreadsheet keeps.
    if number_format in ("General", "@"):
        return text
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


def _cell_text(cell: Any, name: str) -> str:
    from openpyxl.utils.escape import unescape

    value = cell.value
    if value is None or cell.data_type == "e":
        return ""
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return _as_shown(value, cell.number_format, f"{name}, cell {cell.coordinate}")
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    return re.sub(r"\r\n?", "\n", unescape(str(value)))


def _lines(sheet: Any, name: str) -> Iterator[Line]:
    sheet.reset_dimensions()  # Some programs state wrong ones.
    columns = 0
    for number, row in enumerate(sheet.iter_rows(), 1):
        cells = [_cell_text(cell, name) for cell in row]
        columns = max([columns, *(place for place, text in enumerate(cells, 1) if text)])
        if any(cells) and number * columns > limits.SHEET_CELLS:
            raise EvalgateError(
                f"{name} has a sheet of {number:,} rows by {columns:,} columns, over the limit of "
                f"{limits.SHEET_CELLS:,} cells. Delete the stray cells, or save it as CSV."
            )
        yield number, cells[:columns]


def _visible_sheets(data: io.BytesIO, name: str) -> dict[str, list[Line]]:
    from openpyxl import load_workbook

    if sum(entry.file_size for entry in zipfile.ZipFile(data).infolist()) > limits.FILE_BYTES:
        limit = limits.megabytes(limits.FILE_BYTES)
        raise EvalgateError(f"{name} unpacks to more than the limit of {limit}. Split it.")
    with warnings.catch_warnings(action="ignore"):
        sheets = load_workbook(data, read_only=True, data_only=True).worksheets
        return {each.title: [*filled(_lines(each, name))] for each in sheets if each.sheet_state == "visible"}


def read_workbook(path: Path, is_column: IsColumn) -> Iterator[tuple[str, dict[str, str]]]:
    name = shown(path)
    try:
        sheets = _visible_sheets(io.BytesIO(read_bytes(path)), name)
    except _UNREADABLE as error:
        raise EvalgateError(
            f"{name} is not an xlsx workbook ({error}). Save it again, without a password."
        ) from None
    headers = {title: find_header(lines[:ROWS_ABOVE_HEADER], is_column) for title, lines in sheets.items()}
    best = max(headers, key=lambda title: headers[title][0], default=None)
    if best is None:
        return iter(())
    rivals = [title for title, (rank, _) in headers.items() if rank[0] and rank[0] == headers[best][0][0]]
    if len(rivals) > 1:
        raise EvalgateError(
            f"{name}: the sheets {listed(rivals)} each hold a table. Keep one a file, or hide the others."
        )
    width = max((len(cells) for _, cells in sheets[best]), default=0)
    lines = ((number, cells + [""] * (width - len(cells))) for number, cells in sheets[best])
    return records(lines, headers[best][1], name)
