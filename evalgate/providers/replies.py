"""Reads text, tool calls and tokens from a reply of any provider's API, streamed or not."""

import json
import re
from dataclasses import dataclass, field

from evalgate.providers.dialects.dialect import ChatEndpoint, Completion
from evalgate.providers.dialects.kinds import api_at, chat_at
from evalgate.providers.dialects.messages import Message, read_messages
from evalgate.providers.dialects.tokens import Tokens, tokens_of
from evalgate.providers.faults import fault_of
from evalgate.util.errors import Unavailable
from evalgate.util.files.server_events import END_MARK, parse_events
from evalgate.util.phrases import clip
from evalgate.util.redaction import whole_unicode
from evalgate.util.values import Json, as_items, to_json

PLAIN_TEXT = "text"  # In place of a path, for a judge that is the user's own code.
TOKEN_CAP = "the token cap was exhausted"

_STREAM = re.compile(r"\s*(data|event|id|retry|):")
_FINISHED = (None, "stop", "tool_calls", "function_call", "end_turn", "stop_sequence", "tool_use", "eos")
_CAPPED = ("length", "max_tokens", "max_output_tokens")


@dataclass
class Reply:
    body: str
    text: str = ""
    messages: list[Message] = field(default_factory=list)
    tokens: Tokens | None = None
    model: str = ""
    problem: str | None = None  # Why the model did not finish its answer.
    cut_off: bool = False
    unreadable: str | None = None  # Why its messages are not known.
    streamed: bool = False
    seconds: float = 0.0
    list_price: float | None = None
    is_flex: bool = False  # It came from the tier that `providers` asks for, at half that price.

    @property
    def tool_calls(self) -> list[Json]:
        return [call for message in self.messages for _, call in message.calls]


def _check_is_no_error(provider: str, parts: list[Json]) -> None:
    for part in (part for part in parts if part.get("error") or part.get("type") == "error"):
        raise fault_of(provider, 200, to_json(part), {})


def _unstreamed(provider: str, chat: ChatEndpoint | None, body: str) -> Json:
    """The reply that the same call would have had without streaming."""
    sent = [data.strip() for _, data in parse_events(body)]
    events = [json.loads(data) for data in sent if data not in ("", END_MARK)]
    _check_is_no_error(provider, events)
    return chat.join(events, END_MARK in sent) if chat else events[-1]


def _fill_in(reply: Reply, said: Completion) -> None:
    reply.text = whole_unicode(said.text)
    reply.tokens, reply.model = tokens_of(said.usage), str(said.model or "")
    try:
        reply.messages = list(read_messages(said.messages))
    except ValueError as error:
        reply.messages, reply.unreadable = [Message("assistant", reply.text)], str(error)
    if (ending := said.ending) in _CAPPED:
        reply.cut_off = True
        reply.problem = f"{TOKEN_CAP} (finish reason '{ending}'). Allow more tokens in `params`"
    elif ending not in _FINISHED:
        reply.problem = "the model refused" if ending == "refusal" else f"the model stopped with '{ending}'"


def read_reply(provider: str, path: str, body: str) -> Reply:
    """Parses a reply's body. Raises its fault if it is an error in spite of its status."""
    if path == PLAIN_TEXT:
        return Reply(body, text=body, tokens=Tokens(), list_price=0.0)
    reply, chat = Reply(body, streamed=bool(_STREAM.match(body))), chat_at(path)
    try:
        data = _unstreamed(provider, chat, body) if reply.streamed else json.loads(body)
        _check_is_no_error(provider, as_items(data))
        if chat:
            _fill_in(reply, chat.read(data))
        else:
            whole = data if isinstance(data, dict) else {}
            _fill_in(reply, Completion("", [], None, api_at(path).usage_in(whole), whole.get("model")))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unavailable(f"{provider} sent a cut-off or malformed reply: {clip(body, 200)!r}") from None
    return reply
