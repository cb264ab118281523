"""A server on loopback between a target and its providers, to record, replay and pace its calls."""

import asyncio
import contextlib
import json
import os
import secrets
from collections.abc import AsyncIterator, Mapping
from dataclasses import dataclass, field

from aiohttp import web

from evalgate.core import limits
from evalgate.core.errors import CaseError, EvalgateError, MachineLimit, Skipped
from evalgate.core.redaction import add_secret
from evalgate.files.json_reader import too_deep
from evalgate.llm.call_log import AGENT, CallLog
from evalgate.llm.faults import Rejected
from evalgate.llm.models import Models
from evalgate.llm.providers import PLACEHOLDER_KEY, Request
from evalgate.llm.replies import CHAT, MESSAGES, RESPONSES

MOST_CALLS = 2000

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

    log: CallLog
    handlers: set["asyncio.Task[object]"] = field(default_factory=set)
    # What went wrong on the provider's side. It outranks whatever the agent makes of it.
    trouble: Exception | None = None

    def raise_trouble(self) -> None:
        if self.trouble:
            raise self.trouble


@dataclass
class GatewayEndpoint:
    """The address of one worker. It runs one case at a time, which is how a call finds its case."""

    variables: dict[str, str]
    session: Session | None = None

    @contextlib.asynccontextmanager
    async def serving(self, log: CallLog) -> AsyncIterator[None]:
        """Calls that arrive within the block are this attempt's."""
        session = self.session = Session(log)
        try:
            try:
                yield
            finally:
                self.session = None
                for handler in session.handlers:
                    handler.cancel()
                if session.handlers:
                    await asyncio.wait(session.handlers)
        except Exception:
            session.raise_trouble()
            raise
        session.raise_trouble()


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
        if len(session.log.transcript) >= MOST_CALLS:
            session.trouble = CaseError(f"it made more than the limit of {MOST_CALLS:,} model calls")
        try:
            if session.trouble:
                return _refusal(503, str(session.trouble))
            add_secret(own_key or "")
            reply = await self._models.call(request, session.log, AGENT)
        except Rejected as rejection:
            return web.Response(status=rejection.status, text=rejection.body, content_type="application/json")
        except (Skipped, EvalgateError, MachineLimit) as error:
            session.trouble = error
            return _refusal(503, str(error))
        return web.Response(
            text=reply.body, content_type="text/event-stream" if reply.streamed else "application/json"
        )
