"""The user's regular expressions, within bounds."""

import functools
import math
import re
import unicodedata
from collections import deque
from typing import Annotated

import regex
from pydantic import AfterValidator, Field

from evalgate.util import limits
from evalgate.util.errors import CaseError
from evalgate.util.normal_text import normal_text
from evalgate.util.sections import Text

_NAMES_CHARACTERS = re.compile(r"\\[xuUNpP0]|\[:|-~|\(\?[a-z]*a")
_APOSTROPHE_IN_WORD = re.compile(r"(?<=\w)’(?=\w)")


@functools.lru_cache(maxsize=4096)
def compiled(pattern: str, multiline: bool = False) -> regex.Pattern[str]:
    try:
        repeats = math.prod(int(count) + 1 for count in regex.findall(r"\)\{(\d+)", pattern))
        if repeats > 100_000 or regex.search(r"\{\d{6}", pattern):
            raise ValueError("repeats too often to be compiled. Use smaller counts, or + and *.")
        return regex.compile(pattern, regex.MULTILINE if multiline else 0)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"is not a valid regular expression: {error}.") from None


def search(
    pattern: str, text: str, *, multiline: bool = False, last: bool = False
) -> regex.Match[str] | None:
    try:
        if not last:
            return compiled(pattern, multiline).search(text, concurrent=False, timeout=limits.REGEX_SECONDS)
        matches = compiled(pattern, multiline).finditer(text, timeout=limits.REGEX_SECONDS)
        return next(iter(deque(matches, maxlen=1)), None)
    except (TimeoutError, MemoryError):
        limit = f"{limits.REGEX_SECONDS:g} s"
        raise CaseError(f"the regex took longer than the limit of {limit}. Simplify it") from None


def search_alike(
    pattern: str, text: str, *, multiline: bool = False, last: bool = False
) -> regex.Match[str] | None:
    """Searches the text as it is, then in normal form, unless the pattern names specific characters."""
    found = search(pattern, text, multiline=multiline, last=last)
    if found or _NAMES_CHARACTERS.search(pattern):
        return found
    normal = _APOSTROPHE_IN_WORD.sub("'", unicodedata.normalize("NFC", pattern)), normal_text(text)
    return None if normal == (pattern, text) else search(*normal, multiline=multiline, last=last)


Pattern = Annotated[Text, Field(min_length=1), AfterValidator(lambda pattern: compiled(pattern).pattern)]
