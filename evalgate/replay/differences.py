"""Finds the edits between two model requests."""

import functools
import itertools
import operator
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from evalgate.replay.sent_requests import HISTORY_KEYS, SPEAKERS, Part, PartKind, SentRequest
from evalgate.replay.undoing import LineUndo, PartUndo, Undo
from evalgate.replay.volatile import Volatile, suggested_rules
from evalgate.util.phrases import clip
from evalgate.util.values import Json, as_items, first_of

MAX_ITEMS = 5000  # Matching more lines or words than this would take too long.
MAX_HUNKS = 200  # Of one text. Beyond that, it has been rewritten.
MAX_LINES_TO_PAIR, ALIKE = 30, 60  # The second is a similarity, in percent.
MAX_SIDE_BY_SIDE = 8
CONTEXT = 24  # Characters kept on either side of an edit, so that it shows without scrolling.
_WORD = re.compile(r"\w+|\s+|.")

_OF_A_TOOL = (PartKind.DESCRIPTION, PartKind.SCHEMA)
_UNDONE_WHOLE = (*_OF_A_TOOL, PartKind.MODEL, PartKind.TOOL_LIST, PartKind.SYSTEM, PartKind.PARAMETER)
Span = tuple[int, int, int, int]  # Where it starts and ends in the old items, and in the new ones.
Edit = tuple[str, str]


def shared_start(texts: Sequence[str] | Sequence[list[str]]) -> int:
    """The length of the start that all share. It is enough to compare the first and the last in order."""
    first, last = min(texts), max(texts)
    differing = itertools.compress(itertools.count(), map(operator.ne, first, last))
    return next(differing, min(len(first), len(last)))


def _changed_spans(old: list[str], new: list[str]) -> list[Span]:
    from rapidfuzz.distance import Indel

    start = shared_start([old, new])
    end = shared_start([old[start:][::-1], new[start:][::-1]])
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > MAX_ITEMS:
        return [(start, start + len(old), start, start + len(new))]
    spans: list[Span] = []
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

    part: Part
    line: int | None  # None in a text of one line.
    edits: tuple[Edit, ...]
    around: tuple[str, ...]
    suggestion: Sequence[Json] = ()  # The rules of `ignore` under which there would be no difference.
    undo: Undo | None = field(default=None, compare=False)

    def sides(self) -> tuple[str, str]:
        """The text before and after the edits, with long unchanged stretches cut."""
        first, *between, last = self.around
        kept = [
            f"…{_end_of(first)}" if len(first) > 2 * CONTEXT else first,
            *(f"{_start_of(text)}…{_end_of(text)}" if len(text) > 4 * CONTEXT else text for text in between),
            f"{_start_of(last)}…" if len(last) > 2 * CONTEXT else last,
        ]
        return self.whole_sides(kept)

    def whole_sides(self, around: Sequence[str] = ()) -> tuple[str, str]:
        first, *rest = around or self.around
        before, after = (
            first + "".join(edit[side] + text for edit, text in zip(self.edits, rest, strict=True))
            for side in (0, 1)
        )
        return before, after

    def excerpts(self) -> tuple[str, str]:
        before, after = self.sides()
        return clip(before, 200), clip(after, 200)


@functools.lru_cache(maxsize=256)
def _difference(part: Part, line: int | None, before: str, after: str) -> Difference:
    old, new = words_of(before), words_of(after)
    edits, around, at = [], [], 0
    for start, end, new_start, new_end in _changed_spans(old, new):
        around.append("".join(old[at:start]))
        edits.append(("".join(old[start:end]), "".join(new[new_start:new_end])))
        at = end
    return Difference(part, line, tuple(edits), (*around, "".join(old[at:])))


def _line_by_line(old: list[str], new: list[str], span: Span) -> Iterator[Span]:
    """Splits a span into the edits of single lines: one line may hold the date, and the next a rule."""
    from rapidfuzz.fuzz import ratio

    start, end, new_start, new_end = span
    is_small = 0 < (end - start) * (new_end - new_start) <= MAX_LINES_TO_PAIR**2
    pairs = itertools.product(range(start, end), range(new_start, new_end)) if is_small else ()
    likeness, was, now = max(
        ((ratio(old[a][:1000], new[b][:1000]), a, b) for a, b in pairs), default=(0, 0, 0)
    )
    if end - start == new_end - new_start:
        yield from ((start + n, start + n + 1, new_start + n, new_start + n + 1) for n in range(end - start))
    elif likeness < ALIKE:
        yield span
    else:
        yield from _line_by_line(old, new, (start, was, new_start, now))
        yield was, was + 1, now, now + 1
        yield from _line_by_line(old, new, (was + 1, end, now + 1, new_end))


@functools.lru_cache(maxsize=64)  # One prompt is sent in every case.
def _hunks(before: str, after: str) -> list[tuple[int, list[str], list[str]]]:
    """The changed stretches: where each is in the new text, with its old lines and its new ones."""
    old, new = (text.split("\n") if text else [] for text in (before, after))
    spans = [each for span in _changed_spans(old, new) for each in _line_by_line(old, new, span)]
    spans = spans if len(spans) <= MAX_HUNKS else [(0, len(old), 0, len(new))]
    return [(new_start, old[start:end], new[new_start:new_end]) for start, end, new_start, new_end in spans]


def edited_lines(before: str, after: str) -> Iterator[tuple[int, str, str, tuple[Edit, ...]]]:
    """Each changed stretch: where it is in the new text, its two sides, and the edits within it."""
    for at, removed, added in _hunks(before, after):
        was, now = "\n".join(removed), "\n".join(added)
        if was.strip() != now.strip():
            yield at, was, now, _difference(Part(PartKind.REQUEST), None, was, now).edits


def _is_a_text(part: Part, before: str, after: str) -> bool:
    """Whether its lines can be undone one by one."""
    is_message = part.kind in (*SPEAKERS.values(), PartKind.TOOL_RESULT)
    return bool(after and (is_message or (before and part.kind is PartKind.DESCRIPTION)))


def _differences(
    old: SentRequest,
    sides: Sequence[Mapping[tuple[Part, int], str]],
    rules: Sequence[Json] | None,
    case_text: str,
) -> Iterator[Difference]:
    ignored = Volatile(rules or (), case_text)
    for key in {**sides[1], **sides[0]}:
        part, before, after = key[0], sides[0].get(key, ""), sides[1].get(key, "")
        # A tool that was added or removed is one edit, to the list.
        is_of_one_side = part.kind in _OF_A_TOOL and not all(key in side for side in sides)
        if before == after or is_of_one_side or ignored.replaced(before) == ignored.replaced(after):
            continue
        is_text, is_model = _is_a_text(part, before, after), part.kind is PartKind.MODEL
        hunks = _hunks(before, after)
        hunks = hunks if is_text or len(hunks) == 1 else [(0, before.split("\n"), after.split("\n"))]
        for start, removed, added in hunks:
            was, now = "\n".join(removed), "\n".join(added)
            if was == now:  # A blank line.
                now = "\n"
            elif not is_model:
                was, now = ignored.replaced(was), ignored.replaced(now)
            if was == now:
                continue
            suggestion = suggested_rules(was, now, case_text) if rules is not None and not is_model else []
            undo: Undo | None = PartUndo(part, after, old) if part.kind in _UNDONE_WHOLE else None
            undo = LineUndo.of(part, after, start, len(added), removed, rules or ()) if is_text else undo
            line = start + 1 if "\n" in before + after else None
            yield replace(_difference(part, line, was, now), suggestion=suggestion, undo=undo)


def _without_fields(request: SentRequest, rules: Sequence[Json], case_text: str) -> SentRequest:
    fields = [rule for rule in rules if isinstance(rule, dict) and "field" in rule]
    return replace(request, body=Volatile(fields, case_text).replaced(request.body)) if fields else request


def differences_between(
    old: SentRequest, new: SentRequest, rules: Sequence[Json] | None, case_text: str = ""
) -> list[Difference]:
    """The edits from `old` to `new`. `rules` are those of `ignore`, and None without `record`."""
    if old.is_same(new):
        return []
    was, now = (_without_fields(request, rules or (), case_text) for request in (old, new))
    found = [*_differences(old, (was.parts, now.parts), rules, case_text)]
    return found or [*_differences(old, (was.whole, now.whole), rules, case_text)]


def counterpart(
    new: SentRequest, waiting: Sequence[SentRequest], rules: Sequence[Json] | None, case_text: str
) -> int:
    """Which of the baseline's next requests this one stands for. Concurrent calls arrive in any order."""

    def distance(old: SentRequest) -> int:
        differences = differences_between(old, new, rules, case_text)
        return sum(len(was + now) for each in differences for was, now in each.edits)

    def shape(request: SentRequest) -> int:
        return len(as_items(first_of(request.body, *HISTORY_KEYS)))

    alike = [at for at, old in enumerate(waiting[:MAX_SIDE_BY_SIDE]) if shape(old) == shape(waiting[0])]
    is_open = len(alike) > 1 and not new.is_same(waiting[0])
    return min(alike, key=lambda at: distance(waiting[at])) if is_open else 0
