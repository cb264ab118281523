"""The edits of the checkout's files since the baseline, to tell which of them a request's difference is."""

import contextlib
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from evalgate.process.commands import SCRIPT_SUFFIXES
from evalgate.process.git import patch_since, top_of
from evalgate.replay.differences import Difference, edited_lines
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import read_text, shown
from evalgate.util.redaction import redact

LONGEST_DIFF, MAX_EDITS, SHORTEST_LINE = 2_000_000, 500, 12
_HUNK = re.compile(r"(?m)^(?:--- a/(.*?)\t?|\+\+\+ b/(.*?)\t?|@@ \S+ \+(\d+)(,0)?.*\n((?:[-+\\].*\n?)*))$")


def _plain(text: str) -> str:
    return " ".join(re.findall(r"\w+|[^\w\s\\\"'`]", text.replace("\\n", " ")))


@dataclass(frozen=True)
class FileEdit:
    file: str
    line: int  # In today's file. For deleted lines, where they stood.
    before: str
    after: str
    words: tuple[tuple[str, str], ...]  # The edits within the line.

    @property
    def is_of_a_document(self) -> bool:
        return Path(self.file).suffix not in SCRIPT_SUFFIXES


class FileEdits:
    def __init__(self, root: Path | None = None, commit: str | None = None) -> None:
        self._root, self._commit = root, commit
        self._texts: dict[str, str] = {}
        self.behind = functools.cache(self._behind)

    def _hunks(self) -> Iterator[FileEdit]:
        if not (top := top_of(self._root) if self._root else None):
            return
        diff, name = redact(patch_since(top, str(self._commit))[:LONGEST_DIFF]).replace("\r", ""), ""
        for was, now, line, is_deleted, body in _HUNK.findall(diff):
            name = now or was or name
            old, new = ("\n".join(re.findall(rf"(?m)^\{sign}(.*)", body)) for sign in "-+")
            for at, before, after, words in edited_lines(old, new) if line else ():
                yield FileEdit(shown(top / name), int(line) + bool(is_deleted) + at, before, after, words)

    @functools.cached_property
    def _edits(self) -> list[tuple[FileEdit, str, str]]:
        every = zip(range(MAX_EDITS), self._hunks(), strict=False)
        return [(each, _plain(each.before), _plain(each.after)) for _, each in every]

    def _behind(self, was: str, now: str, words: tuple[tuple[str, str], ...]) -> FileEdit | None:
        from rapidfuzz.fuzz import partial_ratio

        was, now = _plain(was), _plain(now)

        def merit(edit: FileEdit, before: str, after: str) -> float:
            sides = ((before, was, now), (after, now, was))
            is_whole = any(
                len(it) >= SHORTEST_LINE and it in own and it not in other for it, own, other in sides
            )
            is_part = any(
                len(own) >= SHORTEST_LINE and own in it and own not in far
                for own, it, far in ((was, before, after), (now, after, before))
            )
            shares_words = not set(edit.words).isdisjoint(words) and all(edit.words[0])
            likeness = partial_ratio((after or before)[:500], (now or was)[:5000]) / 100
            is_likely = is_whole or is_part or (shares_words and likeness > 0.6)
            return is_whole + is_part + shares_words + likeness if is_likely else 0.0

        best = max(((merit(*each), -number) for number, each in enumerate(self._edits)), default=(0.0, 0))
        return self._edits[-best[1]][0] if best[0] else None

    def is_within(self, difference: Difference, origin: FileEdit) -> bool:
        """Whether both sides are parts of that file, as when an edit has moved the ends of its chunks."""
        if origin.file not in self._texts:
            with contextlib.suppress(EvalgateError):
                self._texts[origin.file] = _plain(read_text(Path(origin.file), LONGEST_DIFF))
        return all(
            _plain(side) in self._texts.setdefault(origin.file, "") for side in difference.whole_sides()
        )

    def of(self, difference: Difference) -> FileEdit | None:
        return None if difference.suggestion else self.behind(*difference.whole_sides(), difference.edits)


NO_FILES = FileEdits()
