"""The one reader of chat messages: those of OpenAI, Anthropic, Gemini, Bedrock, Vercel AI and LangChain.

A shape that it does not know is an error, since a tool call could be hiding in it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TypeAlias

from evalgate.core.images import image_in, without_images
from evalgate.core.tool_call import NAME_KEYS, call_id, first_of, tool_call, unwrapped
from evalgate.core.values import Json, as_text, clip, listed

Call: TypeAlias = tuple[str | None, dict[str, Json]]  # With its id.

_ROLES = {
    **dict.fromkeys(("user", "human", "HumanMessageChunk"), "user"),
    **dict.fromkeys(("assistant", "ai", "model", "AIMessageChunk"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_TEXTS = ("text", "input_text", "output_text")
_NAMED_CALLS = (
    *("tool_use", "server_tool_use", "mcp_tool_use"),
    *("function_call", "custom_tool_call", "mcp_call", "mcp_approval_request"),
    *("tool-call", "dynamic-tool", "tool-invocation"),
    *("tool_call", "tool_call_chunk", "invalid_tool_call", "server_tool_call", "server_tool_call_chunk"),
)
_RESULT = re.compile(r"(\w+_)?tool_result|\w+_(call_output|search_output)|program_output|tool-result")
# What holds no call.
_OTHER = re.compile(
    r"(redacted_)?thinking|reasoning\w*|refusal|(input_|output_)?(image|audio|video|file|document)(_url)?"
    r"|search_result|container_upload|compaction\w*|fallback|text-plain|item_reference|tool_reference"
    r"|mcp_(list_tools|tool_listing|approval_response)|additional_tools|configuration_update|current_time_reminder"
    r"|step-start|source-\w+|data-.*|tool-approval-\w+"
)
# Gemini's and Bedrock's parts have no type, but one key that tells it.
_CALL_KEYS = ("function_call", "functionCall", "toolUse")
_RESULT_KEYS = ("function_response", "functionResponse", "toolResult", "tool_response", "toolResponse")
_OTHER_KEYS = re.compile(
    r"inline_?data|file_?data|code_?execution_?result|thought\w*|\w+_?metadata|media_?\w+|audio\w*|image|document"
    r"|video|guardContent|cachePoint|reasoningContent|citationsContent|searchResult|tool(Addition|Removal)",
    re.IGNORECASE,
)
_CALL_LISTS = ("tool_calls", "toolCalls", "invalid_tool_calls", "toolInvocations", *_CALL_KEYS)
_MAY_HOLD_CALLS = re.compile(r"tool|function|call|action", re.IGNORECASE)
_HOLDS_NO_CALLS = ("tools", "tool_call_chunks", "tool_config", "toolConfig")


@dataclass(slots=True)
class Message:
    role: str
    content: str = ""
    calls: list[Call] = field(default_factory=list)
    # For a tool's result: the call that it answers, and the tool.
    call_id: str | None = None
    tool: str | None = None


def _unknown(what: str, item: Json) -> ValueError:
    shown = clip(as_text(item), 60)
    if isinstance(item, dict):
        shown = f"of the type {item['type']!r}" if item.get("type") else f"with the keys {listed(item, 8)}"
    return ValueError(f"{what} {shown} has no shape that evalgate knows, and could hold a tool call")


def _text_of(part: Json) -> str:
    if not isinstance(part, dict):
        return part if isinstance(part, str) else ""
    is_text = part.get("type", "text") in _TEXTS and not part.get("thought")
    return as_text(part.get("text")) if is_text else ""


def text_in(content: Json) -> str:
    """The text of a message's content, without reasoning or tool blocks."""
    return "".join(map(_text_of, content)) if isinstance(content, list) else _text_of(content)


def _result(item: dict[str, Json]) -> Message:
    content = without_images(first_of(item, ("content", "output", "result", "response", "errorText")))
    if isinstance(content, dict) and content.keys() == {"type", "value"}:
        content = content["value"]
    if (
        isinstance(content, list)
        and len(content) == 1
        and isinstance(content[0], dict)
        and "json" in content[0]
    ):
        content = content[0]["json"]
    text = (text_in(content) if isinstance(content, list) else "") or as_text(content)
    return Message("tool", text, [], call_id(item), first_of(item, NAME_KEYS))


def _call(item: Json) -> Iterator[Message]:
    """With its result, where the item holds both."""
    yield Message("assistant", calls=[(call_id(item), tool_call(item))])
    if isinstance(inner := unwrapped(item), dict) and first_of(inner, ("output", "result")) is not None:
        yield _result(inner)


def _typed_part(part: dict[str, Json], kind: str, role: str) -> Iterator[Message]:
    if kind in _TEXTS:
        yield Message(role, _text_of(part))
    elif _RESULT.fullmatch(kind) or (kind == "mcp_call" and part.get("approval_request_id")):
        yield _result(part)
    elif kind in _NAMED_CALLS:
        yield from _call(part)
    elif _OTHER.fullmatch(kind):
        return
    elif kind.startswith("tool-") and "toolCallId" in part:
        yield from _call(part | {"name": kind.removeprefix("tool-")})
    elif kind.endswith("_call") or kind == "program":  # A tool that OpenAI runs itself.
        yield from _call({"name": kind.removesuffix("_call"), "input": part.get("action")} | part)
    else:
        raise _unknown("a part", part)


def _part(part: Json, role: str) -> Iterator[Message]:
    if isinstance(part, str):
        yield Message(role, part)
    elif not isinstance(part, dict):
        raise _unknown("the part", part)
    elif image := image_in(part):
        yield Message(role, image.placeholder)
    elif kind := part.get("type"):
        yield from _typed_part(part, as_text(kind), role)
    elif first_of(part, _CALL_KEYS):
        yield from _call(part)
    elif isinstance(result := first_of(part, _RESULT_KEYS), dict):
        yield _result(result)
    elif isinstance(built_in := first_of(part, ("tool_call", "toolCall")), dict):
        yield from _call({"tool": as_text(first_of(built_in, ("tool_type", "toolType")))} | built_in)
    elif code := first_of(part, ("executable_code", "executableCode")):
        yield from _call({"name": "code_execution", "input": code})
    elif all(key == "text" or value is None or _OTHER_KEYS.fullmatch(key) for key, value in part.items()):
        yield Message(role, _text_of(part))
    else:
        raise _unknown("a part", part)


def _may_hold_calls(key: str, value: Json) -> bool:
    return bool(
        isinstance(value, list | dict)
        and value
        and _MAY_HOLD_CALLS.search(key)
        and key not in _HOLDS_NO_CALLS
    )


def _listed_calls(message: dict[str, Json]) -> Iterator[list[Message]]:
    """Each list of calls that stands beside the content."""
    extra = message.get("additional_kwargs")
    for holder in (message, extra if isinstance(extra, dict) else {}):
        for key, value in holder.items():
            if key in _CALL_LISTS and value:
                yield [
                    each for call in (value if isinstance(value, list) else [value]) for each in _call(call)
                ]
            elif holder is message and _may_hold_calls(key, value):
                raise _unknown("a message", {key: value})


def _without_repeats(pieces: list[Message], earlier: list[Message]) -> Iterator[Message]:
    """LangChain and Vercel AI give one call in two places."""
    known = [call for piece in earlier for call in piece.calls]
    answered = {piece.call_id for piece in earlier} - {None}
    for piece in pieces:
        twins = [
            was
            for was in known
            for now in piece.calls
            if was[1]["name"] == now[1]["name"]
            and (was[0] == now[0] if was[0] and now[0] else was[1] == now[1])
        ]
        if twins:
            known.remove(twins[0])
        elif piece.call_id not in answered:
            yield piece


def _message(message: dict[str, Json], role: str) -> Iterator[Message]:
    content = message.get("parts") or message.get("content")
    content = content["parts"] if isinstance(content, dict) and "parts" in content else content
    parts = content if isinstance(content, list) else [] if content is None else [content]
    if role == "tool" and not any(isinstance(part, dict) and _is_result(part) for part in parts):
        yield _result(message)
        return
    # A value that is no part is the content itself, as an extraction's JSON is.
    is_part = isinstance(content, dict) and content.keys() & {"type", *_CALL_KEYS}
    is_value = not (isinstance(content, list | str) or is_part)
    pieces = (
        [Message(role, as_text(content))]
        if is_value
        else [each for part in parts for each in _part(part, role)]
    )
    for calls in _listed_calls(message):
        pieces += list(_without_repeats(calls, pieces))
    if not message.keys() & {"content", "parts", *_CALL_LISTS} and any(
        isinstance(v, list | dict) for v in message.values()
    ):
        raise _unknown("a message", message)
    if role == "assistant" and not any(piece.calls for piece in pieces) and _hides_calls(message):
        raise _unknown("a message", message)
    yield from _joined(pieces)


def _hides_calls(value: Json) -> bool:
    if isinstance(value, dict):
        is_listed = any(
            isinstance(value.get(key), list | dict) and value[key]
            for key in (*_CALL_LISTS, "tool_call_chunks")
        )
        return is_listed or any(map(_hides_calls, value.values()))
    return isinstance(value, list) and any(map(_hides_calls, value))


def _is_result(part: dict[str, Json]) -> bool:
    return bool(first_of(part, _RESULT_KEYS) or _RESULT.fullmatch(as_text(part.get("type"))))


def _joined(pieces: list[Message]) -> Iterator[Message]:
    """A speaker's text and calls are one message, up to the next result."""
    message: Message | None = None
    for piece in (piece for piece in pieces if piece.content or piece.calls or piece.role == "tool"):
        if message and message.role == piece.role != "tool":
            message.content, message.calls = message.content + piece.content, message.calls + piece.calls
        else:
            yield from [message] if message else ()
            message = piece
    yield from [message] if message else ()


def _wrapped(item: dict[str, Json]) -> Json:
    """What a provider's whole reply, a framework's state or a serialised message holds, if it is one."""
    if "role" in item:
        return None
    if "lc" in item and isinstance(item.get("kwargs"), dict):
        return item["kwargs"]
    if as_text(item.get("type")) in _ROLES and isinstance(item.get("data"), dict):
        return {"type": item["type"]} | item["data"]
    for choices, key in (("choices", "message"), ("candidates", "content")):
        if isinstance(item.get(choices), list):
            return [
                first_of(choice, (key,)) or choice for choice in item[choices][:1] if isinstance(choice, dict)
            ]
    if "toolCalls" in item:  # Vercel AI's result, whose own are only those of its last step.
        if isinstance(response := item.get("response"), dict) and response.get("messages"):
            return response["messages"]
        if isinstance(item.get("steps"), list) and item["steps"]:
            return item["steps"]
    output = item.get("output")
    if item.get("object") == "response" or (isinstance(output, dict) and "message" in output):
        return output["message"] if isinstance(output, dict) else output
    return first_of(item, ("messages", "contents"))


def read_messages(item: Json) -> Iterator[Message]:
    """Those in a message, a part, a whole reply, or any list of those. Raises ValueError."""
    if isinstance(item, list):
        is_pair = len(item) == 2 and isinstance(item[0], str) and item[0] in _ROLES  # LangChain's short form.
        for each in [{"role": item[0], "content": item[1]}] if is_pair else item:
            yield from read_messages(each)
    elif not isinstance(item, dict):
        raise _unknown("the message", item)
    elif (inner := _wrapped(item)) is not None:
        yield from read_messages(inner)
        yield from _message({"tool_calls": item.get("tool_calls")}, "assistant")
    elif (role := as_text(item.get("role") or item.get("type"))) in _ROLES or item.get("role"):
        yield from _message(item, _ROLES.get(role, role))
    elif role in ("", "message") and item.keys() & {"content", "parts", "tool_calls", "toolCalls"}:
        yield from _message(item, "assistant")
    else:
        yield from _joined(list(_part(item, "assistant")))


def looks_like_messages(value: Json) -> bool:
    """For an output, which may be any JSON."""
    first = value[0] if isinstance(value, list) and value else value
    if not isinstance(first, dict):
        return False
    kind = as_text(first.get("type"))
    is_item = (
        kind in (*_NAMED_CALLS, *_TEXTS, "reasoning") or kind.endswith("_call") or first_of(first, _CALL_KEYS)
    )
    is_message = first.keys() & {"role", "tool_calls", "toolCalls"} or (kind in _ROLES and "content" in first)
    return bool(is_item or is_message or _wrapped(first) is not None)


def as_messages(value: Json) -> list[Json] | None:
    """The chat messages that an input is, as they were written."""
    if isinstance(value, dict) and "messages" in value:
        value = value["messages"]
    messages = value if isinstance(value, list) else [value]
    is_chat = messages and all(isinstance(message, dict) and "role" in message for message in messages)
    return messages if is_chat else None
