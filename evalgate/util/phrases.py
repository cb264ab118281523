"""The small parts that messages are made of."""

import difflib
from collections.abc import Iterable, Iterator

from evalgate.util.redaction import redact_error

LONGEST_SECRET = 20_000


def clip(text: str, length: int) -> str:
    """Shortens a text to `length`. It masks secrets first, since a cut one could not be recognised."""
    if len(text) > length:
        text = redact_error(text[: length + LONGEST_SECRET])
    return text if len(text) <= length else text[: length - 1] + "…"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def listed(names: Iterable[str], most: int = 5, length: int = 80) -> str:
    every = list(names)
    shown = ", ".join(clip(name, length) for name in every[:most])
    return shown if len(every) <= most else f"{shown} and {len(every) - most:,} more"


def first_lines(lines: Iterable[str], most: int, rest: str = "") -> Iterator[str]:
    """The first of the lines, indented, and then how many are left. `rest` says where those are."""
    every = list(lines)
    yield from (f"  {line}" for line in every[:most])
    if len(every) > most:
        yield f"  … and {len(every) - most:,} more{rest and ', '}{rest}"


def suggest(word: str, choices: Iterable[str]) -> str:
    """A hint for a name that does not exist: the nearest choice, or else the list of them."""
    known = list(choices)
    spellings = {choice.lower(): choice for choice in known}
    if nearest := difflib.get_close_matches(word.lower(), spellings, n=1):
        return f"Did you mean '{spellings[nearest[0]]}'?"
    return f"Choose from: {listed(known, 25)}." if known else "There are none."
