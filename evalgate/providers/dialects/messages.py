"""The one reader of chat messages: those of every dialect, which an agent may mix.

A shape that it does not know is an error, since a tool call could be hiding in it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from evalgate.providers.dialects.images import image_in, without_images
from evalgate.providers.dialects.kinds import DIALECTS
from evalgate.providers.dialects.parts import (
    NAME_KEYS,
    TEXT_TYPES,
    call_id,
    text_in,
    text_of,
    tool_call,
    unwrapped,
)
from evalgate.util.phrases import clip, listed
from evalgate.util.values import Json, as_items, as_text, first_of

IdentifiedCall: TypeAlias = tuple[str | None, dict[str, Json]]  # With its id.

_ROLES = {role: role for role in ("user", "assistant", "system", "tool")}
_ROLES |= {name: role for each in DIALECTS for name, role in each.roles.items()}
_CALL_TYPES = [kind for each in DIALECTS for kind in each.call_types]
_RESULT_TYPE = re.compile("|".join(kind for each in DIALECTS for kind in each.result_types))
_INERT_TYPE = re.compile("|".join(kind for each in DIALECTS for kind in each.inert_types))
_CALL_KEYS = [key for each in DIALECTS for key in each.call_keys]
_RESULT_KEYS = [key for each in DIALECTS for key in each.result_keys]
_INERT_KEY = re.compile("|".join(key for each in DIALECTS for key in each.inert_keys), re.IGNORECASE)
_CALL_LISTS = [*(key for each in DIALECTS for key in each.call_lists), *_CALL_KEYS]
_MAY_HOLD_CALLS = re.compile(r"tool|function|call|action", re.IGNORECASE)
_HOLDS_NO_CALLS = ("tools", "tool_call_chunks", "tool_config", "toolConfig")


@dataclass(slots=True)
class Message:
    role: str
    content: str = ""
    calls: list[IdentifiedCall] = field(default_factory=list)
    # For a tool's result: the call that it answers, and the tool.
    call_id: str | None = None
    tool: str | None = None


def _unknown(what: str, item: Json) -> ValueError:
    shown = clip(as_text(item), 60)
    if isinstance(item, dict):
        shown = f"of the type {item['type']!r}" if item.get("type") else f"with the keys {listed(item, 8)}"
    return ValueError(f"{what} {shown} has no shape that evalgate knows, and could hold a tool call")


def _result(item: dict[str, Json]) -> Message:
    content = without_images(first_of(item, "content", "output", "result", "response", "errorText"))
    if isinstance(content, dict) and content.keys() == {"type", "value"}:
        content = content["value"]
    if isinstance(content, list) and len(content) == 1 and first_of(content[0], "json") is not None:
        content = content[0]["json"]
    text = (text_in(content) if isinstance(content, list) else "") or as_text(content)
    return Message("tool", text, [], call_id(item), first_of(item, *NAME_KEYS))


def _call(item: Json) -> Iterator[Message]:
    """The message of a tool call, then that of its result if the item holds both."""
    yield Message("assistant", calls=[(call_id(item), tool_call(item))])
    if isinstance(inner := unwrapped(item), dict) and first_of(inner, "output", "result") is not None:
        yield _result(inner)


def _part(part: Json, role: str) -> Iterator[Message]:
    if not isinstance(part, dict | str):
        raise _unknown("the part", part)
    kind = as_text(first_of(part, "type"))
    if isinstance(part, str) or kind in TEXT_TYPES:
        yield Message(role, text_of(part))
    elif image := image_in(part):
        yield Message(role, image.placeholder)
    elif kind in _CALL_TYPES if kind else first_of(part, *_CALL_KEYS):
        yield from _call(part)
    elif _RESULT_TYPE.fullmatch(kind):
        yield _result(part)
    elif not kind and isinstance(result := first_of(part, *_RESULT_KEYS), dict):
        yield _result(result)
    elif _INERT_TYPE.fullmatch(kind):
        return
    elif usual := next(filter(None, (each.usual_part(part) for each in DIALECTS)), None):
        yield from _part(usual, role)
    elif all(key == "text" or value is None or _INERT_KEY.fullmatch(key) for key, value in part.items()):
        yield Message(role, text_of(part))
    else:
        raise _unknown("a part", part)


def _may_hold_calls(key: str, value: Json) -> bool:
    is_filled = isinstance(value, list | dict) and value
    return bool(is_filled and _MAY_HOLD_CALLS.search(key) and key not in _HOLDS_NO_CALLS)


def _listed_calls(message: dict[str, Json]) -> Iterator[list[Message]]:
    """Each list of calls that stands beside the content."""
    extra = message.get("additional_kwargs")
    for holder in (message, extra if isinstance(extra, dict) else {}):
        for key, value in holder.items():
            if key in _CALL_LISTS and value:
                yield [each for call in (as_items(value)) for each in _call(call)]
            elif holder is message and _may_hold_calls(key, value):
                raise _unknown("a message", {key: value})


def _is_same_call(one: IdentifiedCall, other: IdentifiedCall) -> bool:
    (one_id, one_call), (other_id, other_call) = one, other
    is_same = one_id == other_id if one_id and other_id else one_call == other_call
    return is_same and one_call["name"] == other_call["name"]


def _without_repeats(pieces: list[Message], earlier: list[Message]) -> Iterator[Message]:
    """Drops the calls and results that `earlier` has: LangChain and Vercel AI give one call twice."""
    known = [call for piece in earlier for call in piece.calls]
    answered = {piece.call_id for piece in earlier} - {None}
    for piece in pieces:
        twins = [was for was in known if any(_is_same_call(was, now) for now in piece.calls)]
        if twins:
            known.remove(twins[0])
        elif piece.call_id not in answered:
            yield piece


def _message(message: dict[str, Json], role: str) -> Iterator[Message]:
    content = message.get("parts") or message.get("content")
    content = content["parts"] if isinstance(content, dict) and "parts" in content else content
    parts = content if isinstance(content, list) else [] if content is None else [content]
    if role == "tool" and not any(isinstance(part, dict) and _is_result(part) for part in parts):
        yield _result(message)
        return
    # A value that is no part is the content itself, as an extraction's JSON is.
    is_part = isinstance(content, dict) and content.keys() & {"type", *_CALL_KEYS}
    is_value = not (isinstance(content, list | str) or is_part)
    pieces = [each for part in ([as_text(content)] if is_value else parts) for each in _part(part, role)]
    for calls in _listed_calls(message):
        pieces += list(_without_repeats(calls, pieces))
    is_nested = any(isinstance(value, list | dict) for value in message.values())
    if is_nested and not message.keys() & {"content", "parts", *_CALL_LISTS}:
        raise _unknown("a message", message)
    if role == "assistant" and not any(piece.calls for piece in pieces) and _hides_calls(message):
        raise _unknown("a message", message)
    yield from _joined(pieces)


def _hides_calls(value: Json) -> bool:
    if isinstance(value, dict):
        lists = map(value.get, (*_CALL_LISTS, "tool_call_chunks"))
        is_listed = any(isinstance(calls, list | dict) and calls for calls in lists)
        return is_listed or any(map(_hides_calls, value.values()))
    return isinstance(value, list) and any(map(_hides_calls, value))


def _is_result(part: dict[str, Json]) -> bool:
    return bool(first_of(part, *_RESULT_KEYS) or _RESULT_TYPE.fullmatch(as_text(part.get("type"))))


def _joined(pieces: list[Message]) -> list[Message]:
    """Joins a speaker's text and calls into one message, up to the next result."""
    messages: list[Message] = []
    for piece in pieces:
        if messages and (last := messages[-1]).role == piece.role != "tool":
            last.content, last.calls = last.content + piece.content, last.calls + piece.calls
        elif piece.content or piece.calls or piece.role == "tool":
            messages.append(piece)
    return messages


def _wrapped(item: dict[str, Json]) -> Json:
    """What a provider's whole reply, a framework's state or a serialised message holds, if it is one."""
    held = (each.messages_in(item) for each in DIALECTS if "role" not in item)
    return next((messages for messages in held if messages is not None), None)


def read_messages(item: Json) -> Iterator[Message]:
    """Reads the messages in a message, a part, a whole reply, or any list of those. Raises ValueError."""
    if isinstance(item, list):
        is_pair = len(item) == 2 and isinstance(item[0], str) and item[0] in _ROLES  # LangChain's short form.
        for each in [{"role": item[0], "content": item[1]}] if is_pair else item:
            yield from read_messages(each)
    elif not isinstance(item, dict):
        raise _unknown("the message", item)
    elif (inner := _wrapped(item)) is not None:
        yield from read_messages(inner)
        yield from _message({"tool_calls": item.get("tool_calls")}, "assistant")
    elif (role := as_text(item.get("role") or item.get("type"))) in _ROLES or item.get("role"):
        yield from _message(item, _ROLES.get(role, role))
    elif role in ("", "message") and item.keys() & {"content", "parts", "tool_calls", "toolCalls"}:
        yield from _message(item, "assistant")
    else:
        yield from _joined(list(_part(item, "assistant")))


def looks_like_messages(value: Json) -> bool:
    """Whether an output, which may be any JSON, seems to be chat messages."""
    first = value[0] if isinstance(value, list) and value else value
    if not isinstance(first, dict):
        return False
    kind = as_text(first.get("type"))
    is_item = kind in (*_CALL_TYPES, *TEXT_TYPES, "reasoning") or kind.endswith("_call")
    is_message = first.keys() & {"role", "tool_calls", "toolCalls"} or (kind in _ROLES and "content" in first)
    return bool(is_item or is_message or first_of(first, *_CALL_KEYS) or _wrapped(first) is not None)


def as_messages(value: Json) -> list[Json] | None:
    """An input's chat messages, as they were written. None if the input is no chat."""
    if isinstance(value, dict) and "messages" in value:
        value = value["messages"]
    messages = as_items(value)
    is_chat = messages and all(isinstance(message, dict) and "role" in message for message in messages)
    return [*map(_with_content, messages)] if is_chat else None


def _with_content(message: dict[str, Json]) -> dict[str, Json]:
    """Turns OpenTelemetry's text `parts`, which no provider takes, into `content`."""
    parts = message.get("parts")
    is_text = isinstance(parts, list) and all(first_of(part, "type") == "text" for part in parts)
    return {"role": message["role"], "content": text_in(parts)} if is_text else message
