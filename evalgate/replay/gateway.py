"""A server on loopback between the user's code and its providers, to record, replay and pace its calls."""

import asyncio
import contextlib
import json
import re
import secrets
import tempfile
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from aiohttp import web

from evalgate.providers.direct import passed_on
from evalgate.providers.faults import Rejected
from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest, is_in_background
from evalgate.replay.call_log import AGENT, IMPORT, SERVICE, Caller, CallLog
from evalgate.replay.client_variables import AWS_LOGIN, client_variables
from evalgate.replay.models import Models
from evalgate.replay.routes import APIS_BY_VARIABLE, headers_to_pass_on, reply_to, request_of, route_of
from evalgate.replay.services import Service, is_listening, response_of
from evalgate.replay.settings import ServiceSettings
from evalgate.replay.stand_in_logins import aws_credentials, google_login, google_token
from evalgate.replay.stand_ins import GATEWAY
from evalgate.util import limits
from evalgate.util.errors import CaseError, EvalgateError, MachineLimit, Skipped, StaleReplay, Unavailable
from evalgate.util.files.json_reader import too_deep
from evalgate.util.redaction import add_secret
from evalgate.util.values import digest, first_of, parsed

MAX_CALLS = 2000
NOT_WORTH_A_RETRY = 424
_PAID = re.compile(
    r"(?i)/(completions|images/|audio/|videos|realtime|batches|interactions|compact|async-invoke)"
    r"|:\w*(predict|generate)"
)


@dataclass
class Attempt:
    """One attempt's calls."""

    log: CallLog
    caller: Caller
    handlers: set["asyncio.Task[object]"] = field(default_factory=set)
    # What went wrong on the provider's side. It outranks whatever the agent makes of it.
    trouble: Exception | None = None
    in_background: dict[str, str] = field(default_factory=dict)  # Finished responses, by the path to poll.

    def raise_trouble(self) -> None:
        if self.trouble:
            raise self.trouble


@dataclass
class GatewayEndpoint:
    """The address of one worker. It runs one case at a time, which is how a call finds its case."""

    url: str
    variables: dict[str, str]
    attempt: Attempt | None = None

    @contextlib.asynccontextmanager
    async def serving(self, log: CallLog, caller: Caller = AGENT) -> AsyncIterator[None]:
        """Calls that arrive within the block are this attempt's."""
        interrupted, attempt = self.attempt, Attempt(log, caller)
        self.attempt = attempt
        log.made_up = {**log.made_up, self.url: GATEWAY} if caller is AGENT else log.made_up
        try:
            try:
                yield
            finally:
                self.attempt = interrupted
                for handler in attempt.handlers:
                    handler.cancel()
                if attempt.handlers:
                    await asyncio.wait(attempt.handlers)
        except Exception:
            attempt.raise_trouble()
            raise
        attempt.raise_trouble()


def _refusal(status: int, message: str) -> web.Response:
    error = {"type": "error", "error": {"type": "evalgate_error", "message": f"evalgate: {message}"}}
    return web.json_response(error, status=status, headers={"x-should-retry": "false"})


async def _google_token(_: web.Request) -> web.Response:
    return web.json_response(google_token())


def _name_of(request: ModelRequest) -> str:
    own = request.own_model
    return digest(request.provider, request.path, request.query, own.identity if own else request.body)


class Gateway:
    def __init__(self, models: Models, services: Mapping[str, ServiceSettings], root: Path) -> None:
        self._models, self._settings, self._root = models, services, root
        self._services: dict[str, Service] = {}
        # Each process imports the code again, some of them within a case.
        self._at_import: dict[str, Reply] = {}
        self._import_locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._endpoints: dict[str, GatewayEndpoint] = {}
        self._url = ""
        self._files = contextlib.ExitStack()
        app = web.Application(client_max_size=limits.MODEL_BYTES)
        app.router.add_post("/google-token", _google_token)
        app.router.add_route("*", "/{token}/{variable}{path:(/.*)?}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)

    async def start(self) -> None:
        await self._runner.setup()
        for name, settings in self._settings.items():
            self._services[name] = Service(name, settings, self._root)
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def close(self) -> None:
        self._files.close()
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
        variables = client_variables(url, environment, own, self._models, self._google_login)
        variables |= {name: f"{url}/{name}{each.ending}" for name, each in self._services.items()}
        self._endpoints[token] = GatewayEndpoint(url, variables)
        return self._endpoints[token]

    async def _handle(self, incoming: web.Request) -> web.Response:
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
        attempt.log.through_gateway += 1
        if attempt.log.through_gateway > MAX_CALLS and attempt.caller is not IMPORT:
            attempt.trouble = CaseError(f"it made more than the limit of {MAX_CALLS:,} model calls")
        handler = asyncio.current_task()
        assert handler
        attempt.handlers.add(handler)
        try:
            if not attempt.trouble:
                return await self._serve(incoming, variable, attempt)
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

    async def _serve(self, incoming: web.Request, variable: str, attempt: Attempt) -> web.Response:
        raw_path = "".join(f"/{part}" for part in incoming.rel_url.raw_path.split("/")[3:])
        data = await incoming.read()
        if service := self._services.get(variable):
            if is_listening(incoming):
                return web.Response(status=405)
            request = await service.request_of(incoming, raw_path, attempt.log)
            return response_of(await self._reply(request, attempt), data)
        route = route_of(incoming, variable, raw_path, self._models)
        if incoming.method == "GET" and (finished := attempt.in_background.get(route.path)):
            return web.Response(text=finished, content_type="application/json")
        if not route.api.records(incoming.method, route.path):
            return await self._pass_on(incoming, request_of(incoming, route, None), attempt)
        try:
            body = json.loads(data) if incoming.method == "POST" else None
        except (ValueError, RecursionError):
            body = data
        if not isinstance(body, dict | None) or too_deep(body):
            return _refusal(400, f"the request is not a JSON object of at most {limits.NESTING} levels")
        reply = await self._reply(request := request_of(incoming, route, body), attempt)
        if is_in_background(request):
            attempt.in_background[f"{route.path}/{first_of(parsed(reply.body), 'id')}"] = reply.body
        return reply_to(request, reply)

    async def _pass_on(self, incoming: web.Request, request: ModelRequest, attempt: Attempt) -> web.Response:
        """Passes a call on without recording it. If it is a paid one, its price is unknown."""
        if not self._models.may_call:
            why = f"`record` does not pass {incoming.method} {request.path} on, with `cache: only`"
            return _refusal(404, why)
        if incoming.method == "POST" and _PAID.search(request.path):
            priced = replace(request, body={"model": request.path.strip("/")})
            spending = self._models.sender.spending
            spending.count(priced, Reply(""), attempt.caller.role, "live", attempt.log.usage)
        provider = self._models.sender.provider(request.provider)
        try:
            headers, data = headers_to_pass_on(incoming), await incoming.read()
            reply = await provider.pass_on(request, incoming.method, headers, data)
        except Unavailable as outage:
            if incoming.method == "HEAD":  # Clients open a connection early so, and do not mind its fate.
                return _refusal(502, str(outage))
            raise Skipped(outage.explanation) from None
        return web.Response(status=reply.status, headers=passed_on(reply.headers), body=reply.body)

    async def _reply(self, request: ModelRequest, attempt: Attempt) -> Reply:
        if attempt.caller is not IMPORT:
            known = self._at_import.get(_name_of(request)) if self._at_import else None
            caller = SERVICE if request.own_model else attempt.caller
            return known or await self._models.call(request, attempt.log, caller)
        async with self._import_locks[name := _name_of(request)]:
            if name not in self._at_import:
                self._at_import[name] = await self._models.call(request, attempt.log, IMPORT)
        return self._at_import[name]
