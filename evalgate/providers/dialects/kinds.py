"""The dialects that evalgate knows."""

import re

from evalgate.providers.dialects import (
    anthropic,
    azure,
    bedrock,
    gemini,
    langchain,
    openai,
    opentelemetry,
    vercel,
    vertex,
)
from evalgate.providers.dialects.dialect import ChatEndpoint, ModelApi

DIALECTS = [
    module.DIALECT
    for module in (openai, anthropic, vercel, bedrock, gemini, langchain, opentelemetry, azure, vertex)
]
APIS: dict[str, ModelApi] = {each.api.name: each.api for each in DIALECTS if each.api}


def chat_at(path: str) -> ChatEndpoint | None:
    return next((chat for api in APIS.values() for chat in api.chats if re.fullmatch(chat.path, path)), None)


def api_at(path: str) -> ModelApi:
    return next((api for api in APIS.values() if api.records("POST", path)), openai.API)
