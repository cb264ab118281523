"""A service that answers over HTTP."""

import asyncio
import contextlib
import json
import re
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.core.trace import Trace
from evalgate.process.context import Resources, TrialContext
from evalgate.process.failures import Failure, classify
from evalgate.process.fields import Fields, returned_answer
from evalgate.process.launcher import Start
from evalgate.providers.faults import retry_after
from evalgate.replay.stand_ins import names_for_port
from evalgate.storage.migrations.reports import output_and_trace
from evalgate.targets.base import Target, TargetSettings
from evalgate.targets.server import Serve, Server
from evalgate.targets.streams import Stream, is_stream, read_events
from evalgate.targets.templates import columns_in, fill
from evalgate.util import limits
from evalgate.util.errors import CaseError, EvalgateError, Unavailable, is_machine_limit
from evalgate.util.files.json_path import JsonPath
from evalgate.util.files.server_events import EVENT_STREAM
from evalgate.util.phrases import clip
from evalgate.util.redaction import public_url
from evalgate.util.sections import Strict, Text, key_error
from evalgate.util.values import Json, as_text
from evalgate.util.variables import expand

if TYPE_CHECKING:
    import aiohttp

EXIT_SECONDS = 0.2  # A server's sockets close a moment before its end is known.
_STREAM_END = re.compile(rb"[\r\n]data: ?\[DONE\][\r\n]+\Z")


def _json_text_as_value(body: Any) -> Any:
    """Parses a body written as JSON text, so that it is filled value by value and stays valid."""
    if not isinstance(body, str) or not body.lstrip().startswith(('{"', "{ ", "{\n", "[")):
        return body
    try:
        return json.loads(body)
    except ValueError:
        raise ValueError('is not valid JSON. Write it as a mapping: {question: "{{ input }}"}') from None


class Endpoint(Strict):
    url: Text
    method: Annotated[str, AfterValidator(str.upper), Field(pattern="^[A-Za-z]+$")] = "POST"
    headers: dict[str, Text] = {}
    body: Annotated[Any, BeforeValidator(_json_text_as_value)] = Field(
        {"input": "{{ input }}"}, description="A template, filled value by value. For GET, the query."
    )
    output: JsonPath | None = Field(None, description="Short for `fields.output`.")
    stream: Stream = Field(default_factory=Stream, description="How the events of a streamed reply are read.")


async def _body_of(response: "aiohttp.ClientResponse") -> str:
    # An event may hold all the text so far.
    data, limit = bytearray(), limits.MODEL_BYTES if is_stream(response.content_type) else limits.OUTPUT_BYTES
    async for chunk in response.content.iter_any():
        data += chunk
        if len(data) > limit:
            raise CaseError(f"the reply is over the limit of {limits.megabytes(limit)}")
        if response.content_type == EVENT_STREAM and _STREAM_END.search(data[-32:]):
            break  # Some servers keep the connection open.
    return data.decode(response.charset or "utf-8", errors="replace")


class _Service(Target):
    def __init__(self, settings: "HttpTarget", resources: Resources) -> None:
        import aiohttp

        self._settings, self._resources, self._endpoint = settings, resources, settings.http
        self._fields = settings.fields
        if self._endpoint.output:
            self._fields = (self._fields or Fields()).model_copy(update={"output": self._endpoint.output})
        url = self._endpoint.url.replace("${PORT}", "0") if settings.serve else self._endpoint.url
        self._url = expand(url, "target.http.url")
        if not self._url.startswith(("http://", "https://")):
            raise EvalgateError(f"target.http.url should begin with http:// or https://, not {self._url!r}.")
        self._headers = {
            name: expand(value, f"target.http.headers.{name}", secret=True).strip()
            for name, value in self._endpoint.headers.items()
        }
        self._servers: dict[Start, Server] = {}
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),  # One case must not see another's session.
            timeout=aiohttp.ClientTimeout(),
            trust_env=not settings.serve,  # No proxy reaches this machine's loopback.
        )

    async def prepare(self, start: Start) -> None:
        if serve := self._settings.serve:
            if start not in self._servers:
                variables = self._resources.code.launcher.environment | start.variables
                folder = self._settings.folder(self._resources.root)
                self._servers[start] = Server(serve, self._endpoint.url, folder, variables)
            await self._servers[start].start(self._session, self._resources.timeout)

    def _request(self, context: TrialContext) -> dict[str, Any]:
        body = fill(self._endpoint.body, context.case, "http.body", context, keep_types=True)
        if self._endpoint.method == "GET" and isinstance(body, dict):
            return {"params": {key: as_text(value) for key, value in body.items()}}
        return {"data": body.encode(errors="replace")} if isinstance(body, str) else {"json": body}

    async def answer(self, context: TrialContext) -> Answer:
        if not (server := self._servers.get(context.start)):
            return await self._ask(self._url, context)
        assert context.calls.clock
        with context.calls.clock.paused():
            await self.prepare(context.start)
        try:
            context.calls.made_up = {**context.calls.made_up, **names_for_port(server.port)}
            return await self._ask(server.url, context)
        except Unavailable:
            await server.check_is_running(EXIT_SECONDS)
            raise
        except asyncio.CancelledError:
            # It would go on with this case, and its model calls would pass for those of the next.
            if self._settings.record:
                await server.stop()
            raise

    async def _ask(self, url: str, context: TrialContext) -> Answer:
        import aiohttp

        try:
            async with self._session.request(
                self._endpoint.method, url, headers=self._headers, **self._request(context)
            ) as response:
                text = await _body_of(response)
        except (aiohttp.ClientError, OSError, LookupError, ValueError) as error:
            if is_machine_limit(error):
                raise
            text = f"the request to {public_url(url)} failed: {type(error).__name__}: {error}"
            broke = isinstance(error, aiohttp.ClientConnectionError | aiohttp.ClientPayloadError | OSError)
            raise classify(Failure(text, unreachable=broke)) from None
        if response.status < 300:
            return self._answer_in(text, response)
        message = f"HTTP {response.status}: {clip(text.strip(), 500)}"
        searched = "" if "html" in response.content_type else message
        wait = retry_after(response.headers)
        raise classify(Failure(message, searched, status=response.status, retry_after=wait))

    def _answer_in(self, text: str, response: "aiohttp.ClientResponse") -> Answer:
        if is_stream(response.content_type):
            is_complete = response.content_length is not None or "Transfer-Encoding" in response.headers
            events = read_events(text, response.content_type, is_complete=is_complete)
            return self._endpoint.stream.answer(events, self._fields or Fields())
        reply = text
        if "json" in response.content_type:
            with contextlib.suppress(ValueError, RecursionError):
                reply = json.loads(text)
        return returned_answer(reply, self._fields)

    async def close(self) -> None:
        await asyncio.gather(self._session.close(), *(server.stop() for server in self._servers.values()))


class HttpTarget(TargetSettings):
    http: Endpoint
    serve: Serve | None = Field(None, description="Start the service for the run.")

    @model_validator(mode="after")
    def _has_one_output_path(self) -> Self:
        if self.http.output and self.fields and self.fields.output:
            raise key_error("fields", "`http.output` is short for `fields.output`. Keep one of them.")
        return self

    def open(self, resources: Resources) -> Target:
        return _Service(self, resources)

    def reread(self, output: Json, trace: Trace) -> tuple[Json, Trace]:
        is_picked = self.fields or self.http.output
        return super().reread(*((output, trace) if is_picked else output_and_trace(output, trace)))

    def check_case(self, case: Case) -> None:
        fill(self.http.body, case, "http.body")

    def columns_seen(self, case: Case) -> Collection[str]:
        return columns_in(self.http.body, case)

    def why_no_base(self, root: Path) -> str | None:
        if self.serve:
            return None
        return (
            "A base commit would be answered by the same service. Have evalgate start it with `target.serve`."
        )

    @property
    def runs_code(self) -> bool:
        return bool(self.serve)
