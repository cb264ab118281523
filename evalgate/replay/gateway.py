"""A server on loopback between the user's code and its providers, to record, replay and pace its calls."""

import asyncio
import contextlib
import json
import os
import secrets
from collections.abc import AsyncIterator, Collection, Mapping
from dataclasses import dataclass, field

from aiohttp import web

from evalgate.dialects.dialect import ModelApi
from evalgate.dialects.kinds import APIS
from evalgate.files.json_reader import too_deep
from evalgate.llm.faults import Rejected
from evalgate.llm.providers import BUILT_IN, PLACEHOLDER_KEY, ModelRequest
from evalgate.llm.replies import Reply
from evalgate.replay.call_log import AGENT, IMPORT, SCORER, SERVICE, Caller, CallLog
from evalgate.replay.models import Models
from evalgate.replay.services import Service, response_of
from evalgate.support import limits
from evalgate.support.errors import CaseError, EvalgateError, MachineLimit, Skipped, StaleReplay
from evalgate.support.redaction import add_secret
from evalgate.support.values import digest
from evalgate.support.variables import expand

MOST_CALLS = 2000


@dataclass
class Attempt:
    """One attempt's calls."""

    log: CallLog
    caller: Caller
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
    attempt: Attempt | None = None

    @contextlib.asynccontextmanager
    async def serving(self, log: CallLog, caller: Caller = AGENT) -> AsyncIterator[None]:
        """Calls that arrive within the block are this attempt's."""
        attempt = self.attempt = Attempt(log, caller)
        try:
            try:
                yield
            finally:
                self.attempt = None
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


def _route(incoming: web.Request) -> tuple[ModelApi | None, str]:
    api, path = APIS.get(incoming.match_info.get("provider", "")), incoming.match_info["path"]
    return api, api.usual_path(path) if api else path


def _name_of(request: ModelRequest) -> str:
    own = request.own_model
    return digest(request.provider, request.path, request.query, own.identity if own else request.body)


class Gateway:
    def __init__(self, models: Models, services: Mapping[str, str]) -> None:
        self._models = models
        self._services = {
            name: Service(name, expand(url, f"target.record.services.{name}"))
            for name, url in services.items()
        }
        self._direct: dict[str, Service] = {}
        # Each process imports the code again, some of them within a case.
        self._at_import: dict[str, Reply] = {}
        self._endpoints: dict[str, GatewayEndpoint] = {}
        self._url = ""
        app = web.Application(client_max_size=limits.MODEL_BYTES)
        app.router.add_route("*", "/{token}/service/{service:\\w+}{path:(/.*)?}", self._handle)
        app.router.add_route("*", "/{token}/{provider}{path:/.*}", self._handle)
        self._runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=1)

    async def start(self) -> None:
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0).start()
        self._url = f"http://127.0.0.1:{self._runner.addresses[0][1]}"

    async def close(self) -> None:
        await self._runner.cleanup()
        for service in (*self._services.values(), *self._direct.values()):
            await service.close()

    def open_endpoint(self, environment: Mapping[str, str], own: Collection[str] = ()) -> GatewayEndpoint:
        """A vendor whose URL is among the target's `own` variables is reached directly."""
        token = secrets.token_hex(16)
        add_secret(token)
        direct = ",".join(
            filter(None, [os.environ.get("no_proxy") or os.environ.get("NO_PROXY"), "127.0.0.1"])
        )
        variables = {
            name: f"{self._url}/{token}/service/{name}{each.ending}" for name, each in self._services.items()
        }
        variables |= {"NO_PROXY": direct, "no_proxy": direct}
        for api in (api for api in APIS.values() if api.url_variable not in own):
            variables[api.url_variable] = f"{self._url}/{token}/{api.name}{api.base_path}"
            if not any(map(environment.get, api.key_variables)):
                variables[api.key_variables[0]] = PLACEHOLDER_KEY
        self._endpoints[token] = GatewayEndpoint(variables)
        return self._endpoints[token]

    def _direct_road(self, incoming: web.Request, attempt: Attempt) -> Service | None:
        """For what scorers and Gemini's SDK need beside the calls that can be recorded."""
        api, path = _route(incoming)
        if not (api and self._models.may_call) or ".." in path.split("/"):
            return None
        if (name := api.name) in BUILT_IN and attempt.caller is not SCORER:
            return None
        if name not in self._direct:
            provider = self._models.provider(self._models.provider_for(name))
            self._direct[name] = Service(name, provider.base_url)
        return self._direct[name]

    def _is_recorded(self, incoming: web.Request) -> bool:
        if name := incoming.match_info.get("service"):
            return name in self._services and ".." not in incoming.match_info["path"].split("/")
        api, path = _route(incoming)
        return bool(api and api.records(incoming.method, path))

    async def _handle(self, incoming: web.Request) -> web.Response:
        endpoint = self._endpoints.get(incoming.match_info["token"])
        if endpoint is None:
            return _refusal(403, "this address belongs to no worker of the run")
        if not self._is_recorded(incoming):
            if (attempt := endpoint.attempt) and (direct := self._direct_road(incoming, attempt)):
                try:
                    return await direct.pass_on(incoming, _route(incoming)[1])
                except (Skipped, CaseError) as error:
                    attempt.trouble = error
                    return _refusal(503, str(error))
            return _refusal(404, f"`record` does not pass {incoming.method} {_route(incoming)[1]} on")
        if (attempt := endpoint.attempt) is None:
            return _refusal(403, "a call after the import, and outside a case, cannot be recorded")
        handler = asyncio.current_task()
        assert handler
        attempt.handlers.add(handler)
        try:
            return await self._serve(incoming, attempt)
        finally:
            attempt.handlers.discard(handler)

    async def _model_request(self, incoming: web.Request) -> ModelRequest | None:
        try:
            body = json.loads(await incoming.read()) if incoming.method == "POST" else None
        except (ValueError, RecursionError):
            return None
        if not isinstance(body, dict | None) or too_deep(body):
            return None
        (api, path), headers, query = _route(incoming), incoming.headers, dict(incoming.query)
        assert api
        key = headers.get("x-api-key") or headers.get("authorization", "").removeprefix("Bearer").strip()
        if api.key_header:
            key = query.pop("key", headers.get(api.key_header, ""))
        own_key = None if key in ("", PLACEHOLDER_KEY, os.environ.get("ANTHROPIC_AUTH_TOKEN")) else key
        add_secret(own_key or "")
        passed = {name: headers[name] for name in api.passed_headers if name in headers}
        return ModelRequest(self._models.provider_for(api.name), path, body, query, passed, own_key)

    async def _reply(self, request: ModelRequest, attempt: Attempt) -> Reply:
        if attempt.caller is not IMPORT:
            known = self._at_import.get(_name_of(request)) if self._at_import else None
            return known or await self._models.call(
                request, attempt.log, SERVICE if request.own_model else attempt.caller
            )
        if (name := _name_of(request)) not in self._at_import:
            self._at_import[name] = await self._models.call(request, attempt.log, IMPORT)
        return self._at_import[name]

    async def _serve(self, incoming: web.Request, attempt: Attempt) -> web.Response:
        request: ModelRequest | None
        if service := self._services.get(incoming.match_info.get("service", "")):
            raw_path = "".join(f"/{part}" for part in incoming.rel_url.raw_path.split("/")[4:])
            request = await service.request_of(incoming, raw_path, attempt.log)
        elif not (request := await self._model_request(incoming)):
            return _refusal(400, f"the request is not a JSON object of at most {limits.NESTING} levels")
        attempt.log.through_gateway += 1
        if attempt.log.through_gateway > MOST_CALLS and attempt.caller is not IMPORT:
            attempt.trouble = CaseError(f"it made more than the limit of {MOST_CALLS:,} model calls")
        try:
            if attempt.trouble:
                return _refusal(503, str(attempt.trouble))
            reply = await self._reply(request, attempt)
        except Rejected as rejection:
            if rejection.names_a_forgotten_reply and attempt.log.has_replayed and attempt.caller is AGENT:
                attempt.trouble = StaleReplay(str(rejection))
            return web.Response(status=rejection.status, text=rejection.body, content_type="application/json")
        except (Skipped, EvalgateError, MachineLimit, CaseError) as error:
            attempt.trouble = error
            return _refusal(503, str(error))
        if service:
            return response_of(reply)
        return web.Response(
            text=reply.body, content_type="text/event-stream" if reply.streamed else "application/json"
        )
