"""Makes a trace of messages, tool calls and documents, in whatever shape a target gives them."""

import contextlib
import itertools
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace

from evalgate.core.trace import NO_TRACE, Trace
from evalgate.providers.dialects.messages import Message, as_messages, looks_like_messages, read_messages
from evalgate.providers.dialects.parts import tool_call
from evalgate.util.values import Json, as_items, as_text, parsed


class Dialogue:
    """Collects messages, and gives each tool call its result."""

    def __init__(self, messages: Iterable[Message] = ()) -> None:
        self._messages: list[dict[str, Json]] = []
        self._calls: list[dict[str, Json]] = []
        self._unanswered: list[tuple[str | None, dict[str, Json]]] = []
        for message in messages:
            self.add(message)

    def add(self, message: Message, *, is_example: bool = False) -> None:
        """Adds a message. The calls of an example in a prompt do not count as the target's."""
        shown: dict[str, Json] = {"role": message.role, "content": message.content}
        if message.calls:
            shown["tool_calls"] = [call for _, call in message.calls]
            calls = [(call_id, dict(call)) for call_id, call in message.calls]
            self._unanswered += calls
            self._calls += [] if is_example else [call for _, call in calls]
        if message.role == "tool":
            call = self._answered_by(message)
            call["result"] = message.content
            if name := message.tool or call.get("name"):
                shown["name"] = name
        self._messages.append(shown)

    def _answered_by(self, result: Message) -> dict[str, Json]:
        for index, (call_id, call) in enumerate(self._unanswered):
            by_id = call_id and result.call_id
            if call_id == result.call_id if by_id else result.tool in (None, call["name"]):
                return self._unanswered.pop(index)[1]
        return {}

    @property
    def trace(self) -> Trace:
        return Trace(self._messages, self._calls)


def _made_call(call: Json) -> dict[str, Json]:
    has_result = isinstance(call, dict) and "result" in call
    return tool_call(call) | ({"result": call["result"]} if has_result else {})


def _document(entry: Json) -> Json:
    if not isinstance(entry, dict):
        return as_text(entry)
    if "page_content" in entry:  # LangChain's. Its own id is that of a chunk.
        source = entry["metadata"].get("source") if isinstance(entry.get("metadata"), dict) else None
        entry = {"id": entry.get("id") if source is None else source, "text": entry["page_content"]}
    if not entry.keys() & {"id", "text"}:
        return as_text(entry)
    return {key: as_text(entry[key]) for key in ("id", "text") if entry.get(key) is not None}


def _dialogue(messages: Json) -> Trace:
    """The trace of the messages. An unknown shape is only noted, since only tool-call scorers mind it."""
    try:
        return Dialogue(read_messages(messages)).trace
    except (ValueError, RecursionError) as error:
        return Trace(unreadable=f"in `messages`, {error}")


def _since_the_user(trace: Trace) -> Iterable[dict[str, Json]]:
    """The messages after the user's last, newest first."""
    return itertools.takewhile(lambda message: message["role"] != "user", reversed(trace.messages or []))


def _with_unlisted_calls(trace: Trace) -> Trace:
    """Adds the calls that the messages show after the user's last, where `tool_calls` omits them."""
    if not trace.messages or trace.tool_calls is None:
        return trace
    names = {call["name"] for call in trace.tool_calls}
    shown = (call for message in _since_the_user(trace) for call in message.get("tool_calls", ()))
    unlisted = [call for call in shown if call["name"] not in names]
    return replace(trace, tool_calls=[*unlisted, *trace.tool_calls]) if unlisted else trace


# A later one overrides what an earlier one gives.
_READERS: dict[str, Callable[[Json], Trace]] = {
    "messages": _dialogue,
    "tool_calls": lambda value: Trace(tool_calls=[*map(_made_call, as_items(value))]),
    "context": lambda value: Trace(context=[*map(_document, as_items(value))]),
}


def reported_trace(reported: Mapping[str, Json]) -> Trace:
    """The trace that a target reports itself, in any known shape. Raises ValueError."""
    trace = NO_TRACE
    for name, read in _READERS.items():
        try:
            trace = trace if reported.get(name) is None else read(reported[name]).over(trace)
        except (ValueError, RecursionError) as error:
            raise ValueError(f"in `{name}`, {error}") from None
    return _with_unlisted_calls(trace)


def trace_in_output(output: Json) -> Trace:
    """The trace in an output that is messages, or JSON with `tool_calls`. Raises ValueError."""
    output = parsed(output)
    if not looks_like_messages(output):
        return NO_TRACE
    trace = Dialogue(read_messages(output)).trace
    if any(message["role"] == "assistant" for message in trace.messages or ()):
        return trace
    is_a_list_of_none = isinstance(output, dict) and output.keys() & {"tool_calls", "toolCalls"}
    return Trace(tool_calls=[]) if trace.messages or is_a_list_of_none else NO_TRACE


def opening_messages(case_input: Json) -> list[dict[str, Json]]:
    """A case's input as the start of a dialogue."""
    with contextlib.suppress(ValueError):
        if given := as_messages(case_input):
            return Dialogue(read_messages(given)).trace.messages or []
    return [{"role": "user", "content": as_text(case_input)}]


def reply_in(output: Json) -> tuple[Json, Trace]:
    """Splits returned messages into the assistant's latest text and a trace. Other outputs are unchanged."""
    is_wrapped = isinstance(output, dict) and ("role" in output or [*output] == ["messages"])
    with contextlib.suppress(ValueError):
        trace = trace_in_output(output) if is_wrapped or isinstance(output, list) else NO_TRACE
        new = _since_the_user(trace)
        if texts := [each["content"] for each in new if each["role"] == "assistant" and each["content"]]:
            return "\n".join(reversed(texts)), trace
    return output, NO_TRACE


def with_observed_calls(trace: Trace, observed: Trace) -> Trace:
    """Merges in what the gateway saw. A call that it saw was made, whatever the target reports."""
    reported, seen = trace.tool_calls, observed.tool_calls
    if reported is None or not seen:
        return trace.over(observed)
    told, made = (Counter(call["name"] for call in calls) for calls in (reported, seen))
    unlisted = made - told
    calls = seen if told < made else [*reported, *(call for call in seen if call["name"] in unlisted)]
    return replace(trace, tool_calls=calls).over(observed)
