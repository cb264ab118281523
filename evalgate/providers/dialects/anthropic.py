"""Anthropic's Messages."""

from evalgate.providers.dialects.dialect import ChatEndpoint, Completion, Dialect, ModelApi
from evalgate.providers.dialects.images import Image
from evalgate.providers.dialects.parts import text_in
from evalgate.util.values import Json

MESSAGES = "/v1/messages"
TOKEN_CAP = 8192  # Anthropic demands one, and reasoning counts towards it.


def _join(events: list[Json], _has_end_mark: bool) -> Json:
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


def _read(reply: Json) -> Completion:
    blocks, ending = list(reply["content"]), reply.get("stop_reason")
    return Completion(text_in(blocks), {"content": blocks}, ending, reply.get("usage"), reply.get("model"))


def _chat_request(
    model: str, messages: list[Json], params: dict[str, Json], schema: Json
) -> tuple[str, Json]:
    system = [message for message in messages if message["role"] in ("system", "developer")]
    others = [message for message in messages if message not in system]
    turns = [{"role": message["role"], "content": message.get("content")} for message in others]
    body: dict[str, Json] = {"model": model, "messages": turns}
    if system:
        body["system"] = "\n\n".join(text_in(message.get("content")) for message in system)
    body |= {"max_tokens": TOKEN_CAP, **params}
    if schema:
        structure = {"format": {"type": "json_schema", "schema": schema}}
        body["output_config"] = structure | body.get("output_config", {})
    return MESSAGES, body


def _image_part(image: Image) -> Json:
    head, _, data = image.url.partition(",")
    inline = {"type": "base64", "media_type": head[5:].partition(";")[0], "data": data}
    return {"type": "image", "source": inline if head[:5] == "data:" else {"type": "url", "url": image.url}}


API = ModelApi(
    "anthropic",
    "https://api.anthropic.com",
    "ANTHROPIC_BASE_URL",
    ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
    [ChatEndpoint(MESSAGES, _read, _join)],
    other_requests=f"POST {MESSAGES}/count_tokens|GET /v1/models",
    passed_headers=("anthropic-beta", "anthropic-version", "anthropic-workspace-id"),
    default_headers={"anthropic-version": "2023-06-01"},
    key_header="x-api-key",
    sdk="anthropic",
    other_url_variables={"ANTHROPIC_API_URL": "", "ANTHROPIC_API_BASE": ""},
    usual_path=lambda path: path if path.startswith("/v1/") else f"/v1{path}",
    chat_request=_chat_request,
    image_part=_image_part,
)
DIALECT = Dialect(
    call_types=("tool_use", "server_tool_use", "mcp_tool_use"),
    result_types=(r"(\w+_)?tool_result",),
    inert_types=(
        r"(redacted_)?thinking|search_result|container_upload|compaction\w*|fallback",
        r"tool_reference|mcp_tool_listing",
    ),
    api=API,
)
