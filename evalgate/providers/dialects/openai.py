"""OpenAI's Chat Completions and Responses, which many other servers speak too."""

from evalgate.providers.dialects.dialect import ChatEndpoint, Completion, Dialect, ModelApi
from evalgate.providers.dialects.parts import text_in, unwrapped
from evalgate.util.values import Json, as_text, first_of

CHAT, RESPONSES = "/chat/completions", "/responses"
_LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")


def _starts_another(call: Json, call_id: str | None, name: str | None) -> bool:
    if call_id and call["id"]:
        return bool(call_id != call["id"])
    return bool(name and call["arguments"] and name != call["name"])


def _join_chat(events: list[Json], has_end_mark: bool) -> Json:
    text, refusal, finish = [], [], None
    whole: dict[str, Json] = {}
    calls: list[Json] = []
    at_index: dict[int, Json] = {}
    for event in events:
        whole |= {key: event[key] for key in ("model", "usage", "x_groq", "service_tier") if event.get(key)}
        for choice in (choice for choice in event.get("choices") or [] if not choice.get("index")):
            delta, finish = choice.get("delta") or {}, choice.get("finish_reason") or finish
            text.append(text_in(delta.get("content")))
            refusal.append(delta.get("refusal") or "")
            legacy_call: Json = [delta | {"index": 0}] if delta.get("function_call") else []
            for part in delta.get("tool_calls") or legacy_call:
                index, given = part.get("index", len(calls)), unwrapped(part)
                call = at_index.get(index)
                # Some servers number every call 0.
                if call is None or _starts_another(call, part.get("id"), given.get("name")):
                    calls.append(call := {"id": part.get("id"), "name": "", "arguments": ""})
                    at_index[index] = call
                call["name"] += "" if given.get("name") == call["name"] else given.get("name") or ""
                call["arguments"] += as_text(given.get("arguments") or given.get("input"))
    if not (finish or has_end_mark):
        raise ValueError("cut off")
    message = {"content": "".join(text), "refusal": "".join(refusal), "tool_calls": calls}
    return {**whole, "choices": [{"message": message, "finish_reason": finish}]}


def _usage(reply: Json, searches: int = 0) -> Json:
    usage = reply.get("usage") or first_of(reply.get("x_groq"), "usage")  # Where Groq's streams have it.
    priced = {"service_tier": reply.get("service_tier"), "server_tool_use": {"web_search_requests": searches}}
    return usage | priced if isinstance(usage, dict) else None


def _read_chat(reply: Json) -> Completion:
    choice = reply["choices"][0]
    ending = choice.get("finish_reason")
    if ending in ("error", "insufficient_system_resource"):
        raise ValueError("ended in an error")
    is_filtered = as_text(ending).startswith("content_filter") and not choice.get("message")
    said = {"content": "", "refusal": ending} if is_filtered else choice["message"]
    message = {"role": "assistant"} | said
    ending = "refusal" if message.get("refusal") else ending
    return Completion(text_in(message.get("content")), message, ending, _usage(reply), reply.get("model"))


def _join_response(events: list[Json], _has_end_mark: bool) -> Json:
    return [event for event in events if event.get("type") in _LAST_EVENTS][-1]["response"]


def _read_response(reply: Json) -> Completion:
    items, ending = list(reply["output"]), first_of(reply.get("incomplete_details"), "reason")
    text = "".join(text_in(item.get("content")) for item in items)
    searches = sum(item.get("type") == "web_search_call" for item in items)
    return Completion(text, items, ending, _usage(reply, searches), reply.get("model"))


def _chat_request(
    model: str, messages: list[Json], params: dict[str, Json], schema: Json
) -> tuple[str, Json]:
    body: dict[str, Json] = {"model": model, "messages": messages}
    if schema:
        structure = {"name": "verdict", "strict": True, "schema": schema}
        body["response_format"] = {"type": "json_schema", "json_schema": structure}
    return CHAT, body | params


def _usual_part(part: dict[str, Json]) -> Json:
    """Converts the call of a tool that OpenAI runs itself to a `tool_call` or `tool_result` part."""
    kind = as_text(part.get("type"))
    if kind == "mcp_call":
        return part | {"type": "tool_result" if part.get("approval_request_id") else "tool_call"}
    if kind.endswith("_call") or kind == "program":
        defaults = {"name": kind.removesuffix("_call"), "input": part.get("action")}
        return defaults | part | {"type": "tool_call"}
    return None


def _messages_in(whole: dict[str, Json]) -> Json:
    if isinstance(choices := whole.get("choices"), list):
        return [choice.get("message") or choice for choice in choices[:1] if isinstance(choice, dict)]
    return whole.get("output") if whole.get("object") == "response" else None


API = ModelApi(
    "openai",
    "https://api.openai.com/v1",
    "OPENAI_BASE_URL",
    ["OPENAI_API_KEY"],
    [ChatEndpoint(CHAT, _read_chat, _join_chat), ChatEndpoint(RESPONSES, _read_response, _join_response)],
    other_requests="POST /(embeddings|moderations)|GET /models",
    passed_headers=("openai-beta", "openai-organization", "openai-project"),
    sdk="openai",
    base_path="/v1",
    other_url_variables={"OPENAI_API_BASE": "/v1"},
    usual_path=lambda path: path.removeprefix("/v1"),
    chat_request=_chat_request,
)
DIALECT = Dialect(
    roles={"developer": "system", "function": "tool"},
    call_types=("function_call", "custom_tool_call", "mcp_approval_request"),
    result_types=(r"\w+_(call_output|search_output)|program_output",),
    inert_types=(
        r"reasoning\w*|refusal|(input_|output_)?(image|audio|video|file|document)(_url)?|item_reference",
        r"mcp_(list_tools|approval_response)|additional_tools|configuration_update|current_time_reminder",
    ),
    call_lists=("tool_calls",),
    usual_part=_usual_part,
    messages_in=_messages_in,
    api=API,
)
