"""The dialects that evalgate knows."""

import re

from evalgate.dialects import anthropic, bedrock, gemini, langchain, openai, vercel
from evalgate.dialects.dialect import ChatEndpoint, ModelApi

DIALECTS = [module.DIALECT for module in (openai, anthropic, vercel, bedrock, gemini, langchain)]
APIS: dict[str, ModelApi] = {each.api.name: each.api for each in DIALECTS if each.api}


def chat_at(path: str) -> ChatEndpoint | None:
    return next((chat for api in APIS.values() for chat in api.chats if re.fullmatch(chat.path, path)), None)
