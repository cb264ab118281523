"""Reads text, tool calls and tokens from a reply of any provider's API, streamed or not."""

import json
import re
from dataclasses import dataclass, field

from evalgate.core.errors import Unavailable
from evalgate.core.messages import Message, read_messages, text_in
from evalgate.core.redaction import redact
from evalgate.core.tool_call import unwrapped
from evalgate.core.values import Json, as_text, clip, to_json
from evalgate.llm import gemini
from evalgate.llm.faults import fault_of

CHAT, MESSAGES, RESPONSES = "/chat/completions", "/v1/messages", "/responses"
PLAIN_TEXT = "text"  # In place of a path, for a judge that is the user's own code.
TOKEN_CAP = "the token cap was exhausted"

_STREAM = re.compile(r"\s*(data|event|id|retry|):")
_FINISHED = (None, "stop", "tool_calls", "function_call", "end_turn", "stop_sequence", "tool_use", "eos")
_CAPPED = ("length", "max_tokens", "max_output_tokens")


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # Cached tokens included.
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0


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

    @property
    def tool_calls(self) -> list[Json]:
        return [call for message in self.messages for _, call in message.calls]


def is_chat(path: str) -> bool:
    return path in (CHAT, MESSAGES, RESPONSES) or gemini.is_chat(path)


def tokens_of(usage: Json) -> Tokens | None:
    if not isinstance(usage, dict):
        return None

    def number(source: Json, *keys: str) -> int:
        return max(0, sum(int(source.get(key) or 0) for key in keys))

    # Anthropic counts cached tokens apart from the input, and OpenAI within it.
    cached = usage.get("prompt_tokens_details") or usage.get("input_tokens_details") or {}
    read, written = number(usage, "cache_read_input_tokens"), number(usage, "cache_creation_input_tokens")
    given = number(usage, "prompt_tokens") or number(usage, "input_tokens") + read + written
    # xAI counts reasoning in the total alone.
    unlisted = number(usage, "total_tokens") - given if given else 0
    return Tokens(
        given,
        max(number(usage, "completion_tokens") or number(usage, "output_tokens"), unlisted),
        read or number(cached, "cached_tokens"),
        written or number(cached, "cache_write_tokens"),
    )


def _starts_another(call: Json, call_id: str | None, name: str | None) -> bool:
    if call_id and call["id"]:
        return bool(call_id != call["id"])
    return bool(name and call["arguments"] and name != call["name"])


def _chat_from(events: list[Json], done: bool) -> Json:
    text, refusal, finish = [], [], None
    whole: dict[str, Json] = {}
    calls: list[Json] = []
    at_index: dict[int, Json] = {}
    for event in events:
        whole |= {key: event[key] for key in ("model", "usage") if event.get(key)}
        for choice in (choice for choice in event.get("choices") or [] if not choice.get("index")):
            delta, finish = choice.get("delta") or {}, choice.get("finish_reason") or finish
            text.append(text_in(delta.get("content")))
            refusal.append(delta.get("refusal") or "")
            for part in delta.get("tool_calls") or (
                [delta | {"index": 0}] if delta.get("function_call") else []
            ):
                index, given = part.get("index", len(calls)), unwrapped(part)
                call = at_index.get(index)
                # Some servers number every call 0.
                if call is None or _starts_another(call, part.get("id"), given.get("name")):
                    calls.append(call := {"id": part.get("id"), "name": "", "arguments": ""})
                    at_index[index] = call
                call["name"] += "" if given.get("name") == call["name"] else given.get("name") or ""
                call["arguments"] += as_text(given.get("arguments") or given.get("input"))
    if not (finish or done):
        raise ValueError("cut off")
    message = {"content": "".join(text), "refusal": "".join(refusal), "tool_calls": calls}
    return {**whole, "choices": [{"message": message, "finish_reason": finish}]}


def _message_from(events: list[Json]) -> Json:
    message: Json = {}
    blocks: dict[int, Json] = {}
    for event in events:
        if event["type"] == "message_start":
            message = event["message"]
        elif event["type"] == "content_block_start":
            blocks[event["index"]] = {"text": "", "arguments": None, **event["content_block"]}
        elif event["type"] == "content_block_delta":
            block, delta = blocks[event["index"]], event["delta"]
            block["text"] += delta.get("text", "")
            if delta.get("partial_json"):
                block["arguments"] = (block["arguments"] or "") + delta["partial_json"]
        elif event["type"] == "message_delta":
            counted = {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
            message |= {**event["delta"], "usage": (message.get("usage") or {}) | counted}
        elif event["type"] == "message_stop":
            return {**message, "content": list(blocks.values())}
    raise ValueError("cut off")


def _unstreamed(provider: str, path: str, body: str) -> Json:
    """The reply that the same call would have had without streaming."""
    lines = [line[5:].strip() for line in body.split("\n") if line.startswith("data:")]
    events = [json.loads(line) for line in lines if line and line != "[DONE]"]
    for event in events:
        if event.get("error") or event.get("type") == "error":
            raise fault_of(provider, 200, to_json(event), {})
    if gemini.is_chat(path):
        return events
    if path == MESSAGES:
        return _message_from(events)
    if path == RESPONSES:
        ends = ("response.completed", "response.incomplete", "response.failed")
        return [event for event in events if event.get("type") in ends][-1]["response"]
    return _chat_from(events, "[DONE]" in lines)


def _read(path: str, data: Json, reply: Reply) -> None:
    content: Json = None
    ending = None
    if path == CHAT:
        choice = data["choices"][0]
        ending = choice.get("finish_reason")
        is_filtered = as_text(ending).startswith("content_filter") and not choice.get("message")
        content = {"role": "assistant"} | (
            {"content": "", "refusal": ending} if is_filtered else choice["message"]
        )
        if ending in ("error", "insufficient_system_resource"):
            raise ValueError("ended in an error")
        reply.text = text_in(content.get("content"))
        ending = "refusal" if content.get("refusal") else ending
    elif path == MESSAGES:
        content, ending = {"content": list(data["content"])}, data.get("stop_reason")
        reply.text = text_in(content["content"])
    elif path == RESPONSES:
        content, ending = list(data["output"]), (data.get("incomplete_details") or {}).get("reason")
        reply.text = "".join(text_in(item.get("content")) for item in content)
    elif gemini.is_chat(path):
        content, ending = {"role": "model", "parts": data["parts"]}, data["ending"]
        reply.text = text_in(data["parts"])
    try:
        reply.messages = list(read_messages([] if content is None else content))
    except ValueError as error:
        reply.messages, reply.unreadable = [Message("assistant", reply.text)], str(error)
    reply.tokens = tokens_of(data.get("usage")) if content is not None or "usage" in data else Tokens()
    reply.model = str(data.get("model") or "")
    if ending in _CAPPED:
        reply.cut_off = True
        reply.problem = f"{TOKEN_CAP} (finish reason '{ending}'). Allow more tokens in `params`"
    elif ending not in _FINISHED:
        reply.problem = "the model refused" if ending == "refusal" else f"the model stopped with '{ending}'"


def read_reply(provider: str, path: str, body: str) -> Reply:
    """Raises what a reply means when it is an error in spite of its status."""
    if path == PLAIN_TEXT:
        return Reply(body, text=body, tokens=Tokens(), list_price=0.0)
    reply = Reply(body, streamed=bool(_STREAM.match(body)))
    try:
        data = _unstreamed(provider, path, body) if reply.streamed else json.loads(body)
        chunks = data if isinstance(data, list) and gemini.is_chat(path) else [data]
        for chunk in (chunk for chunk in chunks if chunk.get("error")):
            raise fault_of(provider, 200, to_json(chunk), {})
        _read(path, gemini.as_whole_reply(chunks) if gemini.is_chat(path) else data, reply)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise Unavailable(
            f"{provider} sent a cut-off or malformed reply: {clip(redact(body), 200)!r}"
        ) from None
    return reply
