"""Changes the texts in a reply's body, also where a stream has split a value among its events."""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace

from evalgate.providers.replies import PLAIN_TEXT, Reply, read_reply
from evalgate.providers.request import ModelRequest
from evalgate.util.files.server_events import event_text, parse_events
from evalgate.util.values import Json, as_text, parsed, to_json

# The keys whose text a stream sends in pieces.
_PIECES = re.compile(r"content|text|arguments|partial_json|input|delta|reasoning(_content)?|thinking")
_CHANNEL_KEYS = ("index", "item_id", "thought", "contentBlockIndex")

Slot = tuple[dict[str, Json], str]


def _slots(value: Json, channel: str) -> Iterator[tuple[str, Slot]]:
    """Each piece of streamed text, with a name for the whole that it belongs to."""
    if isinstance(value, list):
        for item in value:
            yield from _slots(item, channel)
    elif isinstance(value, dict):
        channel += str([value.get(key) for key in _CHANNEL_KEYS])
        for key, item in value.items():
            if isinstance(item, str) and item:
                yield channel + key, (value, key)
            else:
                yield from _slots(item, channel + key)


def _channels(events: Iterable[Json]) -> Iterable[list[Slot]]:
    channels: dict[str, list[Slot]] = defaultdict(list)
    for event in (event for event in events if isinstance(event, dict)):
        for channel, slot in _slots(event, str(event.get("type"))):
            channels[channel].append(slot)
    return channels.values()


def whole_texts(reply: Reply) -> list[str]:
    """All that a reply says, also what a stream has split among its events."""
    events = (parsed(data) for _, data in (parse_events(reply.body) if reply.streamed else ()))
    joined = ["".join(holder[key] for holder, key in slots) for slots in _channels(events)]
    return [reply.body, reply.text, to_json(reply.tool_calls), *joined]


def _gather(events: list[Json], values: Collection[str]) -> None:
    """Moves each streamed text that holds one of the values whole into its first event."""
    for slots in _channels(events):
        whole = "".join(holder[key] for holder, key in slots)
        if _PIECES.fullmatch(slots[0][1]) and any(value in whole for value in values):
            for number, (holder, key) in enumerate(slots):
                holder[key] = "" if number else whole


def _changed(value: Json, change: Callable[[str], str]) -> Json:
    if isinstance(value, dict):
        return {key: _changed(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_changed(item, change) for item in value]
    return change(value) if isinstance(value, str) else value


def _changed_stream(body: str, change: Callable[[str], str], values: Collection[str]) -> str:
    events = [[name, parsed(data)] for name, data in parse_events(body)]
    _gather([data for _, data in events], values)
    changed = _changed(events, change)
    return body if changed == events else "".join(event_text(name, as_text(data)) for name, data in changed)


def rewritten(
    reply: Reply, request: ModelRequest, change: Callable[[str], str], values: Collection[str] = ()
) -> Reply:
    """Applies `change` to a reply's texts. `values` are those it looks for, which a stream may have split."""
    if reply.streamed:
        body = _changed_stream(reply.body, change, values)
    elif request.path == PLAIN_TEXT:
        body = change(reply.body)
    else:
        changed = _changed(data := json.loads(reply.body), change)
        body = reply.body if changed == data else to_json(changed)
    if body == reply.body:
        return reply
    reread = read_reply(request.provider, request.path, body)
    return replace(reread, seconds=reply.seconds, list_price=reply.list_price, is_flex=reply.is_flex)
