"""Builds the request for one chat turn, in the dialect of its provider."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from evalgate.core.images import image_in
from evalgate.core.messages import text_in
from evalgate.core.values import Json
from evalgate.llm.providers import Provider, Request
from evalgate.llm.replies import CHAT, MESSAGES

# Anthropic demands a cap, and reasoning counts towards it.
MESSAGES_TOKEN_CAP = 8192

_FAMILIES = re.compile(r"claude|gpt|gemini|gemma|llama|mistral|qwen|deepseek|grok|\bo\d\b")


def _model_name(value: Any) -> Any:
    if isinstance(value, str) and not re.fullmatch(r"[^/\s]+/\S+", value):
        raise ValueError(f"should be provider/model, such as anthropic/claude-sonnet-5-5, not {value!r}.")
    return value


ModelName = Annotated[str, BeforeValidator(_model_name)]


def provider_of(model: str) -> str:
    return model.partition("/")[0]


def family(model: str) -> str:
    name = model.partition("/")[2].lower()
    found = _FAMILIES.search(name)
    return name if not found else "gpt" if found[0].startswith("o") else found[0]


def _in_dialect(message: Json, provider: Provider) -> Json:
    """An image may be written in any provider's shape."""
    if not isinstance(parts := message.get("content"), list):
        return message

    def converted(part: Json) -> Json:
        image = image_in(part)
        own = image and image.as_part(for_anthropic=provider.speaks_messages)
        is_foreign = own and not (own["type"] == part.get("type") and own.keys() <= part.keys())
        return own if is_foreign else part

    return {**message, "content": [*map(converted, parts)]}


def chat_request(
    provider: Provider, model: str, messages: list[Json], params: dict[str, Json], schema: Json = None
) -> Request:
    """Sends no sampling parameter beyond the user's `params`."""
    messages = [_in_dialect(message, provider) for message in messages]
    body: dict[str, Json] = {"model": model.partition("/")[2], "messages": messages}
    if not provider.speaks_messages:
        if schema:
            structure = {"name": "verdict", "strict": True, "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": structure}
        return Request(provider.name, CHAT, body | params)
    system = [message for message in messages if message["role"] in ("system", "developer")]
    body["messages"] = [{"role": m["role"], "content": m.get("content")} for m in messages if m not in system]
    if system:
        body["system"] = "\n\n".join(text_in(message.get("content")) for message in system)
    body |= {"max_tokens": MESSAGES_TOKEN_CAP, **params}
    if schema:
        structure = {"format": {"type": "json_schema", "schema": schema}}
        body["output_config"] = structure | body.get("output_config", {})
    return Request(provider.name, MESSAGES, body)
