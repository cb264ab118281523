"""What evalgate has to know of a vendor or a framework. Each has a file that fills this in."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import unquote

from evalgate.providers.dialects.images import Image
from evalgate.util.values import Json

# From a model, messages, `params` and a JSON Schema to a path and a body.
ChatRequest = Callable[[str, list[Json], dict[str, Json], Json], tuple[str, dict[str, Json]]]


@dataclass(frozen=True)
class Completion:
    """What a whole reply says."""

    text: str
    messages: Json  # In any shape that `read_messages` knows.
    ending: Json  # Its finish reason, in OpenAI's or Anthropic's words.
    usage: Json  # Likewise.
    model: Json


@dataclass(frozen=True)
class ChatEndpoint:
    """A chat API's path and readers, which raise ValueError, LookupError or TypeError for a broken reply."""

    path: str  # A regex.
    read: Callable[[Json], Completion]
    # From a stream's events, and whether its end was marked, to the reply that it stands for.
    join: Callable[[list[Json], bool], Json]


@dataclass(frozen=True)
class ModelApi:
    name: str  # As the `type` of a provider.
    url: str
    url_variable: str
    key_variables: Sequence[str]  # The first holds the key. With any of them, a client asks for no other.
    chats: Sequence[ChatEndpoint]
    other_requests: str = ""  # A regex for "METHOD path". These are recorded too.
    passed_headers: Sequence[str] = ()  # Those of a client's that a transcript's request keeps.
    default_headers: dict[str, str] = field(default_factory=dict)  # For a client that leaves them out.
    key_header: str | None = None  # Without one, the key is sent as a bearer token.
    sdk: Literal["openai", "anthropic"] | None = None  # The one that sends a `chat_request`.
    base_path: str = ""  # What its clients expect at the end of a base URL.
    other_url_variables: Mapping[str, str] = field(default_factory=dict)  # Other clients', with base paths.
    usage_in: Callable[[Json], Json] = lambda reply: reply.get("usage", {})  # Of a request that is no chat.
    usual_path: Callable[[str], str] = unquote  # Where clients disagree on what the base URL holds.
    chat_request: ChatRequest | None = None  # For a target or a judge.
    image_part: Callable[[Image], Json] = Image.as_url_part

    @property
    def base_paths(self) -> dict[str, str]:
        """The base path for each variable that holds a base URL."""
        return {self.url_variable: self.base_path, **self.other_url_variables}

    def records(self, method: str, path: str) -> bool:
        is_chat = method == "POST" and any(re.fullmatch(chat.path, path) for chat in self.chats)
        return is_chat or bool(re.fullmatch(self.other_requests, f"{method} {path}"))


@dataclass(frozen=True)
class Dialect:
    roles: Mapping[str, str] = field(default_factory=dict)  # Its own names for the usual four.
    # A part is known by its `type` or, without one, by a key. What is inert holds no text, call or result.
    call_types: Sequence[str] = ()
    result_types: Sequence[str] = ()  # Regexes.
    inert_types: Sequence[str] = ()  # Regexes.
    call_keys: Sequence[str] = ()
    result_keys: Sequence[str] = ()
    inert_keys: Sequence[str] = ()  # Regexes.
    call_lists: Sequence[str] = ()  # The keys of a message's calls, beside its content.
    # Any other part of its own, as a `tool_call` or a `tool_result`. Both give None for what is not theirs.
    usual_part: Callable[[dict[str, Json]], Json] = lambda part: None
    messages_in: Callable[[dict[str, Json]], Json] = lambda whole: None  # Of a reply, a state or a wrapper.
    api: ModelApi | None = None
