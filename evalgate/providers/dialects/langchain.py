"""LangChain's messages, and LangGraph's state."""

from evalgate.providers.dialects.dialect import Dialect
from evalgate.util.values import Json

_ROLES = {"human": "user", "HumanMessageChunk": "user", "ai": "assistant", "AIMessageChunk": "assistant"}
_CALLS = ("tool_call", "tool_call_chunk", "invalid_tool_call", "server_tool_call", "server_tool_call_chunk")


def _messages_in(whole: dict[str, Json]) -> Json:
    if "lc" in whole and isinstance(whole.get("kwargs"), dict):
        return whole["kwargs"]
    if whole.get("type") in (*_ROLES, "system", "tool", "function") and isinstance(whole.get("data"), dict):
        return {"type": whole["type"]} | whole["data"]
    return whole.get("messages")


DIALECT = Dialect(
    roles=_ROLES,
    call_types=_CALLS,
    inert_types=("text-plain",),
    call_lists=("invalid_tool_calls",),
    messages_in=_messages_in,
)
