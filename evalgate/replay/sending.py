"""The last stage of a model call: a live request, paced, timed and priced."""

import asyncio
import contextlib
import functools
import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from evalgate.core.usage import Role
from evalgate.providers.dialects.kinds import APIS
from evalgate.providers.faults import Rejected
from evalgate.providers.hosts import short_name
from evalgate.providers.network import Network
from evalgate.providers.pacing import Pacer
from evalgate.providers.providers import BUILT_IN, Provider
from evalgate.providers.replies import Reply, read_reply
from evalgate.providers.request import ModelRequest
from evalgate.providers.settings import ProviderSettings
from evalgate.providers.spending import Spending
from evalgate.replay.call_log import SHORTEST_STALL, CallLog
from evalgate.util.clock import Clock, Clocks
from evalgate.util.errors import EvalgateError, Unavailable
from evalgate.util.redaction import whole_unicode
from evalgate.util.values import Json, digest, to_json
from evalgate.util.variables import from_env_files

_TELLING_HEADER = re.compile(r"-beta$|^x-amzn-bedrock-")


async def _from_flex(provider: Provider, request: ModelRequest, clock: Clock | None) -> Reply | None:
    """The flex tier's reply, if it gives one. It is off the clock, and has the ordinary tier's tokens."""
    with clock.paused() if clock else contextlib.nullcontext():
        if not (body := await provider.send_to_flex(request)):
            return None
    reply = read_reply(provider.name, request.path, body)
    # OpenAI says which tier has served it, and Gemini does not.
    reply.is_flex = provider.type == "gemini" or bool(reply.tokens and reply.tokens.tier == "flex")
    reply.tokens = reply.tokens and replace(reply.tokens, tier=None)
    return reply


class Sender:
    """The providers of a run."""

    def __init__(
        self,
        providers: Mapping[str, ProviderSettings],
        clocks: Clocks,
        budget: float | None = None,
        share: float = 1.0,
        pacers: dict[str, Pacer] | None = None,
        *,
        folders: Sequence[Path] = (),
        own_variables: Mapping[str, str] | None = None,
    ) -> None:
        """`share` is this process's part of each provider's limits. Runs that share them share `pacers`.

        `folders` are where .env files are looked for, and `own_variables` are the target's.
        """
        self.network = Network({**os.environ, **(own_variables or {})})
        self._folders, self._configured = folders, providers
        self._settings = dict.fromkeys(BUILT_IN, ProviderSettings()) | dict(providers)
        self._clocks, self._share = clocks, share
        self._named = {settings.type_for(name) for name, settings in providers.items()}
        self._providers: dict[str, Provider] = {}
        self._pacers = {} if pacers is None else pacers
        for pacer in self._pacers.values():
            pacer.begin_run()
        self.spending = Spending(self._settings, self.provider, budget)
        self.without_structured_output: set[str] = set()

    def provider(self, name: str) -> Provider:
        if name not in self._providers:
            self._providers[name] = Provider(
                name, self._settings[name], self._clocks, self.network, self.env_files
            )
        return self._providers[name]

    @functools.cached_property
    def env_files(self) -> dict[str, str]:
        return from_env_files(*self._folders) if self._folders else {}

    @functools.cached_property
    def own_hosts(self) -> dict[str, str]:
        """By host, the providers that eval.yml or a variable gives an address."""
        urls = {}
        for name in (
            *BUILT_IN,
            *(name for name, each in self._configured.items() if each.base_url or name in APIS),
        ):
            with contextlib.suppress(EvalgateError, ValueError):  # It is reported if that provider is called.
                urls[name] = urlsplit(self.provider(name).base_url)
        return {url.hostname: name for name, url in urls.items() if url.scheme == "https" and url.hostname}

    def provider_at(self, host: str) -> str:
        """The name under which the calls to a host are paced and priced."""
        if host not in self.own_hosts:
            api = next((each.name for each in APIS.values() if urlsplit(each.url).hostname == host), "openai")
            name = short_name(host)
            # An entry without an address gives that vendor its prices and limits.
            given = self._settings.get(name, ProviderSettings())
            name = host if given.base_url or name in APIS or name in self._providers else name
            given = self._settings.get(name, ProviderSettings())
            self._settings[name] = given.model_copy(update={"type": api, "base_url": f"https://{host}"})
            self.own_hosts[host] = name
        return self.own_hosts[host]

    def _pacer(self, name: str) -> Pacer:
        settings = self._settings[name]
        # Another suite may mean another provider by that name, or give it other limits.
        name = to_json([name, self.provider(name).endpoint, settings.rpm, settings.tpm, settings.max_wait])
        if name not in self._pacers:
            rpm, tpm = (limit and limit * self._share for limit in (settings.rpm, settings.tpm))
            self._pacers[name] = Pacer(settings.max_wait, rpm=rpm, tpm=tpm)
        return self._pacers[name]

    def provider_for(self, api: str, variable: str = "") -> str:
        """The name of the provider that gets the calls of the clients that read this variable."""
        own = (name for name, settings in self._settings.items() if settings.type_for(name) == api)
        name = api if api in BUILT_IN else next(own, f"{api}-api" if api in self._settings else api)
        settings = self._settings.setdefault(name, ProviderSettings(type=api))
        own_url = os.environ.get(variable, "").strip().rstrip("/")
        is_other = variable in APIS[api].other_url_variables
        if not is_other or own_url in ("", self.provider(name).base_url.rstrip("/")):
            return name
        self._settings.setdefault(variable, settings.model_copy(update={"type": api, "base_url": None}))
        return variable

    def names(self, api: str) -> bool:
        """Whether eval.yml has a provider of that type."""
        return api in self._named

    def address_of(self, request: ModelRequest) -> list[Json]:
        """All that decides a provider's reply, besides the body."""
        if request.own_model:
            return []
        sent = {name.lower(): value for name, value in self._settings[request.provider].headers.items()}
        every = ({} if request.root else sent) | dict(request.headers)
        headers = {name: value for name, value in every.items() if _TELLING_HEADER.search(name)}
        provider, routing = self.provider(request.provider), request.forwarded and request.forwarded.routing
        endpoint = f"{provider.type} {request.root}" if request.root else provider.endpoint
        return [endpoint, request.path, request.query, headers, *filter(None, [routing])]

    async def send(self, request: ModelRequest, log: CallLog, role: Role) -> Reply:
        if request.own_model:
            reply = read_reply(request.provider, request.path, whole_unicode(await request.own_model.reply()))
            reply.seconds = request.own_model.seconds()
        else:
            reply = await self._send_to_provider(request, log, role)
        self.spending.count(request, reply, role, "live", log.usage)
        return reply

    async def _send_to_provider(self, request: ModelRequest, log: CallLog, role: Role) -> Reply:
        provider, pacer = self.provider(request.provider), self._pacer(request.provider)
        clock, timeout = log.clock if role == "target" else None, self._clocks.seconds
        self.spending.check_budget(request, log.usage)
        arrived = time.monotonic()  # The caller also waits while the SDK loads.
        provider.prepare(request)  # Before the call's own timeout starts.
        tries, is_sent = 0, False

        async def send() -> Reply:
            nonlocal tries, is_sent
            self.spending.check_budget(request, log.usage)
            if provider.offers_flex(request) and (cheap := await _from_flex(provider, request, clock)):
                return cheap
            started, tries, is_sent = time.monotonic(), tries + 1, True
            try:
                # A target's calls run on the clock of its attempt.
                with clock.awaiting_provider() if clock else contextlib.nullcontext():
                    async with asyncio.timeout(None if clock else timeout):
                        body = await provider.send(request)
                reply = read_reply(provider.name, request.path, body)
            except Unavailable:
                is_sent = False
                raise
            except TimeoutError:
                why = f"{provider.name} did not answer within {timeout:g} s"
                raise Unavailable(why, stalled=True) from None
            except asyncio.CancelledError:
                waited = time.monotonic() - max(arrived, log.waits.last_reply_at)
                if waited > min(SHORTEST_STALL, timeout / 4):
                    log.waits.unanswered = provider.name
                raise
            log.waits.unanswered = None
            # Calls made side by side share their time, so that the sum is what the trial waited.
            since, log.waits.last_reply_at = max(started, log.waits.last_reply_at), time.monotonic()
            reply.seconds = round(log.waits.last_reply_at - since, 4)
            return reply

        estimate = len(to_json(request.body)) // 4 if provider.settings.tpm else 0
        try:
            reply = await pacer.run(send, log.usage, clock, estimate)
        except asyncio.CancelledError:
            if tries > 1 or not is_sent:
                log.waits.abandoned.add(digest(request.body))
            raise
        except Rejected as rejection:
            log.usage.rejections[f"{request.provider}/{request.model}"] = str(rejection)
            raise
        if log.waits.abandoned:
            log.waits.abandoned.discard(digest(request.body))
        if reply.tokens:
            pacer.count_tokens(reply.tokens.input + reply.tokens.output - estimate)
            reply.list_price = self.spending.list_price(
                provider, reply.tokens, request.model, reply.model, url=request.root
            )
        return reply

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.close()
