"""Dates and their times, however they are written."""

import contextlib
import functools
import re
import warnings
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]
LONGEST_DATE = 60
# A part that a text leaves out differs between these two.
_DEFAULTS = (datetime(2000, 1, 1), datetime(2004, 3, 3, 1))
# Trying all of the library's languages would take seconds for a text that is no date.
_LANGUAGES = "de fr es pt it nl sv da nb fi pl cs sk hu ro el tr ru uk bg ar he hi th vi id ja ko zh"
_HOUR = re.compile(
    r"(?i)(?<![\d:.])(\d\d?)(?:[.h](\d\d))? ?(?:uhr|uur|heures?|h)\b|\b(?:kl\.?|klo) (\d\d?)(?:[.:](\d\d))?"
)


@dataclass(frozen=True)
class Moment:
    day: date
    clock: time | None = None


def _in_english(text: str, order: DateOrder | None) -> Moment | None:
    """Raises ValueError or ArithmeticError if it has words that are not English."""
    from dateutil import parser

    def read(order: str, default: datetime) -> datetime:
        with warnings.catch_warnings(action="ignore"):  # Of a zone that it does not know.
            return parser.parse(text, default=default, dayfirst=order == "dmy", yearfirst=order == "ymd")

    possible = ["dmy", "mdy"] if re.search(r"\d{4}", text) else ["dmy", "mdy", "ymd"]
    orders = ["ymd"] if re.match(r"\d{4}", text) else [order] if order else possible
    first, *others = read(orders[0], _DEFAULTS[0]), *(read(each, _DEFAULTS[1]) for each in orders)
    numbers = re.match(r"(\d\d?)[./-](\d\d?)[./-]", text)
    # The library would swap a day and a month that do not fit the order.
    is_swapped = order and numbers and "d" in order[:2] and int(numbers[1 + order.index("d")]) != first.day
    if is_swapped or any(each.date() != first.date() for each in others):
        return None
    has_offset = re.search(r"(?:Z|(?<![A-Z])[+-]\d\d:?\d\d|UTC)$", text)
    return Moment(
        first.date(),
        (first.timetz() if has_offset else first.time()) if first.hour == others[0].hour else None,
    )


def _in_another_language(text: str, order: DateOrder | None) -> Moment | None:
    from dateparser.date import DateDataParser

    def read(order: str) -> Moment | None:
        settings = {
            "STRICT_PARSING": True,
            "PARSERS": ["absolute-time"],
            "RETURN_TIME_AS_PERIOD": True,
            "DATE_ORDER": order.upper(),
        }
        found = DateDataParser(_LANGUAGES.split(), settings=settings, use_given_order=True).get_date_data(
            text
        )
        moment = found.date_obj
        return Moment(moment.date(), moment.time() if found.period == "time" else None) if moment else None

    # Only the name of a month, or a leading year, tells a day from a month.
    is_ambiguous = not order and re.search(r"(?<![\d./-])\d\d?[./-]\d\d?[./-]\d", text)
    starts_with_year = re.match(r"\D*\d{4}", text)
    orders = ["ymd"] if starts_with_year else ["dmy", "mdy"] if is_ambiguous else [order or "dmy"]
    readings = {*filter(None, map(read, orders))}
    return readings.pop() if len(readings) == 1 else None


@functools.lru_cache(maxsize=4096)
def moment_in(text: str, order: DateOrder | None) -> Moment | None:
    """Parses a date. None if it is incomplete, or ambiguous as 03/04/2026 is."""
    with contextlib.suppress(ValueError):
        return Moment(date.fromisoformat(text))
    if len(text) > LONGEST_DATE or not re.search(r"\d", text):
        return None
    text = _HOUR.sub(lambda found: f"{found[1] or found[3]}:{found[2] or found[4] or '00'}", text)
    with contextlib.suppress(ValueError, ArithmeticError):
        return _in_english(text, order)
    with contextlib.suppress(ValueError, ArithmeticError):
        return _in_another_language(text, order) if re.search(r"[^\W\d_]", text) else None
    return None


def is_same_time(one: time, other: time) -> bool:
    """Two that have an offset are compared as instants, and others as they read on the clock."""
    if one.tzinfo and other.tzinfo:
        return one == other
    return one.replace(tzinfo=None) == other.replace(tzinfo=None)
