"""Messages and tool calls in one shape, from the shapes that providers and frameworks use."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field

from evalgate.core.values import Json, as_text

_CALL_TYPES = ("tool_use", "function_call", "custom_tool_call")
_RESULT_TYPES = ("tool_result", "function_call_output", "custom_tool_call_output")
_ARGUMENT_KEYS = ("arguments", "input", "args", "kwargs", "inputParameters", "input_parameters")
_ID_KEYS = ("tool_call_id", "tool_use_id", "call_id", "id")
_ROLES = {"human": "user", "ai": "assistant", "developer": "system", "function": "tool"}


@dataclass(slots=True)
class Message:
    role: str
    content: str = ""
    calls: list[tuple[str | None, dict[str, Json]]] = field(default_factory=list)  # Each with its id.
    # For a tool's result: the call that it answers, and the tool.
    call_id: str | None = None
    tool: str | None = None


def tool_call(call: Json) -> dict[str, Json]:
    """`{name, arguments}`, the latter only if it has some. Raises ValueError for what is no name or call."""
    if isinstance(call, str):
        return {"name": call}
    if isinstance(call, dict):
        call = next((call[key] for key in ("function", "custom") if isinstance(call.get(key), dict)), call)
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        raise ValueError("a tool call is a name, or a mapping with `name` and `arguments`")
    arguments = next((call[key] for key in _ARGUMENT_KEYS if call.get(key) is not None), None)
    if isinstance(arguments, str):
        # Models do write broken JSON here. It then stays text, and matches no expected arguments.
        with contextlib.suppress(ValueError, RecursionError):
            arguments = json.loads(arguments or "{}")
    return {"name": call["name"]} if arguments is None else {"name": call["name"], "arguments": arguments}


def text_in(content: Json) -> str:
    """The text of a message's content, without reasoning or tool blocks."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    blocks = [block for block in content if isinstance(block, dict)]
    kinds = ("text", "input_text", "output_text")
    return "".join(str(block.get("text", "")) for block in blocks if block.get("type") in kinds)


def _id_of(item: Json) -> str | None:
    return next((as_text(item[key]) for key in _ID_KEYS if isinstance(item, dict) and item.get(key)), None)


def _result(item: dict[str, Json]) -> Message:
    content = item.get("content", item.get("output"))
    return Message("tool", text_in(content) or as_text(content), [], _id_of(item), item.get("name"))


def read_messages(item: Json) -> Iterator[Message]:
    """Those in a message, a content block, or any list of those. Raises ValueError."""
    if isinstance(item, list):
        for each in item:
            yield from read_messages(each)
    if not isinstance(item, dict):
        return
    yield from read_messages(item.get("messages"))
    kind, content = item.get("type"), item.get("content")
    role = as_text(item.get("role") or kind or "assistant")
    role = _ROLES.get(role, role)
    if kind in _CALL_TYPES:
        yield Message("assistant", calls=[(_id_of(item), tool_call(item))])
    elif kind in _RESULT_TYPES or role == "tool":
        yield _result(item)
    else:
        blocks = [block for block in content if isinstance(block, dict)] if isinstance(content, list) else []
        yield from (_result(block) for block in blocks if block.get("type") in _RESULT_TYPES)
        calls = [block for block in blocks if block.get("type") in _CALL_TYPES]
        calls += item["tool_calls"] if isinstance(item.get("tool_calls"), list) else []
        if (text := text_in(content)) or calls:
            yield Message(role, text, [(_id_of(call), tool_call(call)) for call in calls])


def as_messages(value: Json) -> list[Json] | None:
    """The chat messages that an input is, as they were written."""
    if isinstance(value, dict) and "messages" in value:
        value = value["messages"]
    messages = value if isinstance(value, list) else [value]
    is_chat = messages and all(isinstance(message, dict) and "role" in message for message in messages)
    return messages if is_chat else None
