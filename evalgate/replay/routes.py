"""Which provider a call at the gateway is meant for, and what it asks of it."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from aiohttp import web

from evalgate.providers import event_frames
from evalgate.providers.dialects.dialect import ModelApi
from evalgate.providers.dialects.kinds import APIS
from evalgate.providers.direct import passed_on
from evalgate.providers.providers import PLACEHOLDER_KEY
from evalgate.providers.replies import Reply
from evalgate.providers.request import Forwarded, ModelRequest, lacks_usage
from evalgate.replay.credentials import CREDENTIAL_HEADER, CREDENTIAL_PARAMETER, Credentials
from evalgate.replay.models import Models
from evalgate.util.errors import EvalgateError
from evalgate.util.files.server_events import EVENT_STREAM, event_text, parse_events
from evalgate.util.redaction import MASK, add_named_secrets, add_secret, redact
from evalgate.util.values import Json, digest, first_of, parsed

APIS_BY_VARIABLE = {variable: api for api in APIS.values() for variable in api.base_paths}
_SIGNED_REGION = re.compile(r"^AWS4-\S+ Credential=[^/]+/\d+/([a-z0-9-]+)/")
_OF_THE_LOGIN = re.compile(rf"{CREDENTIAL_HEADER.pattern}|x-amz-.*")
# These choose the model, or its prompt, and so are part of a recording's key.
_OF_A_ROUTER = re.compile(
    r"x-portkey-(config|provider|virtual-key|custom-host|azure-(resource|deployment|model).*|vertex-(project|region).*)"
    r"|helicone-(target-.*|openai-api-base|model-override|fallbacks)|x-litellm-(model|tags)|x-model(-.*)?"
    r"|azureml-model-deployment|x-ms-model-mesh-model-name"
)
_USUAL_HEADERS = re.compile(r"accept.*|content-type|user-agent|x-stainless-.*|authorization")
_OF_A_MODEL = re.compile(r"/(chat|completions|embed|rerank|feature-extraction)$")
_STREAMS = re.compile(rb'"stream":\s*true')


@dataclass(frozen=True)
class Route:
    api: ModelApi
    provider: str
    path: str
    root: str | None = None  # The address before that path, of a call through the proxy.


def route_of(incoming: web.BaseRequest, variable: str, raw_path: str, models: Models) -> Route:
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


def route_at(origin: str, raw_path: str, method: str, models: Models) -> Route:
    """That of a call through the proxy. Whatever stands before a known path is part of the address."""
    provider = models.sender.provider_at(urlsplit(origin).hostname or "")
    splits = [
        (raw_path[: each.start()], unquote(raw_path[each.start() :]))
        for each in re.finditer("/", raw_path[:500])
    ]
    for api in APIS.values():
        for start, path in splits:
            if api.records(method, path):
                return Route(api, provider, path, origin + start)
    return Route(APIS["openai"], provider, raw_path, origin)


def is_recorded(route: Route, method: str, data: bytes) -> bool:
    """The known calls, and unstreamed ones in another dialect that are plainly chats or embeddings."""
    is_like_one = route.root and method == "POST" and _OF_A_MODEL.search(route.path) and data.startswith(b"{")
    return route.api.records(method, route.path) or bool(is_like_one and not _STREAMS.search(data))


def request_of(
    incoming: web.BaseRequest,
    route: Route,
    body: dict[str, Json] | None,
    credentials: Credentials,
    routers: Collection[str],
) -> ModelRequest:
    """`routers` are the headers that eval.yml says choose the model."""
    headers = {name.lower(): value for name, value in passed_on(incoming.headers).items()}
    query = {
        name: value for name, value in incoming.query.items() if not CREDENTIAL_PARAMETER.fullmatch(name)
    }
    in_query = {name: value for name, value in incoming.query.items() if name not in query}
    variables = credentials.variables_behind(headers | in_query)
    authorization, key = headers.get("authorization", ""), headers.get(route.api.key_header or "", "")
    signed = _SIGNED_REGION.match(authorization)
    for value in (key, "" if signed else authorization.removeprefix("Bearer"), *in_query.values()):
        add_secret(value)
    add_named_secrets({name: value for name, value in headers.items() if not _USUAL_HEADERS.fullmatch(name)})
    own_key = None
    if not route.root:  # The provider's login puts its credentials back.
        key = in_query.pop("key", key) if route.api.key_header == "x-goog-api-key" else key
        given = key or ("" if signed else authorization.removeprefix("Bearer").strip())
        own_key = None if given in ("", PLACEHOLDER_KEY, os.environ.get("ANTHROPIC_AUTH_TOKEN")) else given
        headers = {name: value for name, value in headers.items() if not _OF_THE_LOGIN.fullmatch(name)}
    # A secret in such a header is left out, since a fork has only a placeholder for it.
    routing = {
        name: redact(value).replace(PLACEHOLDER_KEY, MASK)
        for name, value in headers.items()
        if name in routers or _OF_A_ROUTER.fullmatch(name)
    }
    headers |= {} if body is None else {"content-type": "application/json"}
    forwarded = Forwarded(
        route.api.default_headers | headers,
        in_query,
        digest(routing) if routing else "",
        variables,
        credentials.missing_for(headers | in_query, route.provider),
        route.root,
    )
    passed = {name: headers[name] for name in route.api.passed_headers if name in headers}
    region = signed[1] if signed else None
    return ModelRequest(
        route.provider,
        route.path,
        body,
        query,
        passed,
        own_key,
        is_bearer=not key,
        region=region,
        forwarded=forwarded,
    )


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
