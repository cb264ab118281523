"""Which provider a call at the gateway is meant for, and what it asks of it."""

import os
import re
from dataclasses import dataclass

from aiohttp import web

from evalgate.providers import event_frames
from evalgate.providers.dialects.dialect import ModelApi
from evalgate.providers.dialects.kinds import APIS
from evalgate.providers.direct import passed_on
from evalgate.providers.providers import PLACEHOLDER_KEY
from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest, lacks_usage
from evalgate.replay.models import Models
from evalgate.util.errors import EvalgateError
from evalgate.util.files.server_events import EVENT_STREAM, event_text, parse_events
from evalgate.util.redaction import add_secret
from evalgate.util.values import Json, first_of, parsed

APIS_BY_VARIABLE = {variable: api for api in APIS.values() for variable in api.base_paths}
_SIGNED_REGION = re.compile(r"^AWS4-\S+ Credential=[^/]+/\d+/([a-z0-9-]+)/")
_CREDENTIAL_HEADER = re.compile(r"(?i)authorization|(x-(goog-)?)?api-key|x-amz-.*")


@dataclass(frozen=True)
class Route:
    api: ModelApi
    provider: str
    path: str


def route_of(incoming: web.Request, variable: str, raw_path: str, models: Models) -> Route:
    api = APIS_BY_VARIABLE[variable]
    route = Route(api, models.sender.provider_for(api.name, variable), api.usual_path(raw_path))
    # JavaScript's AzureOpenAI reads OpenAI's variable too.
    has_azure_query = api.name == "openai" and "api-version" in incoming.query
    if has_azure_query and "/openai" not in models.sender.provider(route.provider).base_url:
        route = Route(APIS["azure"], models.sender.provider_for("azure"), f"/openai{route.path}")
    if route.api.name == "azure" and not models.sender.provider(route.provider).base_url:
        raise EvalgateError(
            "A call is meant for Azure, whose address is unknown. Set AZURE_OPENAI_ENDPOINT, "
            "or providers.azure.base_url."
        )
    if route.api.name == "vertex" and not route.path.strip("/"):
        raise EvalgateError("A call to Vertex names no project. Set GOOGLE_CLOUD_PROJECT.")
    return route


def request_of(incoming: web.Request, route: Route, body: dict[str, Json] | None) -> ModelRequest:
    headers, query = incoming.headers, dict(incoming.query)
    key = headers.get(route.api.key_header or "", "")
    key = query.pop("key", key) if route.api.key_header == "x-goog-api-key" else key
    authorization = headers.get("authorization", "")
    signed = _SIGNED_REGION.match(authorization)
    given = key or ("" if signed else authorization.removeprefix("Bearer").strip())
    own_key = None if given in ("", PLACEHOLDER_KEY, os.environ.get("ANTHROPIC_AUTH_TOKEN")) else given
    add_secret(own_key or "")
    passed = {name: headers[name] for name in route.api.passed_headers if name in headers}
    region = signed[1] if signed else None
    return ModelRequest(
        route.provider, route.path, body, query, passed, own_key, is_bearer=not key, region=region
    )


def headers_to_pass_on(incoming: web.Request) -> dict[str, str]:
    """The client's headers without its credentials, which the provider's login adds."""
    headers = passed_on(incoming.headers)
    return {name.lower(): value for name, value in headers.items() if not _CREDENTIAL_HEADER.fullmatch(name)}


def reply_to(request: ModelRequest, reply: Reply) -> web.Response:
    if not reply.streamed:
        return web.Response(text=reply.body, content_type="application/json")
    if request.path.startswith("/model/"):
        return web.Response(body=event_frames.as_frames(reply.body), content_type=event_frames.CONTENT_TYPE)
    if not lacks_usage(request):
        return web.Response(text=reply.body, content_type=EVENT_STREAM)
    # A client that has not asked for the usage may expect a choice in every event.
    events = ((name, data) for name, data in parse_events(reply.body) if not _is_only_usage(parsed(data)))
    return web.Response(text="".join(event_text(*each) for each in events), content_type=EVENT_STREAM)


def _is_only_usage(event: Json) -> bool:
    return bool(first_of(event, "usage") and not event.get("choices"))
