"""The parts of a message that all dialects write nearly alike: its text, and a tool call."""

import contextlib
import json

from evalgate.util.values import Json, as_text, first_of

TEXT_TYPES = ("text", "input_text", "output_text")


def text_of(part: Json) -> str:
    if not isinstance(part, dict):
        return part if isinstance(part, str) else ""
    is_text = part.get("type", "text") in TEXT_TYPES and not part.get("thought")
    text = first_of(part, "text", "content") if "type" in part else part.get("text")
    return as_text(text) if is_text else ""


def text_in(content: Json) -> str:
    """The text of a message's content, without reasoning or tool blocks."""
    return "".join(map(text_of, content)) if isinstance(content, list) else text_of(content)


WRAPPERS = ("function", "custom", "function_call", "functionCall", "toolUse", "toolInvocation", "toolSpec")
NAME_KEYS = ("name", "toolName", "tool_name", "tool")
ARGUMENT_KEYS = (
    *("arguments", "input", "args", "kwargs", "parameters", "params"),
    *("inputParameters", "input_parameters", "tool_input"),
)
_ID_KEYS = ("tool_call_id", "toolCallId", "tool_use_id", "toolUseId", "call_id", "approval_request_id", "id")


def unwrapped(call: Json) -> Json:
    inner = first_of(call, *WRAPPERS)
    return inner if isinstance(inner, dict) else call


def call_id(item: Json) -> str | None:
    """The id of a call, or of the call that a result answers."""
    return as_text(first_of(item, *_ID_KEYS) or first_of(unwrapped(item), *_ID_KEYS)) or None


def tool_call(call: Json) -> dict[str, Json]:
    """A call as {name, arguments}, or {name} if it has none. Raises ValueError for any other shape."""
    if isinstance(call, str):
        return {"name": call}
    call = unwrapped(call)
    if not isinstance(name := first_of(call, *NAME_KEYS), str):
        raise ValueError("a tool call is a name, or a mapping with `name` and `arguments`")
    arguments = first_of(call, *ARGUMENT_KEYS)
    if isinstance(arguments, str):
        # Models do write broken JSON here. It then stays text, and matches no expected arguments.
        with contextlib.suppress(ValueError, RecursionError):
            arguments = json.loads(arguments or "{}")
    return {"name": name} if arguments is None else {"name": name, "arguments": arguments}
