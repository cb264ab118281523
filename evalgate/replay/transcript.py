"""What a target said to its model in one attempt, and what it heard.

An agent sends its whole history with every call. Each message is kept once, in memory and on disk, and an
image only as its hash.
"""

import hashlib
from collections import Counter
from dataclasses import dataclass, replace

from evalgate.core.trace import NO_TRACE, Trace
from evalgate.providers.dialects.dialogue import Dialogue
from evalgate.providers.dialects.images import without_images
from evalgate.providers.dialects.kinds import chat_at
from evalgate.providers.dialects.messages import Message
from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest
from evalgate.replay.sent_requests import HISTORY_KEYS, SYSTEM_KEYS, as_the_model_sees, said_in
from evalgate.util.values import Json, as_items, first_of, to_json

_CONSTANTS = ("tools", *SYSTEM_KEYS)


@dataclass
class Exchange:
    request: ModelRequest
    reply: Reply | None = None  # None while it is awaited, and if it failed.

    @property
    def body(self) -> dict[str, Json]:
        return self.request.body or {}


def _is_history(key: str, value: Json) -> bool:
    return key in HISTORY_KEYS and isinstance(value, list) and all(isinstance(item, dict) for item in value)


class _Repeats:
    """Finds the stretches of a history that earlier calls have sent."""

    def __init__(self) -> None:
        self._histories: dict[int, list[Json]] = {}
        self._last_seen: dict[int, tuple[int, int]] = {}  # By a message's id(): the call and the position.

    def split(self, call: int, history: list[Json]) -> tuple[list[Json], list[dict[str, int]]]:
        new: list[Json] = []
        stretches: list[dict[str, int]] = []
        at = 0
        while at < len(history):
            if id(history[at]) not in self._last_seen:
                new.append(history[at])
                at += 1
                continue
            source, start = self._last_seen[id(history[at])]
            pairs = zip(history[at:], self._histories[source][start:], strict=False)
            same = [now is then for now, then in pairs]
            count = same.index(False) if False in same else len(same)
            stretches.append({"at": at, "call": source, "from": start, "count": count})
            at += count
        self._histories[call] = history
        self._last_seen |= {id(item): (call, at) for at, item in reversed([*enumerate(history)])}
        return new, stretches


class Transcript:
    def __init__(self) -> None:
        self._exchanges: list[Exchange] = []
        self._known: dict[bytes, Json] = {}

    def __len__(self) -> int:
        return len(self._exchanges)

    def _shared(self, value: Json) -> Json:
        key = hashlib.sha256(to_json(value).encode(errors="replace")).digest()
        if key not in self._known:
            self._known[key] = without_images(value)
        return self._known[key]

    def begin(self, request: ModelRequest) -> Exchange:
        """Adds an exchange when its request is sent, so that a slow reply does not change the order."""
        body = request.body and {
            key: [*map(self._shared, value)] if _is_history(key, value) else self._shared(value)
            for key, value in as_the_model_sees(request.body).items()
        }
        self._exchanges.append(Exchange(replace(request, body=body)))
        return self._exchanges[-1]

    def extend(self, other: "Transcript") -> None:
        for each in other._exchanges:
            self.begin(each.request).reply = each.reply

    def _answered(self, since: int = 0) -> list[tuple[Exchange, Reply]]:
        return [(each, each.reply) for each in self._exchanges[since:] if each.reply]

    def as_json(self) -> list[Json]:
        """The calls as docs/reports.md describes them. `repeated` stands for what earlier requests sent."""
        entries: list[Json] = []
        previous: dict[str, Json] = {}
        repeats = _Repeats()
        for call, (exchange, reply) in enumerate(self._answered()):
            request, repeated = dict(exchange.body), dict[str, Json]()
            for key, value in exchange.body.items():
                if key in _CONSTANTS and value is previous.get(key):
                    del request[key]
                    repeated[key] = "all"
                elif _is_history(key, value):
                    request[key], stretches = repeats.split(call, value)
                    count = stretches[0]["count"] if stretches else 0
                    goes_on = stretches == [{"at": 0, "call": call - 1, "from": 0, "count": count}]
                    repeated |= {key: count if goes_on else stretches} if stretches else {}
            entry = {"provider": exchange.request.provider, "path": exchange.request.path, "request": request}
            entry |= {"reply": {"text": reply.text, "tool_calls": reply.tool_calls}}
            entries.append(entry | {"repeated": repeated} if repeated else entry)
            previous = exchange.body
        return entries

    def trace(self, since: int = 0) -> Trace:
        """The dialogue: what is new in each request, and each reply. System prompts are left out."""
        if not (answered := self._answered(since)):
            return NO_TRACE
        dialogue, told, has_replied = Dialogue(), Counter[tuple[str, str]](), False
        read: dict[int, list[Message]] = {}
        for exchange, reply in answered:
            if not chat_at(exchange.request.path):
                continue
            sent = first_of(exchange.body, *HISTORY_KEYS)
            seen = Counter[tuple[str, str]]()
            for item in as_items(sent):
                if id(item) not in read:
                    read[id(item)] = said_in(item)
                for message in read[id(item)]:
                    # A result is known by its call, since agents shorten the old ones.
                    seen[key := (message.role, message.call_id or message.content)] += 1
                    is_echo = message.role == "assistant" and has_replied
                    if seen[key] > told[key] and not is_echo and message.role != "system":
                        dialogue.add(message, is_example=True)
            told, has_replied = told | seen, True
            for message in reply.messages:
                dialogue.add(message)
        replies = [reply for _, reply in answered]
        trace = replace(dialogue.trace, cut_off=replies[-1].cut_off or None)
        unreadable = next(filter(None, (reply.unreadable for reply in replies)), None)
        return replace(trace, tool_calls=None, unreadable=unreadable) if unreadable else trace
