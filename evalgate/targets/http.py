"""A service that answers over HTTP."""

import contextlib
import json
from collections.abc import Collection
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from evalgate.core import limits
from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.core.errors import CaseError, EvalgateError, is_machine_limit
from evalgate.core.field_types import Text
from evalgate.core.json_search import compile_path, value_at
from evalgate.core.redaction import public_url, redact
from evalgate.core.strict import Strict
from evalgate.core.values import Json, as_text, clip
from evalgate.core.variables import expand
from evalgate.llm.faults import retry_after
from evalgate.targets.base import Target, TargetSettings
from evalgate.targets.templates import columns_in, fill
from evalgate.usercode.context import Services, TrialContext
from evalgate.usercode.failures import Failure, classify


def _json_text_as_value(body: Any) -> Any:
    """A body written as JSON text is filled value by value too, so that it stays valid."""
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
    output: Annotated[Text, AfterValidator(lambda path: compile_path(path) and path)] | None = Field(
        None, description="A path into the JSON reply. Default: the whole reply."
    )


class _Service(Target):
    def __init__(self, endpoint: Endpoint) -> None:
        import aiohttp

        self._endpoint = endpoint
        self._url = expand(endpoint.url, "target.http.url")
        self._headers = {
            name: expand(value, f"target.http.headers.{name}", secret=True).strip()
            for name, value in endpoint.headers.items()
        }
        if not self._url.startswith(("http://", "https://")):
            raise EvalgateError(f"target.http.url should begin with http:// or https://, not {self._url!r}.")
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0),
            cookie_jar=aiohttp.DummyCookieJar(),  # One case must not see another's session.
            timeout=aiohttp.ClientTimeout(),
            trust_env=True,
        )

    def _payload(self, case: Case) -> dict[str, Any]:
        body = fill(self._endpoint.body, case, "http.body", keep_types=True)
        if self._endpoint.method == "GET" and isinstance(body, dict):
            return {"params": {key: as_text(value) for key, value in body.items()}}
        return {"data": body.encode(errors="replace")} if isinstance(body, str) else {"json": body}

    async def answer(self, context: TrialContext) -> Answer:
        import aiohttp

        data = bytearray()
        try:
            async with self._session.request(
                self._endpoint.method, self._url, headers=self._headers, **self._payload(context.case)
            ) as response:
                async for chunk in response.content.iter_any():
                    data += chunk
                    if len(data) > limits.OUTPUT_BYTES:
                        raise CaseError(
                            f"the reply is over the limit of {limits.megabytes(limits.OUTPUT_BYTES)}"
                        )
                text = data.decode(response.charset or "utf-8", errors="replace")
        except (aiohttp.ClientError, OSError, LookupError, ValueError) as error:
            if is_machine_limit(error):
                raise
            text = f"the request to {public_url(self._url)} failed: {type(error).__name__}: {error}"
            broke = isinstance(error, aiohttp.ClientConnectionError | aiohttp.ClientPayloadError | OSError)
            raise classify(Failure(text, unreachable=broke)) from None
        if response.status < 300:
            return Answer(self._output_in(text, is_json="json" in response.content_type))
        message = f"HTTP {response.status}: {clip(redact(text).strip(), 500)}"
        searched = "" if "html" in response.content_type else message
        raise classify(
            Failure(message, searched, status=response.status, retry_after=retry_after(response.headers))
        )

    def _output_in(self, text: str, *, is_json: bool) -> Json:
        path, reply = self._endpoint.output, text
        if path or is_json:
            with contextlib.suppress(ValueError, RecursionError):
                reply = json.loads(text)
        output = value_at(reply, path) if path else reply
        if path and output is None:
            raise CaseError(f"the reply has nothing at '{path}': {clip(redact(text), 300)}")
        return output

    async def close(self) -> None:
        await self._session.close()


class HttpTarget(TargetSettings):
    http: Endpoint

    def open(self, services: Services) -> Target:
        return _Service(self.http)

    def check_case(self, case: Case) -> None:
        fill(self.http.body, case, "http.body")

    def columns_seen(self, case: Case) -> Collection[str]:
        return columns_in(self.http.body, case)
