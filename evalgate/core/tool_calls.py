"""Tool calls in one shape, `{name, arguments}`, from the shapes that providers and agents use."""

import contextlib
import json

from evalgate.core.values import Json

_CALL_TYPES = ("tool_use", "function_call", "custom_tool_call")
_ARGUMENT_KEYS = ("arguments", "input", "args", "kwargs", "inputParameters", "input_parameters")


def tool_call(call: Json) -> dict[str, Json]:
    """Raises ValueError if it is neither a name nor a call. Without arguments, the key is absent."""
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


def calls_in(messages: Json) -> list[dict[str, Json]]:
    """The calls in a message, a content block, or any list of those."""
    if isinstance(messages, list):
        return [call for message in messages for call in calls_in(message)]
    if not isinstance(messages, dict):
        return []
    if messages.get("type") in _CALL_TYPES:
        return [tool_call(messages)]
    own = messages.get("tool_calls")
    nested = calls_in(messages.get("content")) + calls_in(messages.get("messages"))
    return nested + [tool_call(call) for call in (own if isinstance(own, list) else [])]


def text_in(content: Json) -> str:
    """The text of a message's content, without reasoning or tool blocks."""
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    blocks = [block for block in content if isinstance(block, dict)]
    return "".join(
        str(block.get("text", "")) for block in blocks if block.get("type") in ("text", "output_text")
    )
