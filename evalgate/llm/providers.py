"""Where a model lives, and one request to it through its SDK."""

import contextlib
import os
import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from pydantic import Field

from evalgate.dialects.kinds import APIS
from evalgate.llm.faults import fault_of
from evalgate.llm.prices import Price, load_price_table
from evalgate.support import limits
from evalgate.support.clock import Clocks
from evalgate.support.errors import (
    EvalgateError,
    MachineLimit,
    MissingKey,
    Unavailable,
    is_machine_limit,
    missing_extra,
)
from evalgate.support.redaction import add_secret, public_url
from evalgate.support.sections import NotNegative, Positive, Strict, Text
from evalgate.support.values import Json
from evalgate.support.variables import expand

PLACEHOLDER_KEY = "evalgate-placeholder"
BUILT_IN = ("anthropic", "openai")


MODEL_IN_PATH = re.compile(r"(?<=/models/)[^:/]+")

# A cloud serves a vendor's API at an address of its own, and with its own credentials.
PROVIDER_TYPES = APIS | {
    name: replace(APIS[api], url="", url_variable=url_variable, key_variables=keys)
    for name, api, url_variable, keys in (
        ("azure", "openai", "AZURE_OPENAI_ENDPOINT", ["AZURE_OPENAI_API_KEY", "AZURE_OPENAI_AD_TOKEN"]),
        ("bedrock", "anthropic", "ANTHROPIC_BEDROCK_BASE_URL", []),
        ("vertex", "anthropic", "ANTHROPIC_VERTEX_BASE_URL", []),
    )
}


class ProviderSettings(Strict):
    type: Literal[*PROVIDER_TYPES] | None = Field(  # type: ignore[valid-type]
        None, description="Default: the provider's name if that is a type, else openai."
    )
    base_url: Text | None = None
    api_key_env: Text | None = Field(None, description="The variable that holds the key.")
    headers: dict[str, Text] = Field({}, description="Sent with each request; ${NAME} reads a variable.")
    rpm: Positive | None = Field(None, description="Requests a minute.")
    tpm: Positive | None = Field(None, description="Tokens a minute.")
    max_wait: NotNegative = Field(120, description="Seconds of refusals before its calls are skipped.")
    prices: dict[str, Price] = Field({}, description="Dollars per million tokens, by model.")
    api_version: Text | None = Field(None, description="Azure only.")
    region: Text | None = Field(None, description="Bedrock and Vertex only.")
    project: Text | None = Field(None, description="Vertex only.")

    def type_for(self, name: str) -> str:
        # A `gemini` with a URL of its own is Google's OpenAI-compatible endpoint, unless it says otherwise.
        is_named = name in PROVIDER_TYPES and not (self.base_url and not PROVIDER_TYPES[name].chat_request)
        return self.type or (name if is_named else "openai")


@dataclass(frozen=True)
class OwnModel:
    """The user's code or service in the place of a provider, with one request."""

    identity: list[Json]  # All that decides its reply.
    reply: Callable[[], Awaitable[str]]
    title: str = ""
    seconds: Callable[[], float] = float  # That the reply took, where the target waited for it.


@dataclass(frozen=True)
class ModelRequest:
    provider: str
    path: str
    body: dict[str, Json] | None  # None for a GET.
    query: Mapping[str, str] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    api_key: str | None = field(default=None, repr=False)  # An agent's own, from the gateway.
    own_model: OwnModel | None = None

    @property
    def model(self) -> str:
        in_path = MODEL_IN_PATH.search(self.path)
        return in_path[0] if in_path else str((self.body or {}).get("model", ""))


class Provider:
    def __init__(self, name: str, settings: ProviderSettings, clocks: Clocks) -> None:
        self.name, self.settings, self._clocks = name, settings, clocks
        self.type = settings.type_for(name)
        self.api = PROVIDER_TYPES[self.type]
        self._clients: dict[str | None, Any] = {}
        self.base_url = (
            expand(settings.base_url, f"providers.{name}.base_url")
            if settings.base_url
            else os.environ.get(self.api.url_variable, "").strip() or self.api.url
        )
        # The vendor's key must not be sent to a stranger's server that merely speaks its protocol.
        self.is_vendor = name == self.type or not settings.base_url or self.type not in BUILT_IN
        self.key_variable = settings.api_key_env or (
            next(iter(self.api.key_variables), None) if self.is_vendor else None
        )
        self.api_key = os.environ.get(self.key_variable or "", "").strip() or None
        add_secret(self.api_key or "")

    @property
    def endpoint(self) -> str:
        """What tells this provider's models from another's of the same name. Holds no credential."""
        url = public_url(self.base_url).rstrip("/")
        return " ".join(filter(None, [self.type, url, self.settings.region, self.settings.api_version]))

    def has_credentials(self) -> bool:
        if self.api_key or not self.key_variable:
            return True
        if self.settings.api_key_env:
            return False
        if self.type == "anthropic":  # Its SDK also knows tokens, profiles and workload identity.
            client = self._client_with(None)
            return bool(client.auth_token or client.credentials)
        return self.type == "azure" and any(map(os.environ.get, self.api.key_variables[1:]))

    def check_credentials(self) -> None:
        if not self.has_credentials():
            state = "empty" if self.key_variable in os.environ else "not set"
            raise MissingKey(
                f"The model at '{self.name}' could not be called: {self.key_variable} is {state}. Set it. "
                "Pull requests from forks get no secrets, so they can only replay recorded calls. "
                "For those of Dependabot, add it as a Dependabot secret."
            )

    def client(self, own_key: str | None = None) -> Any:
        """The SDK and the prices are loaded on the first live call, since a replay has no use for them."""
        own_key = None if self.settings.api_key_env or own_key == self.api_key else own_key
        if not own_key:
            self.check_credentials()
        return self._client_with(own_key)

    def _client_with(self, own_key: str | None) -> Any:
        if own_key not in self._clients:
            try:
                with self._clocks.all_paused():
                    client = self._new_client(own_key or self.api_key)
                    load_price_table()
            except Exception as error:
                raise EvalgateError(f"providers.{self.name} cannot be set up: {error}") from None
            if self.type not in BUILT_IN or not self.is_vendor:
                _forget_vendors_headers(client)
            self._clients[own_key] = client
        return self._clients[own_key]

    @cached_property
    def _headers(self) -> dict[str, str]:
        given = self.settings.headers
        return {
            name.lower(): expand(value, f"providers.{self.name}.headers") for name, value in given.items()
        }

    def _new_client(self, key: str | None) -> Any:
        settings = self.settings
        key = key if self.is_vendor else key or PLACEHOLDER_KEY
        # Retries and timeouts are ours, so that one policy covers them all.
        common: dict[str, Any] = {"max_retries": 0, "timeout": None}
        if self.api.name != "anthropic":
            import openai

            key = PLACEHOLDER_KEY if self.api.key_header else key  # Then it only carries JSON.
            common |= {"api_key": key, "http_client": openai.DefaultAioHttpClient()}
            if self.type == "azure":
                return openai.AsyncAzureOpenAI(
                    azure_endpoint=self.base_url, api_version=settings.api_version, **common
                )
            return openai.AsyncOpenAI(base_url=self.base_url, **common)
        import anthropic

        common |= {"base_url": self.base_url or None, "http_client": anthropic.DefaultAioHttpClient()}
        if self.type == "bedrock":
            return anthropic.AsyncAnthropicBedrock(aws_region=settings.region, api_key=key, **common)
        if self.type == "vertex":
            given = {"region": settings.region, "project_id": settings.project, "access_token": key}
            common |= {name: value for name, value in given.items() if value}
            return anthropic.AsyncAnthropicVertex(**common)
        return anthropic.AsyncAnthropic(api_key=key, **common)

    async def send(self, request: ModelRequest) -> str:
        """The body of a reply with status 200. Any other outcome raises what it means."""
        client = self.client(request.api_key)
        import aiohttp
        import httpx2

        options: dict[str, Any] = {
            "headers": self._headers | dict(request.headers),
            "params": dict(request.query),
        }
        if self.api.key_header:
            from openai import Omit

            key = self.api_key if self.settings.api_key_env else request.api_key or self.api_key
            options["headers"] |= {self.api.key_header: key, "Authorization": Omit()}
        try:
            if request.body is None:
                response = await client.get(request.path, cast_to=httpx2.Response, options=options)
                return str(response.text)
            # A copy, because the cloud clients move the model's name from the body to the URL.
            response = await client.post(
                request.path, cast_to=httpx2.Response, body=dict(request.body), options=options, stream=True
            )
            async with contextlib.aclosing(response):
                data = await limits.read_within(response.aiter_bytes(), limits.MODEL_BYTES, Unavailable)
            return data.decode(errors="replace")
        except Unavailable:
            raise
        except Exception as error:
            if any(map(is_machine_limit, _causes(error))):
                raise MachineLimit(f"no connection to {self.name} could be opened") from None
            kinds = {kind.__name__ for kind in type(error).__mro__}
            if "APIStatusError" in kinds:
                refusal = error.response  # type: ignore[attr-defined]
                raise fault_of(self.name, refusal.status_code, refusal.text, refusal.headers) from None
            if "APIConnectionError" in kinds or isinstance(
                error, httpx2.HTTPError | aiohttp.ClientError | OSError
            ):
                raise Unavailable(
                    f"the connection to {self.name} failed: {error.__cause__ or error}"
                ) from None
            if isinstance(error, ImportError):
                raise missing_extra(f"providers.{self.name}", self.type) from None
            raise EvalgateError(f"The model at '{self.name}' could not be called: {error}") from None

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()


def _forget_vendors_headers(client: Any) -> None:
    """The SDKs read them from variables such as OPENAI_CUSTOM_HEADERS, and have no switch against that."""
    client._custom_headers, client.organization, client.project = {}, None, None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error:
            yield error
            error = error.__cause__ or error.__context__
