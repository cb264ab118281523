"""Gemini's own API."""

import jmespath

from evalgate.providers.dialects.dialect import ChatEndpoint, Completion, Dialect, ModelApi
from evalgate.providers.dialects.parts import text_in
from evalgate.util.values import Json, as_items, as_text, first_of

_MODEL = r"/v1\w*/models/[\w.-]+:"
_EMBEDDED_TOKENS = "usageMetadata.promptTokenCount || predictions[].embeddings.statistics.token_count"
_ENDINGS = {"STOP": "stop", "MAX_TOKENS": "length", "SAFETY": "refusal", "PROHIBITED_CONTENT": "refusal"}


def _read(reply: Json) -> Completion:
    """Reads a reply, or a stream as the list of its chunks."""
    chunks = as_items(reply)
    parts: list[Json] = []
    ending, counted, searches = None, dict[str, int](), list[str]()
    for chunk in chunks:
        counted = chunk.get("usageMetadata") or counted
        ending = "SAFETY" if (chunk.get("promptFeedback") or {}).get("blockReason") else ending
        for candidate in (each for each in chunk.get("candidates") or () if not each.get("index")):
            parts += (candidate.get("content") or {}).get("parts") or ()
            ending = candidate.get("finishReason") or ending
            searches = first_of(candidate.get("groundingMetadata"), "webSearchQueries") or searches
    if not ending:
        raise ValueError("cut off")
    usage = {
        "input_tokens": counted.get("promptTokenCount", 0) + counted.get("toolUsePromptTokenCount", 0),
        "output_tokens": counted.get("candidatesTokenCount", 0) + counted.get("thoughtsTokenCount", 0),
        "input_tokens_details": {"cached_tokens": counted.get("cachedContentTokenCount")},
        "server_tool_use": {"web_search_requests": len(searches)},
    }
    message, model = {"role": "model", "parts": parts}, chunks[-1].get("modelVersion")
    ending = _ENDINGS.get(ending, ending)
    return Completion(text_in(parts), message, ending, usage if counted else None, model)


def _embedding_usage(reply: Json) -> Json:
    """The usage of a request that is no chat. None if it is not stated; empty for a token count (free)."""
    if reply.keys() & {"totalTokens", "input_tokens"}:
        return {}
    counted = jmespath.search(_EMBEDDED_TOKENS, reply)
    return {"input_tokens": sum(as_items(counted))} if counted else None


def _usual_part(part: dict[str, Json]) -> Json:
    """Converts the call of a tool that Gemini runs itself to a `tool_call` part."""
    if isinstance(call := first_of(part, "tool_call", "toolCall"), dict):
        return {"tool": as_text(first_of(call, "tool_type", "toolType"))} | call | {"type": "tool_call"}
    code = first_of(part, "executable_code", "executableCode")
    return {"type": "tool_call", "name": "code_execution", "input": code} if code else None


def _messages_in(whole: dict[str, Json]) -> Json:
    if isinstance(candidates := whole.get("candidates"), list):
        return [each.get("content") or each for each in candidates[:1] if isinstance(each, dict)]
    return whole.get("contents")


API = ModelApi(
    "gemini",
    "https://generativelanguage.googleapis.com",
    "GOOGLE_GEMINI_BASE_URL",
    ["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENAI_USE_VERTEXAI"],
    [ChatEndpoint(f"{_MODEL}(generateContent|streamGenerateContent)", _read, lambda events, _: events)],
    other_requests=f"POST {_MODEL}(countTokens|embedContent|batchEmbedContents)",
    key_header="x-goog-api-key",
    other_url_variables={"GEMINI_API_BASE": "/v1beta"},
    usage_in=_embedding_usage,
)
DIALECT = Dialect(
    roles={"model": "assistant"},
    call_keys=("function_call", "functionCall"),
    result_keys=("function_response", "functionResponse", "tool_response", "toolResponse"),
    inert_keys=(r"(inline|file)_?data|code_?execution_?result|thought\w*|\w+_?metadata|media_?\w+|audio\w*",),
    usual_part=_usual_part,
    messages_in=_messages_in,
    api=API,
)
