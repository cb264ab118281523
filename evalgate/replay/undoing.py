"""Undoes an edit in a request as it passes, whatever code has made that request."""

import copy
import functools
import itertools
import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from evalgate.providers.request import MODEL_IN_PATH, ModelRequest
from evalgate.replay.sent_requests import (
    HISTORY_KEYS,
    SPEAKERS,
    SYSTEM_KEYS,
    SYSTEM_PROMPT,
    Part,
    PartKind,
    SentRequest,
    declared_tools,
    said_in,
    tool_keys,
)
from evalgate.replay.volatile import KINDS, Volatile
from evalgate.util.redaction import redact, redact_json
from evalgate.util.values import Json, as_items, first_of, to_json


@functools.lru_cache(maxsize=256)
def _comparable_lines(text: str, rules: str) -> tuple[str, ...]:
    """The text's lines as a transcript has them, and without the values that are new in each trial."""
    return tuple(Volatile([*KINDS, *json.loads(rules)]).replaced(redact(text)).split("\n"))


def _places(lines: Sequence[str], wanted: tuple[str, ...]) -> list[int]:
    starts = (at for at, line in enumerate(lines) if line == wanted[0])
    return [at for at in starts if tuple(lines[at : at + len(wanted)]) == wanted]


@dataclass(frozen=True)
class LineUndo:
    """Puts `old` in the place of some lines of a text."""

    part: Part
    old: tuple[str, ...]
    found: tuple[str, ...]  # The edited lines, or else the line beside those that were removed.
    occurrence: int  # Among equal ones.
    span: tuple[int, int]  # Within `found`, what is replaced.
    rules: str  # Those of `ignore`, as JSON.

    @classmethod
    def of(
        cls, part: Part, text: str, start: int, length: int, old: Sequence[str], rules: Sequence[Json] = ()
    ) -> "LineUndo":
        """The undo of an edit to `text`, in which `length` lines from `start` on are new."""
        lines = _comparable_lines(text, written := to_json(rules))
        at = min(start, len(lines) - 1)
        found = lines[at : at + max(1, length)]
        span = (0, length) if length else (start - at, start - at)
        return cls(part, tuple(old), found, sum(place < at for place in _places(lines, found)), span, written)

    def place_in(self, text: str) -> tuple[int, int] | None:
        places = _places(_comparable_lines(text, self.rules), self.found)[self.occurrence :]
        return (places[0] + self.span[0], places[0] + self.span[1]) if places else None


@dataclass(frozen=True)
class PartUndo:
    """Puts the baseline's model, parameter, tool or system prompt in the place of the edited one."""

    part: Part
    edited: str
    old: SentRequest = field(compare=False, repr=False)


Undo: TypeAlias = LineUndo | PartUndo


def _in_texts(value: Json, undos: Sequence[LineUndo]) -> Json:
    if isinstance(value, dict):
        kept = ("role", "type", "name")
        return {key: item if key in kept else _in_texts(item, undos) for key, item in value.items()}
    if isinstance(value, list):
        return [_in_texts(item, undos) for item in value]
    if not (isinstance(value, str) and undos):
        return value
    # All are found before any is applied, since one may stand beside another.
    found, lines = {place: undo.old for undo in undos if (place := undo.place_in(value))}, value.split("\n")
    for start, end in sorted(found, reverse=True):
        lines[start:end] = found[start, end]
    return "\n".join(lines)


def _in_history(history: list[Json], undos: Sequence[LineUndo]) -> Iterator[Json]:
    for item in history:
        kinds = {SPEAKERS.get(message.role, PartKind.TOOL_RESULT) for message in said_in(item)}
        own = [undo for undo in undos if undo.part.kind in kinds]
        changed = _in_texts(item, own) if own else item
        # A message that the edit has added goes whole.
        if changed == item or any(
            each.content or each.calls or each.role == "tool" for each in said_in(changed)
        ):
            yield changed


def _undo_lines(body: dict[str, Json], undos: Sequence[LineUndo]) -> None:
    for key in body.keys() & HISTORY_KEYS:
        history = [*_in_history(as_items(body[key]), undos)]
        body[key] = history if isinstance(body[key], list) else next(iter(history), "")
    for key in body.keys() & SYSTEM_KEYS:
        if not (system := _in_texts(body[key], [undo for undo in undos if undo.part == SYSTEM_PROMPT])):
            del body[key]
        else:
            body[key] = system
    for name, tool in declared_tools(first_of(body, *tool_keys(body))).items():
        if own := [undo for undo in undos if undo.part == Part(PartKind.DESCRIPTION, name)]:
            tool["description"] = _in_texts(tool.get("description"), own)


def _restore(now: dict[str, Json], old: Mapping[str, Json], keys: Collection[str]) -> None:
    """Gives these keys their old values, in the old order, which matters in a schema."""
    merged = {key: value for key, value in old.items() if key in keys or key in now}
    merged |= {key: value for key, value in now.items() if key not in keys}
    now.clear()
    now.update(copy.deepcopy(merged))


def _with_old_tools(now: Json, old: Json) -> Json:
    """The old list, with each tool that is still there as it is now."""
    today, listed_before = declared_tools(now), copy.deepcopy(old)
    for name, tool in declared_tools(listed_before).items():
        _restore(tool, today.get(name, dict(tool)), {*tool, *today.get(name, ())})
    return listed_before


def _undo_part(body: dict[str, Json], undo: PartUndo) -> None:
    part, old = undo.part, undo.old.body
    if part.kind in (PartKind.DESCRIPTION, PartKind.SCHEMA):
        tool, was = (declared_tools(first_of(it, *tool_keys(it))).get(part.name, {}) for it in (body, old))
        keys = {"description"} if part.kind is PartKind.DESCRIPTION else {*tool, *was} - {"description"}
        _restore(tool, was, keys)
    elif part.kind is PartKind.TOOL_LIST:
        tools = {key: _with_old_tools(body.get(key), old[key]) for key in old.keys() & tool_keys(old)}
        _restore(body, tools, {*tool_keys(body), *tool_keys(old)})
    elif part == SYSTEM_PROMPT:
        _restore(body, old, SYSTEM_KEYS)
        for key in body.keys() & old.keys() & {*HISTORY_KEYS}:
            opening = itertools.takewhile(
                lambda item: [each.role for each in said_in(item)] == ["system"], as_items(old[key])
            )
            body[key] = [*opening, *body[key]] if isinstance(body[key], list) else body[key]
    else:
        _restore(body, old, ["model" if part.kind is PartKind.MODEL else part.name])


def undone(request: ModelRequest, undos: Sequence[Undo]) -> ModelRequest:
    body, path = copy.deepcopy(request.body or {}), request.path
    parts = SentRequest(request.provider, path, redact_json(request.body or {})).parts
    _undo_lines(body, [undo for undo in undos if isinstance(undo, LineUndo)])
    for undo in dict.fromkeys(undos):
        if isinstance(undo, PartUndo) and parts.get((undo.part, 1), "") == undo.edited:
            _undo_part(body, undo)
            if undo.part.kind is PartKind.MODEL and (was := MODEL_IN_PATH.search(undo.old.path)):
                path = MODEL_IN_PATH.sub(was[0].replace("\\", ""), path)
    return replace(request, path=path, body=body)
