"""Amazon Bedrock: its Converse API, and the models' own APIs behind `invoke`."""

from dataclasses import replace

from evalgate.providers.dialects import anthropic
from evalgate.providers.dialects.dialect import ChatEndpoint, Completion, Dialect
from evalgate.providers.dialects.parts import text_in
from evalgate.util.values import Json, first_of

_MODEL = "/model/[^/]+"
_INVOKE = "/invoke(-with-response-stream)?"
_HEADERS = ("guardrailidentifier", "guardrailversion", "trace", "performanceconfig-latency", "service-tier")


def _join(events: list[Json], _has_end_mark: bool) -> Json:
    """Joins a stream into one reply. Each event is a mapping from its kind to its content."""
    whole: dict[str, Json] = {}
    blocks: dict[int, Json] = {}
    for event in events:
        whole |= event.get("messageStop") or event.get("metadata") or {}
        if started := event.get("contentBlockStart"):
            blocks[started["contentBlockIndex"]] = started["start"]
        elif delta := (changed := event.get("contentBlockDelta", {})).get("delta"):
            block = blocks.setdefault(changed["contentBlockIndex"], {"text": ""})
            if "text" in delta:
                block["text"] = block.get("text", "") + delta["text"]
            elif "toolUse" in delta:
                block["toolUse"]["input"] = block["toolUse"].get("input", "") + delta["toolUse"]["input"]
    return whole | {"output": {"message": {"role": "assistant", "content": [*blocks.values()]}}}


def _read(reply: Json) -> Completion:
    message, ending, counted = reply["output"]["message"], reply["stopReason"], reply.get("usage")
    usage = counted and {
        "input_tokens": counted.get("inputTokens"),
        "output_tokens": counted.get("outputTokens"),
        "cache_read_input_tokens": counted.get("cacheReadInputTokens"),
        "cache_creation_input_tokens": counted.get("cacheWriteInputTokens"),
        "cache_creation": {
            f"ephemeral_{each['ttl']}_input_tokens": each["inputTokens"]
            for each in counted.get("cacheDetails", ())
        },
        "service_tier": first_of(reply.get("serviceTier"), "type"),
    }
    ending = "refusal" if ending in ("guardrail_intervened", "content_filtered") else ending
    return Completion(text_in(message["content"]), message, ending, usage, None)


def _usage_in(reply: Json) -> Json:
    """The usage of a request that is no chat. None if it is not stated; empty for a token count (free)."""
    if "inputTextTokenCount" in reply:
        return {"input_tokens": reply["inputTextTokenCount"]}
    if "inputTokens" in reply:
        return {}
    usage = reply.get("usage") or {}
    return usage if usage.keys() & {"input_tokens", "prompt_tokens"} else None


API = replace(
    anthropic.API,
    name="bedrock",
    url="",
    url_variable="ANTHROPIC_BEDROCK_BASE_URL",
    other_url_variables={"AWS_ENDPOINT_URL_BEDROCK_RUNTIME": "", "AWS_BEDROCK_RUNTIME_ENDPOINT": ""},
    usual_path=str,  # A model's ARN holds an encoded slash.
    key_variables=[],
    key_header=None,
    passed_headers=[f"x-amzn-bedrock-{name}" for name in _HEADERS],
    chats=[
        ChatEndpoint(f"{_MODEL}/converse(-stream)?", _read, _join),
        replace(anthropic.API.chats[0], path=f"(?=.*anthropic){_MODEL}{_INVOKE}"),
    ],
    other_requests=f"POST {_MODEL}({_INVOKE}|/count-tokens)",
    usage_in=_usage_in,
)
DIALECT = Dialect(
    api=API,
    call_keys=("toolUse",),
    result_keys=("toolResult",),
    inert_keys=(
        r"image|document|video|guardContent|cachePoint|reasoningContent|citationsContent|searchResult",
        r"tool(Addition|Removal)",
    ),
    messages_in=lambda whole: first_of(whole.get("output"), "message"),
)
