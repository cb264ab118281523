"""JSON-RPC, as MCP speaks it: removes and restores the ids that are new in each call."""

import re

from evalgate.util.values import Json, parsed, to_json

_PER_CALL = re.compile(r"progressToken|(.*/)?clientInfo|traceparent|tracestate|baggage")


def is_json_rpc(message: Json) -> bool:
    return isinstance(message, dict) and "jsonrpc" in message


def _lasting(fields: dict[str, Json]) -> dict[str, Json]:
    return {name: value for name, value in fields.items() if not _PER_CALL.fullmatch(name)}


def without_ids(message: dict[str, Json]) -> dict[str, Json]:
    kept = {name: value for name, value in message.items() if name != "id"}
    if isinstance(params := kept.get("params"), dict):
        kept["params"] = params = _lasting(params)
        if isinstance(params.get("_meta"), dict):
            params["_meta"] = _lasting(params["_meta"])
    return kept


def with_id(reply: str, call_id: Json) -> str:
    """Gives the answers in a reply (one message, or a stream of them) the id of this call."""

    def answering(text: str) -> str:
        message = parsed(text)
        is_answer = is_json_rpc(message) and message.keys() & {"result", "error"}
        return to_json(message | {"id": call_id}) if is_answer and message.get("id") != call_id else text

    if reply.lstrip().startswith("{"):
        return answering(reply)
    return re.sub(r"(?m)(?<=^data:)[^\r\n]*", lambda data: answering(data[0]), reply)
