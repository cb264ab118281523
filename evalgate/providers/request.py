"""One request to a model, or to what stands in its place."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from urllib.parse import unquote

from evalgate.util.values import Json, first_of

MODEL_IN_PATH = re.compile(r"(?<=/models/)[^:/]+|(?<=^/model/)[^/]+|(?<=/deployments/)[^/]+")


@dataclass(frozen=True)
class OwnModel:
    """One request to the user's own code or service, which stands in the place of a provider."""

    identity: list[Json]  # All that decides its reply.
    reply: Callable[[], Awaitable[str]]
    title: str = ""
    seconds: Callable[[], float] = float  # That the reply took, where the target waited for it.
    whole: list[Json] | None = None  # The identity, with the ids and boundaries that it leaves out.
    keeps_state: bool = False


@dataclass(frozen=True)
class Forwarded:
    """What the user's own client has sent, besides what decides the reply."""

    headers: Mapping[str, str] = field(repr=False)
    query: Mapping[str, str] = field(repr=False)  # Its credentials.
    routing: str = ""  # A digest of the headers by which a router picks the model.
    key_variables: Sequence[str] = ()  # Those that have given it a credential.
    missing_key: str | None = None  # Where it has only a placeholder for one: which variables are not set.
    # Where it was sent, before `path`, if it came through the proxy. It then gets no credential of ours.
    root: str | None = None
    data: bytes | None = field(default=None, repr=False)  # The body, if that is signed.


@dataclass(frozen=True)
class ModelRequest:
    provider: str
    path: str
    body: dict[str, Json] | None  # None for a GET.
    query: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    api_key: str | None = field(default=None, repr=False)  # An agent's own, from the gateway.
    own_model: OwnModel | None = None
    is_bearer: bool = False  # How that key was sent.
    region: str | None = None  # The one that an AWS client has signed for.
    forwarded: Forwarded | None = None  # None for a request that evalgate has made.

    @property
    def root(self) -> str | None:
        return self.forwarded.root if self.forwarded else None

    @property
    def method(self) -> str:
        return "GET" if self.body is None else "POST"

    @property
    def model(self) -> str:
        in_path = MODEL_IN_PATH.search(self.path)
        return unquote(in_path[0]) if in_path else str((self.body or {}).get("model", ""))


def lacks_usage(request: ModelRequest) -> bool:
    """Whether it is a streamed chat that does not ask for its token counts, and so gets none."""
    body = request.body or {}
    is_streamed_chat = request.path.endswith("/chat/completions") and body.get("stream")
    return bool(is_streamed_chat and not first_of(body.get("stream_options"), "include_usage"))


def is_in_background(request: ModelRequest) -> bool:
    return request.path.endswith("/responses") and bool(first_of(request.body, "background"))
