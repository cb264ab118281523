"""Dates, however they are written."""

import contextlib
import functools
import re
from datetime import date, datetime
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]
LONGEST_DATE = 60
# A part that a text leaves out differs between these two.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3))


def _read(text: str, order: str, default: datetime) -> date:
    from dateutil import parser

    dayfirst, yearfirst = order == "dmy", order == "ymd"
    return parser.parse(text, default=default, dayfirst=dayfirst, yearfirst=yearfirst, ignoretz=True).date()


@functools.lru_cache(maxsize=4096)
def date_in(text: str, order: DateOrder | None) -> date | None:
    """Parses a date. None if it is incomplete, or ambiguous as 03/04/2026 is."""
    with contextlib.suppress(ValueError):
        return date.fromisoformat(text)
    if len(text) > LONGEST_DATE:
        return None
    possible = ["dmy", "mdy"] if re.search(r"\d{4}", text) else ["dmy", "mdy", "ymd"]
    orders = ["ymd"] if re.match(r"\d{4}", text) else [order] if order else possible
    try:
        readings = {_read(text, each, _DEFAULTS[1]) for each in orders}
        readings.add(_read(text, orders[0], _DEFAULTS[0]))
    except (ValueError, ArithmeticError):
        return None
    day, numbers = readings.pop(), re.match(r"(\d\d?)[./-](\d\d?)[./-]", text)
    # The library would swap a day and a month that do not fit the order.
    is_swapped = order and numbers and "d" in order[:2] and int(numbers[1 + order.index("d")]) != day.day
    return None if readings or is_swapped else day
