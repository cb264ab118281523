"""An HTTP service of `record.services`: its calls are recorded and replayed like a model's."""

import asyncio
import base64
import contextlib
import json
import re
import time
from collections.abc import Mapping
from urllib.parse import parse_qsl

import aiohttp
from aiohttp import web
from yarl import URL

from evalgate.llm.faults import Rejected, retry_after
from evalgate.llm.pacing import Pacer
from evalgate.llm.providers import ModelRequest, OwnModel, ProviderSettings
from evalgate.llm.replies import PLAIN_TEXT, Reply
from evalgate.replay.call_log import SHORTEST_STALL, CallLog
from evalgate.support import limits
from evalgate.support.errors import OUTAGE_STATUSES, CaseError, EvalgateError, Skipped, Unavailable
from evalgate.support.redaction import add_named_secrets, add_secret, holds_secret, public_url, redact_json
from evalgate.support.values import Json, to_json

TRIES = 4
_CREDENTIAL = re.compile(r"(?i)(x[_-])?(api[_-]?(key|token)|(access|auth)[_-]?token|client[_-]?secret|appid)")
_ISSUED_TOKEN = re.compile(r'(?i)"(?:(?:access|refresh|id|auth)_?token|api_?key)"\s*:\s*"([^"]+)"')
_OWN_HEADERS = re.compile(
    r"(?i)host|content-length|(accept|content)-encoding|connection|transfer-encoding|proxy-.*"
)
_KEPT_HEADERS = ("Content-Type", "Location", "Link")


def _is_credential(name: str, value: Json) -> bool:
    """A bare `key` may as well be a setting, unless it is a known secret or is missing, as on a fork."""
    is_bare = name.lower() in ("key", "token") and (
        value in ("", "None", "undefined") or holds_secret(str(value))
    )
    return is_bare or bool(_CREDENTIAL.fullmatch(name))


def _without_credentials(pairs: list[tuple[str, Json]]) -> list[Json]:
    """So that a run with another key, or with none, has the same recording."""
    for value in (value for name, value in pairs if _CREDENTIAL.fullmatch(name) and isinstance(value, str)):
        add_secret(value)
    kept = sorted((pair for pair in pairs if not _is_credential(*pair)), key=lambda pair: pair[0])
    return [{name: value} for name, value in kept]


def _passed_on(headers: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if not _OWN_HEADERS.fullmatch(name)}


def _as_text(data: bytes) -> dict[str, str]:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _sent_body(data: bytes, content_type: str) -> Json:
    if content_type == "application/x-www-form-urlencoded":
        return _without_credentials([*parse_qsl(data.decode("latin-1"), keep_blank_values=True)]) or _as_text(
            data
        )
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads(data)
        return _without_credentials([*value.items()]) if isinstance(value, dict) else value
    return _as_text(data)


def response_of(reply: Reply) -> web.Response:
    stored = json.loads(reply.body)
    body = stored["text"].encode() if "text" in stored else base64.b64decode(stored["base64"])
    return web.Response(status=stored["status"], headers=stored["headers"], body=body)


class Service:
    def __init__(self, name: str, url: str) -> None:
        if not re.match(r"https?://[^/]", url):
            raise EvalgateError(f"target.record.services.{name} should begin with http:// or https://.")
        add_named_secrets({name: url})
        self._name, self._url = name, url
        self._pacer = Pacer(ProviderSettings().max_wait, tries=TRIES)
        self._session = aiohttp.ClientSession(
            cookie_jar=aiohttp.DummyCookieJar(), timeout=aiohttp.ClientTimeout(), trust_env=True
        )

    @property
    def ending(self) -> str:
        """The target joins its paths to the variable as it would to the real URL."""
        return "/" if self._url.endswith("/") else ""

    async def request_of(self, incoming: web.Request, raw_path: str, log: CallLog) -> ModelRequest:
        base, _, own_query = self._url.partition("?")
        query = "&".join(filter(None, [own_query, incoming.rel_url.raw_query_string]))
        url = URL(base.rstrip("/") + raw_path + (f"?{query}" if query else ""), encoded=True)
        headers = _passed_on(incoming.headers)
        add_named_secrets(headers)
        data, seconds = await incoming.read(), 0.0

        async def send() -> str:
            nonlocal seconds
            started = time.monotonic()
            try:
                with log.clock.awaiting_provider() if log.clock else contextlib.nullcontext():
                    async with asyncio.timeout(None if log.clock else ProviderSettings().max_wait):
                        stored = await self._exchange(incoming.method, url, headers, data)
            except (aiohttp.ClientError, OSError) as error:
                raise Unavailable(f"the connection to {self._name} failed: {type(error).__name__}") from None
            except asyncio.CancelledError:
                log.unanswered = self._name if time.monotonic() - started > SHORTEST_STALL else log.unanswered
                raise
            seconds = round(time.monotonic() - started, 4)
            return to_json(stored)

        async def send_patiently() -> str:
            return await self._pacer.run(send, log.usage, log.clock)

        sent = [_without_credentials([*incoming.query.items()]), _sent_body(data, incoming.content_type)]
        fixed = own_query and _without_credentials([*parse_qsl(own_query)])
        identity = redact_json(["service", public_url(base), fixed, incoming.method, raw_path, *sent])
        title = f"{incoming.method} {self._name}{raw_path} with {to_json(identity[-2:])}"
        own = OwnModel(identity, send_patiently, title, lambda: seconds)
        return ModelRequest(self._name, PLAIN_TEXT, None, own_model=own)

    async def _exchange(self, method: str, url: URL, headers: dict[str, str], data: bytes) -> Json:
        response, body = await self._send(method, url, headers, data)
        said = f"{self._name} answered {response.status}"
        if response.status in OUTAGE_STATUSES:
            raise Unavailable(
                said, rate_limit=response.status == 429, retry_after=retry_after(response.headers)
            )
        if response.status in (401, 403):
            raise EvalgateError(f"{said}, and the call has no recording. Check the target's key for it.")
        if response.status >= 500:  # Passed on, and asked again next time.
            raise Rejected(said, response.status, body.decode(errors="replace"))
        for token in _ISSUED_TOKEN.findall(body.decode(errors="replace")):
            add_secret(token)  # Such a reply is then not recorded.
        kept = {name: response.headers[name] for name in _KEPT_HEADERS if name in response.headers}
        return {"status": response.status, "headers": kept, **_as_text(body)}

    async def pass_on(self, incoming: web.Request, raw_path: str) -> web.Response:
        """Unrecorded, and with the caller's own credentials, as if it had gone there itself."""
        url = URL(f"{self._url.rstrip('/')}{raw_path}?{incoming.rel_url.raw_query_string}", encoded=True)
        try:
            response, body = await self._send(
                incoming.method, url, _passed_on(incoming.headers), await incoming.read()
            )
        except (aiohttp.ClientError, OSError) as error:
            raise Skipped(
                f"Unavailable: the connection to {self._name} failed: {type(error).__name__}"
            ) from None
        return web.Response(status=response.status, headers=_passed_on(response.headers), body=body)

    async def _send(
        self, method: str, url: URL, headers: dict[str, str], data: bytes
    ) -> tuple[aiohttp.ClientResponse, bytes]:
        # A redirect could lead to a host that eval.yml does not name.
        sent = self._session.request(method, url, headers=headers, data=data or None, allow_redirects=False)
        async with sent as response:
            return response, await limits.read_within(
                response.content.iter_any(), limits.MODEL_BYTES, CaseError
            )

    async def close(self) -> None:
        await self._session.close()
