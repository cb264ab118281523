"""Builds the request for one chat turn, in the dialect of its provider."""

import re
from typing import Annotated, Any

from pydantic import BeforeValidator

from evalgate.providers.dialects.images import image_in
from evalgate.providers.providers import Provider
from evalgate.providers.request import ModelRequest
from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json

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
    """Converts a message's images, which may be in any provider's shape, to this provider's."""
    if not isinstance(parts := message.get("content"), list):
        return message

    def converted(part: Json) -> Json:
        image = image_in(part)
        own = image and provider.api.image_part(image)
        is_foreign = own and not (own["type"] == part.get("type") and own.keys() <= part.keys())
        return own if is_foreign else part

    return {**message, "content": [*map(converted, parts)]}


def chat_request(
    provider: Provider, model: str, messages: list[Json], params: dict[str, Json], schema: Json = None
) -> ModelRequest:
    """Builds a chat request, with no sampling parameter beyond the user's `params`."""
    if not provider.api.chat_request:
        raise EvalgateError(
            f"providers.{provider.name} is {provider.type.capitalize()}'s own API, which serves `record` "
            "alone. For a target or a judge, give it the base_url of an OpenAI-compatible endpoint."
        )
    messages = [_in_dialect(message, provider) for message in messages]
    path, body = provider.api.chat_request(model.partition("/")[2], messages, params, schema)
    return ModelRequest(provider.name, path, body)
