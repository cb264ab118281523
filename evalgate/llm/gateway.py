"""A server on loopback between a target and its providers, to record, replay and pace its calls."""

import asyncio
import itertools
import json
import os
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from aiohttp import web

from evalgate.core import limits
from evalgate.core.errors import CaseError, EvalgateError, Skipped
from evalgate.core.redaction import add_secret
from evalgate.core.values import Json, to_json
from evalgate.files.json_reader import too_deep
from evalgate.llm.faults import Rejected
from evalgate.llm.models import Models, Scope
from evalgate.llm.providers import PLACEHOLDER_KEY, Request
from evalgate.llm.replies import CHAT, MESSAGES, RESPONSES, Reply, read_reply
from evalgate.llm.transcript import exchange

MOST_CALLS = 2000
ROOM = "/evalgate-cleanroom"  # Stands for the attempt's folder, whose real path is new each time.

_ROUTES = {
    ("POST", "openai"): (CHAT, RESPONSES, "/embeddings", "/moderations"),
    ("POST", "anthropic"): (MESSAGES, f"{MESSAGES}/count_tokens"),
    ("GET", "openai"): ("/models",),
    ("GET", "anthropic"): ("/v1/models",),
}
_PASSED_HEADERS = (
    "anthropic-beta",
    "anthropic-version",
    "openai-beta",
    "openai-organization",
    "openai-project",
)


@dataclass
class Session:
    """One attempt's calls."""

    scope: Scope
    rooms: Sequence[str] = ()  # The paths of its cleanroom, the real one first.
    keys: set[str] = field(default_factory=set)
    handlers: set["asyncio.Task[object]"] = field(default_factory=set)
    # What went wrong on the provider's side. It outranks whatever the agent makes of it.
    trouble: Exception | None = None

    def raise_trouble(self) -> None:
        if self.trouble:
            raise self.trouble
        if self.scope.abandoned:
            raise Skipped("Unavailable: the target gave up on a call while its provider was waited for")

    def portable(self, text: str) -> str:
        for room in self.rooms:
            text = text.replace(room, ROOM)
        return text


@dataclass
class GatewayEndpoint:
    """The address of one worker. It runs one case at a time, which is how a call finds its case."""

    variables: dict[str, str]
    session: Session | None = None

    async def end_session(self) -> None:
        session, self.session = self.session, None
        if session and session.handlers:
            for handler in session.handlers:
                handler.cancel()
            await asyncio.wait(session.handlers)


def _refusal(status: int, message: str) -> web.Response:
    error = {"type": "error", "error": {"type": "evalgate_error", "message": f"evalgate: {message}"}}
    return web.json_response(error, status=status, headers={"x-should-retry": "false"})


class Gateway:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._endpoints: dict[str, GatewayEndpoint] = {}
        self._url = ""
        app = web.Application(client_max_size=limits.MODEL_BYTES)
        app.router.add_route("*", "/{token}/{provider}{path:/.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)

    async def start(self) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def close(self) -> None:
        await self._runner.cleanup()

    def open_endpoint(self, environment: Mapping[str, str]) -> GatewayEndpoint:
        token = secrets.token_hex(16)
        add_secret(token)
        direct = ",".join(
            filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"])
        )
        variables = {
            "OPENAI_BASE_URL": f"{self._url}/{token}/openai/v1",
            "ANTHROPIC_BASE_URL": f"{self._url}/{token}/anthropic",
            "NO_PROXY": direct,
            "no_proxy": direct,
        }
        if not environment.get("OPENAI_API_KEY"):
            variables["OPENAI_API_KEY"] = PLACEHOLDER_KEY
        if not (environment.get("ANTHROPIC_API_KEY") or environment.get("ANTHROPIC_AUTH_TOKEN")):
            variables["ANTHROPIC_API_KEY"] = PLACEHOLDER_KEY
        self._endpoints[token] = GatewayEndpoint(variables)
        return self._endpoints[token]

    async def _handle(self, incoming: web.Request) -> web.Response:
        endpoint = self._endpoints.get(incoming.match_info["token"])
        provider, path = incoming.match_info["provider"], incoming.match_info["path"]
        path = path.removeprefix("/v1") if provider == "openai" else path
        if endpoint is None:
            return _refusal(403, "this address belongs to no worker of the run")
        if path not in _ROUTES.get((incoming.method, provider), ()):
            return _refusal(404, f"`record` does not pass {incoming.method} {path} on")
        if (session := endpoint.session) is None:
            return _refusal(403, "a call outside a case, as at import time, cannot be recorded")
        handler = asyncio.current_task()
        assert handler
        session.handlers.add(handler)
        try:
            return await self._serve(incoming, provider, path, session)
        finally:
            session.handlers.discard(handler)

    async def _serve(self, incoming: web.Request, provider: str, path: str, session: Session) -> web.Response:
        try:
            body = json.loads(await incoming.read()) if incoming.method == "POST" else None
        except (ValueError, RecursionError):
            body = ""
        if not isinstance(body, dict | None) or too_deep(body):
            return _refusal(400, f"the request is not a JSON object of at most {limits.NESTING} levels")
        headers = incoming.headers
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer").strip()
        own_key = None if key in ("", PLACEHOLDER_KEY, os.environ.get("ANTHROPIC_AUTH_TOKEN")) else key
        passed = {name: headers[name] for name in _PASSED_HEADERS if name in headers}
        request = Request(provider, path, body, dict(incoming.query), passed, own_key)
        if len(session.scope.transcript) >= MOST_CALLS:
            session.trouble = CaseError(f"it made more than the limit of {MOST_CALLS:,} model calls")
        try:
            if session.trouble:
                return _refusal(503, str(session.trouble))
            reply = await self._call(request, session)
        except Rejected as rejection:
            return web.Response(status=rejection.status, text=rejection.body, content_type="application/json")
        except (Skipped, EvalgateError) as error:
            session.trouble = error
            return _refusal(503, str(error))
        text = reply.body.replace(ROOM, session.rooms[0]) if session.rooms else reply.body
        return web.Response(
            text=text, content_type="text/event-stream" if reply.streamed else "application/json"
        )

    async def _call(self, request: Request, session: Session) -> Reply:
        scope, models, portable = session.scope, self._models, request
        if session.rooms:
            portable = replace(request, body=json.loads(session.portable(to_json(request.body))))
        # The n-th identical call of an attempt has a key of its own.
        first = scope.key(models.identity(portable), scope.attempt)
        keys = (scope.key(first, n) for n in itertools.count())
        key = next(key for key in keys if key not in session.keys)
        session.keys.add(key)
        entry: dict[str, Json] = {}
        scope.transcript.append(entry)  # Its place is that of the request, however long the reply takes.
        try:
            reply = models.replay(key, request, scope, "target")
            if reply is None:
                add_secret(request.api_key or "")
                reply = await models.live(request, scope, "target")
                if (body := session.portable(reply.body)) != reply.body:
                    moved = read_reply(request.provider, request.path, body)
                    reply = replace(moved, seconds=reply.seconds, list_price=reply.list_price)
                models.record(key, reply, scope)
        except BaseException:
            session.keys.discard(key)
            raise
        entry |= exchange(portable, reply)
        return reply
