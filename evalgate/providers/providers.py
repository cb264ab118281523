"""Where a model lives, and one request to it through its SDK."""

import asyncio
import contextlib
import importlib.util
import json
import os
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode

from evalgate.providers import event_frames
from evalgate.providers.dialects.kinds import APIS, chat_at
from evalgate.providers.faults import Rejected, fault_of
from evalgate.providers.logins import LOGINS, Login
from evalgate.providers.network import Network
from evalgate.providers.prices import load_price_table
from evalgate.providers.request import Forwarded, ModelRequest, is_in_background, lacks_usage
from evalgate.providers.settings import ProviderSettings
from evalgate.util import limits
from evalgate.util.clock import Clocks
from evalgate.util.errors import (
    EvalgateError,
    MachineLimit,
    MissingKey,
    Unavailable,
    is_machine_limit,
    missing_extra,
)
from evalgate.util.redaction import add_secret, public_url
from evalgate.util.values import Json, first_of, parsed, to_json
from evalgate.util.variables import expand

if TYPE_CHECKING:
    from evalgate.providers.direct import DirectClient, HttpReply

POLL_SECONDS = 0.5
PLACEHOLDER_KEY = "evalgate-placeholder"
BUILT_IN = ("anthropic", "openai")
_UNFINISHED = ("queued", "in_progress")


def no_key(provider: str, why: str) -> str:
    return (
        f"The model at '{provider}' could not be called: {why}. Set it. "
        "Pull requests from forks get no secrets, so they can only replay recorded calls. "
        "For those of Dependabot, add it as a Dependabot secret."
    )


class Provider:
    def __init__(
        self,
        name: str,
        settings: ProviderSettings,
        clocks: Clocks,
        network: Network,
        env_files: Mapping[str, str],
    ) -> None:
        self.name, self.settings, self._clocks, self._network = name, settings, clocks, network
        self.type = settings.type_for(name)
        self.api = APIS[self.type]
        self._clients: dict[str | None, Any] = {}
        self._direct: DirectClient | None = None
        self._refused: set[tuple[str, str]] = set()  # Each a model, and a parameter of ours that it refuses.
        variable = name if name in self.api.base_paths else self.api.url_variable
        # The vendor's key must not be sent to a stranger's server that merely speaks its protocol.
        self.is_vendor = name == self.type or not settings.base_url or self.type not in BUILT_IN
        vendors_variable = next(iter(self.api.key_variables), None) if self.is_vendor else None
        self.key_variable = settings.api_key_env or vendors_variable
        own_key = os.environ.get(self.key_variable or "", "").strip()
        filed = {} if own_key else env_files  # A key from .env goes to the address that stands beside it.
        self.api_key = own_key or filed.get(self.key_variable or "")
        if settings.base_url:
            self.base_url = expand(settings.base_url, f"providers.{name}.base_url")
        else:
            self.base_url = os.environ.get(variable, "").strip() or filed.get(variable) or self.api.url
        add_secret(self.api_key or "")
        root = self.base_url.rstrip("/").removesuffix(self.api.usual_path(self.api.base_paths[variable]))
        self._login = LOGINS.get(self.type, Login)(self.api, settings, root, self.api_key)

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
        return self.type == "azure" and (
            any(map(os.environ.get, self.api.key_variables)) or _has_azure_identity()
        )

    def check_credentials(self) -> None:
        if not self.has_credentials():
            state = "empty" if self.key_variable in os.environ else "not set"
            raise MissingKey(no_key(self.name, f"{self.key_variable} is {state}"))

    def _needs_sdk(self, request: ModelRequest) -> bool:
        """Whether an SDK sends it. A client's own request needs one only for Anthropic's rarer logins."""
        if not request.forwarded:
            return self.api.sdk is not None
        has_login = request.root or request.api_key or self.api_key or not self.key_variable
        return self.type == "anthropic" and not has_login

    def prepare(self, request: ModelRequest) -> None:
        """Loads the SDK and the prices before the first live call. A replay needs neither."""
        if self._needs_sdk(request):
            self._client(request.api_key)
        else:
            with self._clocks.all_paused():
                load_price_table()

    def _client(self, own_key: str | None) -> Any:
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
        key = f"providers.{self.name}.headers"
        return {name.lower(): expand(value, key) for name, value in self.settings.headers.items()}

    def _new_client(self, key: str | None) -> Any:
        settings = self.settings
        key = key if self.is_vendor else key or PLACEHOLDER_KEY
        # Retries and timeouts are ours, so that one policy covers them all.
        common: dict[str, Any] = {"max_retries": 0, "timeout": None}
        if self.api.sdk == "openai":
            import openai

            common |= {"api_key": key, "http_client": openai.DefaultAioHttpClient()}
            if self.type == "azure":
                common |= {} if key else {"azure_ad_token_provider": self._azure_token}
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

    async def _azure_token(self) -> str:
        headers = await self._login.headers(ModelRequest(self.name, "", None), "POST", self.base_url, b"")
        return headers["authorization"].removeprefix("Bearer ")

    async def pass_on(self, request: ModelRequest, method: str, data: bytes) -> "HttpReply":
        """Sends a request to the path that a client made, with its own credentials or the provider's."""
        from evalgate.providers.direct import DirectClient

        own = request.forwarded or Forwarded({"content-type": "application/json"}, {})
        self._direct = self._direct or DirectClient(self.name, self._network)
        url = (request.root or self._login.root(request)) + quote(request.path, safe="/%:@;,=")
        query = {**request.query, **own.query}
        url += f"?{urlencode(query, quote_via=quote)}" if query else ""
        headers = {**own.headers, **request.headers}
        if not request.root:
            headers = self._headers | headers | await self._login.headers(request, method, url, data)
        return await self._direct.send(method, url, headers, data)

    async def _send_directly(self, request: ModelRequest) -> str:
        data = b"" if request.body is None else to_json(request.body).encode()
        signed = request.forwarded and request.forwarded.data
        data = signed if signed and json.loads(signed) == request.body else data
        reply = await self.pass_on(request, request.method, data)
        if reply.status != 200:
            raise fault_of(self.name, reply.status, reply.text, reply.headers)
        is_framed = reply.headers.get("content-type") == event_frames.CONTENT_TYPE
        return event_frames.as_events(self.name, reply.body) if is_framed else reply.text

    async def _send_once(self, request: ModelRequest) -> str:
        return await (self._send_by_sdk if self._needs_sdk(request) else self._send_directly)(request)

    async def _send_with(
        self, request: ModelRequest, name: str, value: Json, send: Callable[[ModelRequest], Awaitable[str]]
    ) -> str | None:
        """Sends the request with one more parameter. None if the model does not take it."""
        if (request.model, name) in self._refused:
            return None
        try:
            return await send(replace(request, body=(request.body or {}) | {name: value}))
        except Rejected as rejection:
            if name not in rejection.body:
                raise
            self._refused.add((request.model, name))
        return None

    async def send(self, request: ModelRequest) -> str:
        """Returns the body of a finished reply with status 200. Any other outcome raises its fault."""
        body = None
        if self.is_vendor and lacks_usage(request):
            options = (first_of(request.body, "stream_options") or {}) | {"include_usage": True}
            body = await self._send_with(request, "stream_options", options, self._send_once)
        body = body or await self._send_once(request)
        while is_in_background(request) and first_of(said := parsed(body), "status") in _UNFINISHED:
            await asyncio.sleep(POLL_SECONDS)
            path = f"{request.path}/{quote(str(said.get('id')), safe='')}"
            body = await self._send_once(replace(request, path=path, body=None))
        return body

    def offers_flex(self, request: ModelRequest) -> bool:
        names_a_tier = "service_tier" in (request.body or {})
        return bool(self.settings.tier and chat_at(request.path) and not names_a_tier)

    async def send_to_flex(self, request: ModelRequest) -> str | None:
        """Sends the request to the flex tier. None if that cannot serve it within `max_wait`."""
        with contextlib.suppress(Unavailable, Rejected, TimeoutError):
            async with asyncio.timeout(self.settings.max_wait):
                return await self._send_with(request, "service_tier", "flex", self.send)
        return None

    async def _send_by_sdk(self, request: ModelRequest) -> str:
        client = self._client(request.api_key)
        import aiohttp
        import httpx2

        own = request.forwarded.headers if request.forwarded else {}
        options = {"headers": {**self._headers, **own, **request.headers}, "params": dict(request.query)}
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
        except (Unavailable, EvalgateError):
            raise
        except Exception as error:
            if any(map(is_machine_limit, _causes(error))):
                raise MachineLimit(f"no connection to {self.name} could be opened") from None
            kinds = {kind.__name__ for kind in type(error).__mro__}
            if "APIStatusError" in kinds:
                refusal = error.response  # type: ignore[attr-defined]
                raise fault_of(self.name, refusal.status_code, refusal.text, refusal.headers) from None
            is_network = isinstance(error, httpx2.HTTPError | aiohttp.ClientError | OSError)
            if is_network or "APIConnectionError" in kinds:
                cause = error.__cause__ or error
                raise Unavailable(f"the connection to {self.name} failed: {cause}") from None
            if isinstance(error, ImportError):
                raise missing_extra(f"providers.{self.name}", self.type) from None
            raise EvalgateError(f"The model at '{self.name}' could not be called: {error}") from None

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()
        if self._direct:
            await self._direct.close()


def _has_azure_identity() -> bool:
    return all(map(importlib.util.find_spec, ("azure", "azure.identity")))


def _forget_vendors_headers(client: Any) -> None:
    """Clears the headers that an SDK always reads from variables such as OPENAI_CUSTOM_HEADERS."""
    client._custom_headers, client.organization, client.project = {}, None, None


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error:
            yield error
            error = error.__cause__ or error.__context__
