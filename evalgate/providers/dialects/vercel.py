"""The messages and results of Vercel's AI SDK."""

from evalgate.providers.dialects.dialect import Dialect
from evalgate.util.values import Json, as_text, first_of


def _usual_part(part: dict[str, Json]) -> Json:
    kind = as_text(part.get("type"))
    is_call = kind.startswith("tool-") and "toolCallId" in part
    return part | {"type": "tool_call", "name": kind.removeprefix("tool-")} if is_call else None


def _messages_in(whole: dict[str, Json]) -> Json:
    """The messages or steps of a result, whose own `toolCalls` are only those of its last step."""
    steps = whole["steps"] if isinstance(whole.get("steps"), list) else None
    return (first_of(whole.get("response"), "messages") or steps or None) if "toolCalls" in whole else None


DIALECT = Dialect(
    call_types=("tool-call", "dynamic-tool", "tool-invocation"),
    result_types=("tool-result",),
    inert_types=(r"step-start|source-\w+|data-.*|tool-approval-\w+",),
    call_lists=("toolCalls", "toolInvocations"),
    usual_part=_usual_part,
    messages_in=_messages_in,
)
