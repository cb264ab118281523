"""A conversation's messages, turn by turn."""

from evalgate.core.trace import Trace
from evalgate.util.phrases import clip
from evalgate.util.values import Json, as_text, to_json

Messages = list[dict[str, Json]]
CALLS_LENGTH = 60_000


def turns_of(messages: Messages) -> list[Messages]:
    """Splits messages into turns, each of which begins with a message of the user's."""
    turns: list[Messages] = []
    for message in messages:
        if message["role"] == "user":
            turns.append([])
        if turns:
            turns[-1].append(message)
    return turns


def up_to_turn(trace: Trace, number: int) -> tuple[str, Trace] | None:
    """That turn's reply, with the dialogue up to it and its own tool calls and context."""
    turns = turns_of(trace.messages or [])
    replies = [each for turn in turns[number - 1 : number] for each in turn if each["role"] == "assistant"]
    if not replies:
        return None
    calls = [call for each in replies for call in each.get("tool_calls", ())]
    messages = [message for turn in turns[:number] for message in turn]
    known_calls = None if trace.tool_calls is None else calls
    return replies[-1]["content"], Trace(messages, known_calls, replies[-1].get("context"))


def _call_as_text(call: dict[str, Json]) -> str:
    result = f" → {as_text(call['result'])}" if "result" in call else ""
    return f"(calls {call['name']} {to_json(call.get('arguments', {}))}{result})"


def calls_as_text(calls: list[dict[str, Json]]) -> str:
    """The tool calls, one a line. Long ones are cut, so that all fit into a judge's prompt."""
    room = max(200, CALLS_LENGTH // max(1, len(calls)))
    return "\n".join(" ".join(clip(_call_as_text(call), room).splitlines()) for call in calls)


def as_dialogue(messages: Messages) -> str:
    """The messages as text. Further lines are indented, so that none can pass for another speaker's."""
    lines = []
    for message in messages:
        said = [*map(_call_as_text, message.get("tool_calls", ())), message["content"]]
        text = "\n".join(filter(None, said)).strip()
        lines.append(f"{message['role'].capitalize()}: " + "\n  ".join(text.splitlines()))
    return "\n".join(lines)
