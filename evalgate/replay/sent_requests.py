"""The requests in a transcript, each as the named texts that a person would look for an edit in."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from urllib.parse import unquote

from evalgate.providers.dialects.dialogue import Dialogue
from evalgate.providers.dialects.messages import Message, read_messages
from evalgate.providers.dialects.parts import text_in, unwrapped
from evalgate.providers.request import MODEL_IN_PATH
from evalgate.util.values import Json, as_text, first_of, to_json

HISTORY_KEYS = ("messages", "input", "contents")
SYSTEM_KEYS = ("system", "instructions", "systemInstruction")
TOOL_KEYS = ("tools", "functions")
DECLARATION_KEYS = ("functionDeclarations", "function_declarations")
_SCHEMA_KEYS = (*TOOL_KEYS, "response_format", "text", "output_config", "output_format", "generationConfig")
_MADE_UP = re.compile(r"(?i)(tool_?(call|use)_?|call_?)?id|(thought_?)?signature|encrypted_content")
_LABELS = ("metadata", "client_metadata", "requestMetadata", "user", "safety_identifier", "prompt_cache_key")


class PartKind(Enum):
    """Each value is how people are told of it."""

    SYSTEM = "the system prompt"
    USER = "the user's message"
    ASSISTANT = "the assistant's message"
    TOOL_RESULT = "the result of the tool"
    DESCRIPTION = "the description of the tool"
    SCHEMA = "the parameters of the tool"
    TOOL_LIST = "the list of tools"
    MODEL = "the model"
    ENDPOINT = "the endpoint"
    PARAMETER = "the parameter"
    REQUEST = "the request"
    CALLS = "the number of model calls"


@dataclass(frozen=True)
class Part:
    """A place in a request where a person would look for an edit."""

    kind: PartKind
    name: str = ""  # Of the tool or the parameter.

    def __str__(self) -> str:
        return f"{self.kind.value} {self.name}".strip()


SYSTEM_PROMPT = Part(PartKind.SYSTEM)
SPEAKERS = {"system": PartKind.SYSTEM, "user": PartKind.USER, "assistant": PartKind.ASSISTANT}


def as_the_model_sees(body: dict[str, Json]) -> dict[str, Json]:
    """The body without the labels that clients add for their own bookkeeping."""
    seen = {key: value for key, value in body.items() if key not in _LABELS}
    if isinstance(items := seen.get("input"), list):
        seen["input"] = [*map(_without_id, items)]
    return seen


def _without_id(item: Json) -> Json:
    """The item without its id, unless that is all that the provider has to go by."""
    has_id = isinstance(item, dict) and "id" in item
    if not has_id or item.get("type") == "reasoning" or item.keys() <= {"id", "type"}:
        return item
    return {key: value for key, value in item.items() if key != "id"}


def _without_ids(value: Json) -> Json:
    if isinstance(value, dict):
        return {key: _without_ids(item) for key, item in value.items() if not _MADE_UP.fullmatch(key)}
    return [*map(_without_ids, value)] if isinstance(value, list) else value


def schemas_in_order(body: dict[str, Json] | None) -> list[Json]:
    """The body's schemas as texts, since the order of a schema's keys changes what a model writes."""
    return [to_json(body[key]) for key in _SCHEMA_KEYS if body.get(key)] if body else []


def _as_lines(value: Json, *, keep_order: bool = False) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, indent=1, sort_keys=not keep_order)


def tool_keys(body: dict[str, Json]) -> tuple[str, ...]:
    """The keys that may hold the body's tools. Bedrock's is `toolConfig`, which for Gemini is a parameter."""
    return ("toolConfig",) if first_of(body.get("toolConfig"), "tools") else TOOL_KEYS


def tool_name(tool: dict[str, Json]) -> str:
    return as_text(tool.get("name") or tool.get("type") or next(iter(tool), ""))


def declared_tools(given: Json) -> dict[str, dict[str, Json]]:
    """The declared tools by name. The mappings are the request's own, not copies."""
    given = given.get("tools") if isinstance(given, dict) else given  # Bedrock's are within `toolConfig`.
    entries = [each for each in given if isinstance(each, dict)] if isinstance(given, list) else []
    every = (first_of(entry, *DECLARATION_KEYS) or [unwrapped(entry)] for entry in entries)
    return {tool_name(tool): tool for tools in every for tool in tools}


def _tools(given: Json) -> Iterator[tuple[Part, str]]:
    for name, tool in (tools := declared_tools(given)).items():
        yield Part(PartKind.DESCRIPTION, name), as_text(tool.get("description"))
        rest = {key: value for key, value in tool.items() if key not in ("name", "description")}
        yield Part(PartKind.SCHEMA, name), _as_lines(rest, keep_order=True)
    yield Part(PartKind.TOOL_LIST), "\n".join(tools)


def said_in(item: Json) -> list[Message]:
    """The messages in an item of a history. The provider has accepted it, so an unreadable one gives none."""
    try:
        return [Message("user", item)] if isinstance(item, str) else list(read_messages(item))
    except ValueError:
        return []


def _messages(history: Json) -> Iterator[tuple[Part, str]]:
    with contextlib.suppress(ValueError):
        sent = [{"role": "user", "content": history}] if isinstance(history, str) else history
        for message in Dialogue(read_messages(sent)).trace.messages or ():
            speaker = SPEAKERS.get(message["role"])
            part = Part(speaker) if speaker else Part(PartKind.TOOL_RESULT, message.get("name", ""))
            yield part, "\n".join([message["content"], *map(to_json, message.get("tool_calls", ()))])


@dataclass(frozen=True)
class SentRequest:
    provider: str
    path: str
    body: dict[str, Json]
    reply: Json = field(default=None, compare=False)

    def is_same(self, other: "SentRequest") -> bool:
        return self == other and schemas_in_order(self.body) == schemas_in_order(other.body)

    def _parts(self) -> Iterator[tuple[Part, str]]:
        body, in_path = self.body, MODEL_IN_PATH.search(self.path)
        yield Part(PartKind.MODEL), unquote(in_path[0]) if in_path else as_text(body.get("model"))
        yield Part(PartKind.ENDPOINT), f"{self.provider} {MODEL_IN_PATH.sub('…', self.path)}"
        if system := first_of(body, *SYSTEM_KEYS):
            yield SYSTEM_PROMPT, text_in(system.get("parts") if isinstance(system, dict) else system)
        yield from _messages(first_of(body, *HISTORY_KEYS) or [])
        yield from reversed([*_tools(first_of(body, *tool_keys(body)))])
        for key in sorted(
            body.keys() - {"model", "previous_response_id", *SYSTEM_KEYS, *HISTORY_KEYS, *tool_keys(body)}
        ):
            yield Part(PartKind.PARAMETER, key), _as_lines(body[key], keep_order=key in _SCHEMA_KEYS)

    @cached_property
    def parts(self) -> dict[tuple[Part, int], str]:
        """Its texts, by their part and their number among those of that part."""
        parts, seen = {}, Counter[Part]()
        for name, text in self._parts():
            seen[name] += 1
            parts[name, seen[name]] = text
        return parts

    @property
    def whole(self) -> dict[tuple[Part, int], str]:
        """As one text, without what the model has made up and the client only hands back."""
        body = {key: _without_ids(it) if key in HISTORY_KEYS else it for key, it in self.body.items()}
        body.pop("previous_response_id", None)
        return {(Part(PartKind.REQUEST), 1): _as_lines(body, keep_order=True)}


def requests_in(transcript: list[Json]) -> list[SentRequest]:
    """A transcript's requests, with what each repeats of earlier ones put back. Empty if it is damaged."""
    requests: list[SentRequest] = []
    try:
        for entry in transcript:
            body = dict(entry["request"])
            for key, repeated in entry.get("repeated", {}).items():
                if repeated == "all":
                    body[key] = requests[-1].body[key]
                    continue
                first = [{"at": 0, "call": len(requests) - 1, "from": 0, "count": repeated}]
                history = body[key] = list(body[key])
                for each in first if isinstance(repeated, int) else repeated:
                    source = first_of(requests[each["call"]].body, key, *HISTORY_KEYS)
                    history[each["at"] : each["at"]] = source[each["from"] : each["from"] + each["count"]]
            requests.append(SentRequest(str(entry["provider"]), str(entry["path"]), body, entry["reply"]))
    except (LookupError, TypeError, ValueError, AttributeError):
        return []
    return [replace(each, body=as_the_model_sees(each.body)) for each in requests]
