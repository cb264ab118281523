"""A server on loopback between the user's code and its providers, to record, replay and pace its calls."""

import asyncio
import contextlib
import functools
import json
import re
import secrets
import tempfile
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping
from dataclasses import replace
from pathlib import Path

from aiohttp import web
from yarl import URL

from evalgate.providers.direct import DirectClient, passed_on
from evalgate.providers.faults import Rejected
from evalgate.providers.hosts import USUAL_HOSTS, is_among
from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest, is_in_background
from evalgate.replay.call_log import AGENT, IMPORT, SERVICE
from evalgate.replay.client_variables import AWS_LOGIN, client_variables, key_variables
from evalgate.replay.credentials import Credentials
from evalgate.replay.endpoint import Attempt, GatewayEndpoint
from evalgate.replay.models import Models
from evalgate.replay.normalising import name_of
from evalgate.replay.proxy.server import Proxy
from evalgate.replay.proxy.streaming import stream_through
from evalgate.replay.routes import (
    APIS_BY_VARIABLE,
    Route,
    is_recorded,
    reply_to,
    request_of,
    route_at,
    route_of,
)
from evalgate.replay.services import Service, is_listening, response_of
from evalgate.replay.settings import Record
from evalgate.replay.stand_in_logins import aws_credentials, google_login, google_token
from evalgate.util import limits
from evalgate.util.errors import CaseError, EvalgateError, MachineLimit, Skipped, StaleReplay, Unavailable
from evalgate.util.files.json_reader import too_deep
from evalgate.util.redaction import add_secret
from evalgate.util.values import first_of, parsed

MAX_CALLS = 2000
NOT_WORTH_A_RETRY = 424
_PAID = re.compile(
    r"(?i)/(completions|images/|audio/|videos|realtime|batches|interactions|compact|async-invoke)"
    r"|:\w*(predict|generate)"
)


def _refusal(status: int, message: str) -> web.Response:
    error = {"type": "error", "error": {"type": "evalgate_error", "message": f"evalgate: {message}"}}
    return web.json_response(error, status=status, headers={"x-should-retry": "false"})


async def _google_token(_: web.Request) -> web.Response:
    return web.json_response(google_token())


class Gateway:
    def __init__(self, models: Models, settings: Record, root: Path) -> None:
        self.models, self._settings, self._root = models, settings, root
        self._services: dict[str, Service] = {}
        # Each process imports the code again, some of them within a case.
        self._at_import: dict[str, Reply] = {}
        self._import_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._endpoints: dict[str, GatewayEndpoint] = {}
        self._url = ""
        self._proxy: Proxy | None = None
        self._direct: DirectClient | None = None
        self._files = contextlib.ExitStack()
        app = web.Application(client_max_size=limits.MODEL_BYTES)
        app.router.add_post("/google-token", _google_token)
        app.router.add_route("*", "/{token}/{variable}{path:(/.*)?}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)

    async def start(self) -> None:
        await self._runner.setup()
        for name, settings in self._settings.services.items():
            self._services[name] = Service(name, settings, self._root)
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        sender = self.models.sender
        if self._settings.proxy and (sender.network.proxy() or "http").startswith("http"):  # Not SOCKS.
            hosts = dict.fromkeys([*USUAL_HOSTS, *sender.own_hosts, *self._settings.hosts])
            self._proxy = Proxy([*hosts], sender.network, self._endpoints.get)

    async def close(self) -> None:
        self._files.close()
        if self._proxy:
            await self._proxy.close()
        if self._direct:
            await self._direct.close()
        await self._runner.cleanup()
        for service in self._services.values():
            await service.close()

    def _google_login(self) -> Path:
        path = Path(self._files.enter_context(tempfile.TemporaryDirectory(prefix="evalgate-")), "login.json")
        path.write_text(google_login(f"{self._url}/google-token"), encoding="utf-8")
        return path

    def open_endpoint(self, environment: Mapping[str, str], own: Collection[str] = ()) -> GatewayEndpoint:
        """Opens an address for one worker. `own` are the variables that eval.yml gives the target."""
        add_secret(token := secrets.token_hex(16))
        url = f"{self._url}/{token}"
        variables = client_variables(url, environment, own, self.models, self._google_login)
        variables |= {name: f"{url}/{name}{each.ending}" for name, each in self._services.items()}
        wanted = key_variables(variables, environment) | self.models.key_variables
        credentials = Credentials(environment, self.models.sender.env_files, wanted)
        variables |= credentials.variables | (
            self._proxy.variables(token, environment) if self._proxy else {}
        )
        handle = functools.partial(self._handle_proxied, token)
        self._endpoints[token] = GatewayEndpoint(url, variables, credentials, handle, self.models.may_call)
        return self._endpoints[token]

    async def _handle(self, incoming: web.Request) -> web.StreamResponse:
        endpoint = self._endpoints.get(incoming.match_info["token"])
        variable = incoming.match_info["variable"]
        if endpoint is None:
            return _refusal(403, "this address belongs to no worker of the run")
        if variable == AWS_LOGIN:
            return web.json_response(await asyncio.to_thread(aws_credentials))
        is_known = variable in self._services or variable in APIS_BY_VARIABLE
        if not is_known or ".." in incoming.match_info["path"].split("/"):
            return _refusal(404, f"`record` does not pass {incoming.method} {incoming.match_info['path']} on")
        if (attempt := endpoint.attempt) is None:
            return _refusal(403, "a call after the import, and outside a case, cannot be recorded")
        return await self._within(attempt, lambda: self._serve(incoming, variable, endpoint, attempt))

    async def _handle_proxied(self, token: str, origin: URL, incoming: web.BaseRequest) -> web.StreamResponse:
        assert self._proxy
        endpoint, path = self._endpoints[token], incoming.rel_url.raw_path
        url = URL(f"{origin}{incoming.rel_url.raw_path_qs}", encoded=True)
        is_of_a_model = is_among(origin.host or "", self._proxy.hosts) and origin.scheme == "https"
        if not (is_of_a_model and (attempt := endpoint.attempt)):
            try:
                return await self._stream(incoming, url, endpoint)
            except (EvalgateError, Unavailable, MachineLimit) as error:
                return _refusal(502, str(error))
        route = route_at(str(origin), path, incoming.method, self.models)
        is_json = incoming.content_type == "application/json" and "Content-Encoding" not in incoming.headers
        may_be_one = route.api.records(incoming.method, route.path) or (
            is_json and is_recorded(route, incoming.method, b"{")
        )

        async def serve() -> web.StreamResponse:
            data = await incoming.read() if may_be_one else None
            is_plain = "Content-Encoding" not in incoming.headers
            if data is not None and is_plain and is_recorded(route, incoming.method, data):
                return await self._record(incoming, route, data, endpoint, attempt)
            request = request_of(incoming, route, None, endpoint.credentials, ())
            if refusal := self._note_unrecorded(incoming, request, attempt):
                return refusal
            try:
                return await self._stream(incoming, url, endpoint, data)
            except Unavailable as outage:
                return _refusal(502, str(outage))

        return await self._within(attempt, serve)

    async def _stream(
        self, incoming: web.BaseRequest, url: URL, endpoint: GatewayEndpoint, data: bytes | None = None
    ) -> web.StreamResponse:
        if names := endpoint.credentials.missing_for({**incoming.headers, **incoming.query}, url.host or ""):
            return _refusal(401, f"{names} is not set")
        self._direct = self._direct or DirectClient("the host", self.models.sender.network)
        return await stream_through(incoming, url, self._direct, data)

    async def _within(
        self, attempt: Attempt, serve: Callable[[], Awaitable[web.StreamResponse]]
    ) -> web.StreamResponse:
        """Serves a request as part of an attempt, which learns of any trouble."""
        attempt.log.through_gateway += 1
        if attempt.log.through_gateway > MAX_CALLS and not (attempt.caller is IMPORT or attempt.reply):
            attempt.trouble = CaseError(f"it made more than the limit of {MAX_CALLS:,} model calls")
        handler = asyncio.current_task()
        assert handler
        attempt.handlers.add(handler)
        try:
            if not attempt.trouble:
                return await serve()
        except Rejected as rejection:
            if rejection.names_a_forgotten_reply and attempt.log.replays.has_any and attempt.caller is AGENT:
                attempt.trouble = StaleReplay(str(rejection))
            return web.Response(
                status=rejection.status,
                text=rejection.body,
                headers=rejection.headers,
                content_type="application/json",
            )
        except (Skipped, EvalgateError, MachineLimit, CaseError) as error:
            attempt.trouble = error
        finally:
            attempt.handlers.discard(handler)
        return _refusal(NOT_WORTH_A_RETRY, str(attempt.trouble))

    async def _serve(
        self, incoming: web.Request, variable: str, endpoint: GatewayEndpoint, attempt: Attempt
    ) -> web.StreamResponse:
        raw_path = "".join(f"/{part}" for part in incoming.rel_url.raw_path.split("/")[3:])
        data = await incoming.read()
        if service := self._services.get(variable):
            if is_listening(incoming):
                return web.Response(status=405)
            request = await service.request_of(incoming, raw_path, attempt.log)
            return response_of(await self._reply(request, attempt), data)
        route = route_of(incoming, variable, raw_path, self.models)
        if is_recorded(route, incoming.method, data):
            return await self._record(incoming, route, data, endpoint, attempt)
        request = request_of(incoming, route, None, endpoint.credentials, ())
        if refusal := self._note_unrecorded(incoming, request, attempt):
            return refusal
        try:
            reply = await self.models.sender.provider(route.provider).pass_on(request, incoming.method, data)
        except Unavailable as outage:
            if incoming.method == "HEAD":  # Clients open a connection early so, and do not mind its fate.
                return _refusal(502, str(outage))
            raise Skipped(outage.explanation) from None
        return web.Response(status=reply.status, headers=passed_on(reply.headers), body=reply.body)

    async def _record(
        self,
        incoming: web.BaseRequest,
        route: Route,
        data: bytes,
        endpoint: GatewayEndpoint,
        attempt: Attempt,
    ) -> web.Response:
        try:
            body = json.loads(data) if incoming.method == "POST" else None
        except (ValueError, RecursionError):
            body = data
        if not isinstance(body, dict | None) or too_deep(body):
            return _refusal(400, f"the request is not a JSON object of at most {limits.NESTING} levels")
        request = request_of(incoming, route, body, endpoint.credentials, self._settings.headers)
        if request.forwarded and request.root and request.region:  # Its signature covers these very bytes.
            request = replace(request, forwarded=replace(request.forwarded, data=data))
        reply = await self._reply(request, attempt)
        if is_in_background(request):
            attempt.in_background[str(first_of(parsed(reply.body), "id"))] = reply.body
        return reply_to(request, reply)

    def _note_unrecorded(
        self, incoming: web.BaseRequest, request: ModelRequest, attempt: Attempt
    ) -> web.Response | None:
        """Counts a call that is passed on, or answers it here. The price of a paid one is unknown."""
        if incoming.method == "GET" and (
            finished := attempt.in_background.get(request.path.rpartition("/")[2])
        ):
            return web.Response(text=finished, content_type="application/json")
        if not self.models.may_call:
            return _refusal(
                404, f"`record` does not pass {incoming.method} {request.path} on, with `cache: only`"
            )
        if request.forwarded and (names := request.forwarded.missing_key):
            return _refusal(401, f"{names} is not set")
        if incoming.method == "POST" and _PAID.search(request.path):
            priced = replace(request, body={"model": request.path.strip("/")})
            self.models.sender.spending.count(
                priced, Reply(""), attempt.caller.role, "live", attempt.log.usage
            )
        return None

    async def _reply(self, request: ModelRequest, attempt: Attempt) -> Reply:
        if attempt.reply:
            return await attempt.reply(request)
        if attempt.caller is not IMPORT:
            known = self._at_import.get(name_of(request)) if self._at_import else None
            caller = SERVICE if request.own_model else attempt.caller
            return known or await self.models.call(request, attempt.log, caller)
        async with self._import_locks[name := name_of(request)]:
            if name not in self._at_import:
                self._at_import[name] = await self.models.call(request, attempt.log, IMPORT)
        return self._at_import[name]
