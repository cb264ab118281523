"""One test case."""

import functools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.core.values import Json, as_text, digest, is_blank

EXPECTED_NAMES = ("expected_output", "ideal", "target", "answer", "reference")

_ANSWER_KEY = re.compile(
    rf".*(?<!un)(expected|rubric).*|.*answers?|scorers|outputs|{'|'.join(EXPECTED_NAMES)}", re.IGNORECASE
)
_LIKELY_ANSWER_KEY = re.compile(r"label|gold|truth|solution|answer|output|correct|result", re.IGNORECASE)


@functools.lru_cache(maxsize=4096)
def spelling(column: str) -> str:
    """The same for `Expected Output`, `expected-output` and `expectedOutput`."""
    return re.sub(r"[\s_\ufeff\u200b-]+", "", unicodedata.normalize("NFKC", column).casefold())


@dataclass(slots=True)
class Case:
    """An input, and what a right answer to it looks like. Without an `id`, one is derived from the input."""

    id: str = ""
    input: Json = None
    expected: Json = None
    tags: Sequence[str] = ()
    metadata: dict[str, Json] = field(default_factory=dict)
    rubric: str | None = None
    scorers: Sequence[Json] = ()
    # Set by evalgate.
    trial: int = field(default=0, kw_only=True, compare=False)
    files: tuple[Path, ...] | None = field(default=None, kw_only=True, repr=False)  # Of a task folder.
    files_digest: str = field(default="", kw_only=True, repr=False)
    origin: str = field(default="", kw_only=True, repr=False, compare=False)


def fingerprint(case: Case) -> str:
    """Changes when the case is edited. Tags only sort cases, so they are not part of it."""
    expected = [*map(as_text, case.expected)] if isinstance(case.expected, list) else as_text(case.expected)
    return digest(case.input, expected, case.metadata, case.rubric, case.scorers, case.files_digest)


def column_named(case: Case, *names: str) -> str | None:
    """The first of these that the case's metadata has a value for, as it is spelt there."""
    found = {spelling(key): key for key, value in reversed(case.metadata.items()) if not is_blank(value)}
    return next((found[name] for name in map(spelling, names) if name in found), None)


def may_be_answer(column: str) -> bool:
    return bool(_ANSWER_KEY.fullmatch(column) or _LIKELY_ANSWER_KEY.search(column))


def _gives_away(key: str, value: Json, case: Case) -> bool:
    if _ANSWER_KEY.fullmatch(key):
        return True
    if not _LIKELY_ANSWER_KEY.search(key):
        return False
    options = case.expected if isinstance(case.expected, list) else []
    return as_text(value).strip() in {as_text(each).strip() for each in [case.expected, *options]} - {""}


def target_view(case: Case, trial: int) -> dict[str, Json]:
    """All that a target may know about a case besides its input: nothing that gives the answer away."""
    metadata = {key: value for key, value in case.metadata.items() if not _gives_away(key, value, case)}
    return {"id": case.id, "tags": list(case.tags), "metadata": metadata, "trial": trial}


@dataclass(frozen=True, slots=True)
class Label:
    """A score that a person gave to one output."""

    case: Case
    output: Json
    score: float
    scorer: str | None = None
    note: str | None = None
