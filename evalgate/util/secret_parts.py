"""Finds what is left of a secret that a tool has shortened, wrapped or cut."""

import functools
import re
from collections.abc import Iterator, Sequence

from evalgate.util.secrets import is_ordinary

SHORTEST_PART, SHORTEST_END = 8, 4  # An end counts only beside the mark of what was left out.
LONG_TEXT, AROUND = 4000, 200  # In a longer one, only its ends and the text around such marks are searched.
_MARKS = ("...", "…", "***")
_KEY = re.compile(r"[A-Za-z\d+/_-]{16,}")
_PUBLIC_PREFIX = re.compile(r"(?:[a-z]+\d{0,2}[_-])*")
_WORD = re.compile(rf"[A-Za-z\d+/_-]{{{SHORTEST_PART},}}")
_BESIDE_A_MARK = re.compile(r"(?<![\w-])([\w-]{0,40}+)(?:\.{3,}+|…|\*{3,}+)([\w-]*+)", re.ASCII)
_RANDOM = re.compile(
    r"\d\D*[A-Za-z]|[A-Za-z]\d|\d{8}|[a-z][A-Z].*[a-z][A-Z]|[A-Z]{2}[a-z]|(?i:[b-df-hj-np-tv-xz]{5})"
)


def _windows(text: str) -> list[str]:
    return [text[at : at + SHORTEST_PART] for at in range(len(text) - SHORTEST_PART + 1)]


@functools.lru_cache(maxsize=4)
def _keys_in(secrets: tuple[str, ...]) -> tuple[list[str], frozenset[str]]:
    """The random stretches of the secrets, and all their windows."""
    keys = [key for secret in secrets for key in _KEY.findall(secret) if not is_ordinary(key)]
    private = (_PUBLIC_PREFIX.sub("", key, count=1) for key in keys)
    return keys, frozenset(window for key in private for window in _windows(key))


def _stretches(text: str) -> Iterator[tuple[int, int]]:
    if len(text) <= LONG_TEXT:
        yield 0, len(text)
        return
    yield from ((0, AROUND), (len(text) - AROUND, len(text)))
    for mark in _MARKS:
        at = text.find(mark)
        while at >= 0:
            yield max(0, at - AROUND), at + 2 * AROUND
            at = text.find(mark, at + AROUND)


def _parts(
    text: str, start: int, end: int, keys: Sequence[str], windows: frozenset[str]
) -> Iterator[tuple[int, int]]:
    for word in _WORD.finditer(text, start, end):
        if not windows.isdisjoint(own := _windows(word[0])):
            known = [at for at, window in enumerate(own) if window in windows]
            if _RANDOM.search(word[0][known[0] : known[-1] + SHORTEST_PART]):
                yield word.start() + known[0], word.start() + known[-1] + SHORTEST_PART
    has_mark = any(text.find(mark, start, end) >= 0 for mark in _MARKS)
    for found in _BESIDE_A_MARK.finditer(text, start, end) if has_mark else ():
        for side, has_it in ((1, str.startswith), (2, str.endswith)):
            if len(found[side]) >= SHORTEST_END and any(has_it(key, found[side]) for key in keys):
                has_its_end = any(key.endswith(found[2] or " ") for key in keys)
                is_a_word = side == 1 and found[1].isalpha() and not has_its_end
                yield from () if is_a_word else [found.span(side)]


def without_parts(text: str, secrets: Sequence[str], mask: str) -> str:
    keys, windows = _keys_in(tuple(secrets))
    if not keys:
        return text
    spans = [span for each in _stretches(text) for span in _parts(text, *each, keys, windows)]
    pieces, at = [], 0
    for start, end in sorted(spans):
        pieces += [text[at:start], mask] if start >= at else []
        at = max(at, end)
    return "".join([*pieces, text[at:]]) if spans else text
