"""Finds the edit between two model requests."""

import functools
import itertools
import operator
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evalgate.replay.sent_requests import SentRequest
from evalgate.replay.volatile import Volatile, rules_that_cure
from evalgate.support.phrases import clip
from evalgate.support.values import Json

MOST_ITEMS = 5000  # Matching more lines or words than this would take too long.
MOST_HUNKS = 20
CONTEXT = 24  # Characters kept on either side of an edit, so that it shows without scrolling.
_WORD = re.compile(r"\w+|\s+|.")

Spans = list[tuple[int, int, int, int]]
Edit = tuple[str, str]


def shared_start(texts: Sequence[str] | Sequence[list[str]]) -> int:
    """What the first and the last in sorted order share, all do."""
    first, last = min(texts), max(texts)
    differing = itertools.compress(itertools.count(), map(operator.ne, first, last))
    return next(differing, min(len(first), len(last)))


def _changed_spans(old: list[str], new: list[str]) -> Spans:
    from rapidfuzz.distance import Indel

    start = shared_start([old, new])
    end = shared_start([old[start:][::-1], new[start:][::-1]])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > MOST_ITEMS:
        return [(start, start + len(old), start, start + len(new))]
    spans: Spans = []
    for kind, a, b, c, d in Indel.opcodes(old, new).as_list():
        if kind != "equal":
            # Edits with only a space between them are one.
            if spans and not "".join(old[spans[-1][1] : a]).strip(" ") and "" not in old[spans[-1][1] : a]:
                a, _, c, _ = spans.pop()
            spans.append((a, b, c, d))
    return [(start + a, start + b, start + c, start + d) for a, b, c, d in spans]


def words_of(text: str) -> list[str]:
    return _WORD.findall(text)


def _start_of(text: str) -> str:
    return text[:CONTEXT].rsplit(" ", 1)[0]


def _end_of(text: str) -> str:
    return text[-CONTEXT:].split(" ", 1)[-1]


@dataclass(frozen=True)
class Difference:
    """Some lines of one part of a request: the edits in them, and the unchanged text around each."""

    part: str
    line: int | None  # None in a text of one line.
    edits: tuple[Edit, ...]
    around: tuple[str, ...]
    cure: Sequence[Json] = ()  # The rules of `ignore` under which there would be no difference.

    def sides(self) -> tuple[str, str]:
        """Before and after."""
        first, *between, last = self.around
        kept = [
            f"…{_end_of(first)}" if len(first) > 2 * CONTEXT else first,
            *(f"{_start_of(text)}…{_end_of(text)}" if len(text) > 4 * CONTEXT else text for text in between),
            f"{_start_of(last)}…" if len(last) > 2 * CONTEXT else last,
        ]
        before, after = (
            kept[0] + "".join(edit[side] + text for edit, text in zip(self.edits, kept[1:], strict=True))
            for side in (0, 1)
        )
        return before, after

    def excerpts(self) -> tuple[str, str]:
        before, after = self.sides()
        return clip(before, 200), clip(after, 200)


@functools.lru_cache(maxsize=256)
def _difference(part: str, line: int | None, before: str, after: str) -> Difference:
    old, new = words_of(before), words_of(after)
    edits, around, at = [], [], 0
    for start, end, new_start, new_end in _changed_spans(old, new):
        around.append("".join(old[at:start]))
        edits.append(("".join(old[start:end]), "".join(new[new_start:new_end])))
        at = end
    return Difference(part, line, tuple(edits), (*around, "".join(old[at:])))


@functools.lru_cache(maxsize=64)  # One prompt is sent in every case.
def _hunks(before: str, after: str) -> list[tuple[int | None, str, str]]:
    old, new = (text.split("\n") if text else [] for text in (before, after))
    hunks: list[tuple[int | None, str, str]] = []
    for start, end, new_start, new_end in _changed_spans(old, new):
        line, removed, added = new_start + 1, old[start:end], new[new_start:new_end]
        # Lines that changed in place are told apart, since one may hold the date and the next an edit.
        pairs = [*zip(removed, added, strict=False)]
        pairs = pairs if len(removed) == len(added) else [("\n".join(removed), "\n".join(added))]
        for offset, (was, now) in enumerate(pairs):
            hunks.append(
                (line + offset if max(len(old), len(new)) > 1 else None, was, now if was != now else "\n")
            )
    return hunks


def _differences(
    old: dict[tuple[str, int], str],
    new: dict[tuple[str, int], str],
    rules: Sequence[Json] | None,
    case_text: str,
) -> Iterator[Difference]:
    ignored = Volatile(rules or (), case_text)
    for key in new | old:
        before, after = old.get(key, ""), new.get(key, "")
        if before == after or ignored.replaced(before) == ignored.replaced(after):
            continue
        for line, *sides in _hunks(before, after)[:MOST_HUNKS]:
            was, now = map(ignored.replaced, sides) if key[0] != "the model" else sides
            if was != now:
                may_cure = rules is not None and key[0] != "the model"
                cure = rules_that_cure(was, now, case_text) if may_cure else []
                yield replace(_difference(key[0], line, was, now), cure=cure)


def _without_fields(request: SentRequest, rules: Sequence[Json], case_text: str) -> SentRequest:
    fields = [rule for rule in rules if isinstance(rule, dict) and "field" in rule]
    return replace(request, body=Volatile(fields, case_text).replaced(request.body)) if fields else request


def difference_between(
    old: SentRequest, new: SentRequest, rules: Sequence[Json] | None, case_text: str = ""
) -> Difference | None:
    """The first edit, else the first date or id. `rules` are those of `ignore`, and None without `record`."""
    old, new = (_without_fields(request, rules or (), case_text) for request in (old, new))
    volatile: list[Difference] = []
    for view in (SentRequest.parts, SentRequest.whole):
        for difference in _differences(view(old), view(new), rules, case_text):
            if not difference.cure:
                return difference
            volatile.append(difference)
        if volatile:
            return replace(volatile[0], cure=[rule for each in volatile for rule in each.cure])
    return None
