"""An HTTP service of `record.services`: its calls are recorded and replayed like a model's."""

import asyncio
import base64
import contextlib
import json
import re
import time
from pathlib import Path
from urllib.parse import parse_qsl

from aiohttp import web

from evalgate.providers.direct import DirectClient, HttpReply, passed_on
from evalgate.providers.faults import Rejected, retry_after
from evalgate.providers.pacing import Pacer
from evalgate.providers.replies import PLAIN_TEXT, Reply
from evalgate.providers.request import ModelRequest, OwnModel
from evalgate.providers.settings import ProviderSettings
from evalgate.replay.call_log import SHORTEST_STALL, CallLog
from evalgate.replay.json_rpc import is_json_rpc, with_id, without_ids
from evalgate.replay.settings import ServiceSettings
from evalgate.util.errors import OUTAGE_STATUSES, EvalgateError, StaleReplay, Unavailable
from evalgate.util.files.digests import data_digest
from evalgate.util.redaction import add_named_secrets, add_secret, holds_secret, public_url, redact_json
from evalgate.util.values import Json, parsed, to_json
from evalgate.util.variables import expand

TRIES = 4
_MCP_HEADERS = ("mcp-session-id", "mcp-protocol-version")
_CREDENTIAL = re.compile(r"(?i)(x[_-])?(api[_-]?(key|token)|(access|auth)[_-]?token|client[_-]?secret|appid)")
_ISSUED_TOKEN = re.compile(r'(?i)"(?:(?:access|refresh|id|auth)_?token|api_?key)"\s*:\s*"([^"]+)"')
_PRIVATE_HEADER = re.compile(
    r"(?i)set-cookie2?|.*authenticat.*"
    r"|authorization|.*(api-?key|(access|auth|refresh|csrf|xsrf|security)-?token|secret)|date"
)


def _is_credential(name: str, value: Json) -> bool:
    """Whether a parameter is a credential. A bare `key` is one if a known secret, or missing as on a fork."""
    if name.lower() in ("key", "token"):
        return value in ("", "None", "undefined") or holds_secret(str(value))
    return bool(_CREDENTIAL.fullmatch(name))


def _without_credentials(pairs: list[tuple[str, Json]]) -> list[Json]:
    """The pairs, sorted and without credentials, so that a run with another key or none replays."""
    for value in (value for name, value in pairs if _CREDENTIAL.fullmatch(name) and isinstance(value, str)):
        add_secret(value)
    kept = sorted((pair for pair in pairs if not _is_credential(*pair)), key=lambda pair: pair[0])
    return [{name: value} for name, value in kept]


def _as_text(data: bytes) -> dict[str, str]:
    try:
        return {"text": data.decode()}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}


def _sent_body(data: bytes, content_type: str) -> Json:
    if content_type == "application/x-www-form-urlencoded":
        form = parse_qsl(data.decode("latin-1"), keep_blank_values=True)
        return _without_credentials([*form]) or _as_text(data)
    with contextlib.suppress(ValueError, RecursionError):
        value = json.loads(data)
        return _without_credentials([*value.items()]) if isinstance(value, dict) else value
    return _as_text(data)


def _json_rpc_in(data: bytes) -> Json:
    call = parsed(data.decode(errors="replace")) if b'"jsonrpc"' in data else None
    return call if is_json_rpc(call) else None


def response_of(reply: Reply, sent: bytes) -> web.Response:
    stored = json.loads(reply.body)
    if "text" in stored and (call := _json_rpc_in(sent)):
        stored["text"] = with_id(stored["text"], call.get("id"))
    body = stored["text"].encode() if "text" in stored else base64.b64decode(stored["base64"])
    return web.Response(status=stored["status"], headers=stored["headers"], body=body)


def _lasting_body(data: bytes, content_type: str) -> bytes:
    """The body without what is new in each call: a multipart boundary and the ids of JSON-RPC."""
    if boundary := re.search(r'(?i)^multipart/.*boundary="?([^";]+)', content_type):
        return data.replace(boundary[1].encode(), b"boundary")
    return to_json(without_ids(call)).encode() if (call := _json_rpc_in(data)) else data


def is_listening(incoming: web.Request) -> bool:
    """Whether an MCP client waits for the server's own messages. That stream is endless and optional."""
    return incoming.method == "GET" and any(name in incoming.headers for name in _MCP_HEADERS)


class Service:
    def __init__(self, name: str, settings: ServiceSettings, root: Path) -> None:
        key = f"target.record.services.{name}"
        self._name, self._url = name, expand(settings.url, key)
        if not re.match(r"https?://[^/]", self._url):
            raise EvalgateError(f"{key} should begin with http:// or https://.")
        try:
            self._sources = [data_digest(root, settings.depends_on)] if settings.depends_on else []
        except ValueError as error:
            raise EvalgateError(f"{key}.depends_on: {error}") from None
        add_named_secrets({name: self._url})
        self._pacer = Pacer(ProviderSettings().max_wait, tries=TRIES)
        self._client = DirectClient(name)

    @property
    def ending(self) -> str:
        """The real URL's trailing slash, if any, so that the target joins its paths as it would there."""
        return "/" if self._url.endswith("/") else ""

    async def request_of(self, incoming: web.Request, raw_path: str, log: CallLog) -> ModelRequest:
        base, _, own_query = self._url.partition("?")
        query = "&".join(filter(None, [own_query, incoming.rel_url.raw_query_string]))
        url = base.rstrip("/") + raw_path + (f"?{query}" if query else "")
        headers = passed_on(incoming.headers)
        add_named_secrets(headers)
        data, seconds = await incoming.read(), 0.0
        keeps_state = b'"jsonrpc"' in data or "mcp-session-id" in incoming.headers

        async def send() -> str:
            nonlocal seconds
            started = time.monotonic()
            try:
                with log.clock.awaiting_provider() if log.clock else contextlib.nullcontext():
                    async with asyncio.timeout(None if log.clock else ProviderSettings().max_wait):
                        reply = await self._client.send(incoming.method, url, headers, data)
            except TimeoutError:
                raise Unavailable(f"{self._name} did not answer") from None
            except asyncio.CancelledError:
                if time.monotonic() - started > SHORTEST_STALL:
                    log.waits.unanswered = self._name
                raise
            seconds = round(time.monotonic() - started, 4)
            return to_json(self._as_stored(reply))

        async def send_patiently() -> str:
            if keeps_state and self._name in log.replays.services:
                raise StaleReplay(f"{self._name} has not seen the calls that were replayed")
            return await self._pacer.run(send, log.usage, log.clock)

        fixed = own_query and _without_credentials([*parse_qsl(own_query)])
        asked = _without_credentials([*incoming.query.items()])
        where = ["service", public_url(base), fixed, incoming.method, raw_path, asked]
        lasting = _lasting_body(data, incoming.headers.get("content-type", ""))
        identity, whole = (
            redact_json([*self._sources, *where, _sent_body(each, incoming.content_type)])
            for each in (lasting, data)
        )
        title = f"{incoming.method} {self._name}{raw_path} with {to_json(identity[-2:])}"
        own = OwnModel(identity, send_patiently, title, lambda: seconds, whole, keeps_state)
        return ModelRequest(self._name, PLAIN_TEXT, None, own_model=own)

    def _as_stored(self, reply: HttpReply) -> Json:
        said = f"{self._name} answered {reply.status}"
        if reply.status in OUTAGE_STATUSES:
            raise Unavailable(said, rate_limit=reply.status == 429, retry_after=retry_after(reply.headers))
        if reply.status in (401, 403):
            raise EvalgateError(f"{said}, and the call has no recording. Check the target's key for it.")
        if reply.status >= 500:  # Passed on, and asked again next time.
            raise Rejected(said, reply.status, reply.text)
        for token in _ISSUED_TOKEN.findall(reply.text):
            add_secret(token)  # Such a reply is then not recorded.
        headers = passed_on(reply.headers)
        kept = {name: value for name, value in headers.items() if not _PRIVATE_HEADER.fullmatch(name)}
        return {"status": reply.status, "headers": kept, **_as_text(reply.body)}

    async def close(self) -> None:
        await self._client.close()
