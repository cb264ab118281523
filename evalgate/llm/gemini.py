"""Gemini's own API, as far as the gateway passes it on."""

import re

from evalgate.core.values import Json

PATH = re.compile(
    r"/v1\w*/models/(?P<model>[\w.-]+):"
    r"(?:(?P<chat>generateContent|streamGenerateContent)|countTokens|embedContent|batchEmbedContents)"
)
_ENDINGS = {"STOP": "stop", "MAX_TOKENS": "length", "SAFETY": "refusal", "PROHIBITED_CONTENT": "refusal"}


def is_chat(path: str) -> bool:
    return bool((found := PATH.fullmatch(path)) and found["chat"])


def as_whole_reply(chunks: list[Json]) -> Json:
    """Of a stream's chunks, or of a single reply. Raises ValueError for one that has no end."""
    parts: list[Json] = []
    ending, counted = None, dict[str, int]()
    for chunk in chunks:
        counted = chunk.get("usageMetadata") or counted
        ending = "SAFETY" if (chunk.get("promptFeedback") or {}).get("blockReason") else ending
        for candidate in (each for each in chunk.get("candidates") or () if not each.get("index")):
            parts += (candidate.get("content") or {}).get("parts") or ()
            ending = candidate.get("finishReason") or ending
    if not ending:
        raise ValueError("cut off")
    usage = {
        "input_tokens": counted.get("promptTokenCount", 0) + counted.get("toolUsePromptTokenCount", 0),
        "output_tokens": counted.get("candidatesTokenCount", 0) + counted.get("thoughtsTokenCount", 0),
        "input_tokens_details": {"cached_tokens": counted.get("cachedContentTokenCount")},
    }
    return {
        "parts": parts,
        "ending": _ENDINGS.get(ending, ending),
        "usage": usage if counted else None,
        "model": chunks[-1].get("modelVersion"),
    }
