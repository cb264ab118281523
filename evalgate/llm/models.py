"""Every model call passes here: replayed if it was recorded, else paced, sent, priced and recorded."""

import asyncio
import contextlib
import time
from collections.abc import Mapping
from dataclasses import dataclass, field

from evalgate.core.errors import EvalgateError, Skipped, Unavailable
from evalgate.core.redaction import holds_secret, redact
from evalgate.core.spool import park
from evalgate.core.stats import Call, Role, Usage
from evalgate.core.values import Json, digest, to_json
from evalgate.llm.pacing import OUTAGE_TRIES, Pacer
from evalgate.llm.prices import list_price
from evalgate.llm.providers import BUILT_IN, Provider, ProviderSettings, Request
from evalgate.llm.recordings import KEY_LENGTH, Recording, Recordings
from evalgate.llm.replies import PLAIN_TEXT, Reply, Tokens, read_reply
from evalgate.system.clock import Clock

BUDGET_SPENT = "The budget is spent."
NOT_RECORDED = "No recording of this model call, and only replay is allowed (cache: only)."
JUDGE_TIMEOUTS = 2


@dataclass(slots=True)
class Scope:
    """The trial that a call belongs to."""

    draw: str  # Keeps cases apart that send the same request. It survives a change of id.
    trial: int
    usage: Usage
    replay_only: bool = False
    attempt: int = 0
    clock: Clock | None = None
    replayed_seconds: float = 0.0
    last_reply_at: float = 0.0
    # By request: calls whose caller gave up while they were held back or retried.
    abandoned: set[str] = field(default_factory=set)
    transcript: list[dict[str, Json]] = field(default_factory=list)

    def key(self, *request: Json) -> str:
        return digest(self.draw, self.trial, *request, length=KEY_LENGTH)


class Models:
    def __init__(
        self,
        providers: Mapping[str, ProviderSettings],
        recordings: Recordings,
        *,
        timeout: float,
        budget: float | None = None,
        share: float = 1.0,
    ) -> None:
        """`share` is this process's part of each provider's limits."""
        self._settings = dict.fromkeys(BUILT_IN, ProviderSettings()) | dict(providers)
        self._recordings, self._timeout, self._budget, self._share = recordings, timeout, budget, share
        self._providers: dict[str, Provider] = {}
        self._pacers: dict[str, Pacer] = {}
        self._spend = 0.0
        self.without_structured_output: set[str] = set()

    def provider(self, name: str) -> Provider:
        if name not in self._providers:
            self._providers[name] = Provider(name, self._settings[name])
        return self._providers[name]

    def pacer(self, name: str) -> Pacer:
        if name not in self._pacers:
            settings = self._settings[name]
            rpm, tpm = (limit and limit * self._share for limit in (settings.rpm, settings.tpm))
            self._pacers[name] = Pacer(settings.max_wait, rpm=rpm, tpm=tpm)
        return self._pacers[name]

    def own_code_pacer(self, name: str, retries: int = 0) -> Pacer:
        """For a target or judge whose calls we do not see, and whose refusal may be its own fault."""
        key = f"own code/{name}"
        if key not in self._pacers:
            self._pacers[key] = Pacer(ProviderSettings().max_wait, tries=OUTAGE_TRIES + retries)
        return self._pacers[key]

    def identity(self, request: Request) -> Json:
        """All of a request that decides its reply."""
        headers = {name: value for name, value in request.headers.items() if name.endswith("-beta")}
        endpoint = self.provider(request.provider).endpoint
        return [endpoint, request.path, request.query, headers, request.body]

    def replay(self, key: str, request: Request, scope: Scope, role: Role) -> Reply | None:
        for recording, line, source in self._recordings.find(key):
            reply = read_reply(request.provider, request.path, recording.body)
            reply.seconds, reply.list_price = recording.seconds, recording.list_price
            scope.usage.calls.append(self._call(request, reply, role, source))
            scope.usage.recordings[key] = park(line)
            scope.replayed_seconds += reply.seconds if role == "target" else 0.0
            return reply
        if scope.replay_only or self._recordings.mode == "only":
            raise Skipped(NOT_RECORDED)
        return None

    def record(self, key: str, reply: Reply, scope: Scope) -> None:
        if self._recordings.mode == "off":
            return
        # A reply with a secret in it cannot be stored, and a masked one would score differently.
        said = f"{reply.body} {reply.text} {to_json(reply.tool_calls)}"  # A stream splits its words.
        if not holds_secret(said):
            line = Recording(key, reply.body, reply.seconds, reply.list_price).as_line()
            scope.usage.recordings[key] = park(line)
            if self._recordings.store:
                self._recordings.store.put(key, line)

    async def live(self, request: Request, scope: Scope, role: Role) -> Reply:
        provider, pacer = self.provider(request.provider), self.pacer(request.provider)
        clock = scope.clock if role == "target" else None
        self._check_budget(request)
        provider.client(request.api_key)  # Before the call's own timeout starts.
        timeouts = tries = 0
        is_sent = False

        async def send() -> Reply:
            nonlocal timeouts, tries, is_sent
            self._check_budget(request)
            started, tries, is_sent = time.monotonic(), tries + 1, True
            try:
                # A target's calls run on the clock of its attempt.
                async with asyncio.timeout(None if clock else self._timeout):
                    body = await provider.send(request)
                reply = read_reply(provider.name, request.path, body if role == "target" else redact(body))
            except Unavailable:
                is_sent = False
                raise
            except TimeoutError:
                timeouts += 1
                message = f"{provider.name} did not answer within {self._timeout:g} s"
                raise (
                    Unavailable(message) if timeouts < JUDGE_TIMEOUTS else Skipped(f"Unavailable: {message}")
                ) from None
            # Calls made side by side share their time, so that the sum is what the trial waited.
            since, scope.last_reply_at = max(started, scope.last_reply_at), time.monotonic()
            reply.seconds = round(scope.last_reply_at - since, 4)
            return reply

        estimate = len(to_json(request.body)) // 4 if provider.settings.tpm else 0
        try:
            reply = await pacer.run(send, clock, estimate)
        except asyncio.CancelledError:
            if tries > 1 or not is_sent:
                scope.abandoned.add(digest(request.body))
            raise
        if scope.abandoned:
            scope.abandoned.discard(digest(request.body))
        if reply.tokens:
            pacer.count_tokens(reply.tokens.input + reply.tokens.output - estimate)
            with clock.paused() if clock else contextlib.nullcontext():
                reply.list_price = self._list_price(provider, reply.tokens, request.model, reply.model)
        self.count_live(request, reply, scope, role)
        return reply

    def count_live(self, request: Request, reply: Reply, scope: Scope, role: Role) -> None:
        call = self._call(request, reply, role, "live")
        scope.usage.calls.append(call)
        self._spend += call.cost or 0.0
        if call.cost is None and self._budget is not None:
            raise EvalgateError(
                f"`budget` cannot be kept: {call.model} did not say how many tokens it used. "
                "For a streamed chat, ask for stream_options.include_usage."
            )

    def price(self, provider_name: str, model: str, tokens: Tokens) -> float | None:
        provider = self.provider(provider_name)
        if own := provider.settings.prices.get(model):
            return own.of(tokens)
        return self._list_price(provider, tokens, model)

    def price_anywhere(self, model: str, tokens: Tokens) -> float | None:
        """For usage that a target reports itself."""
        provider, _, name = model.partition("/")
        if provider in self._settings and name:
            return self.price(provider, name, tokens)
        own = (each.prices[model].of(tokens) for each in self._settings.values() if model in each.prices)
        return next(own, None) or list_price(model, tokens, None, None)

    def _list_price(self, provider: Provider, tokens: Tokens, *models: str) -> float | None:
        if tokens == Tokens() and not any(models):
            return 0.0
        vendor = provider.type if provider.is_vendor else None
        prices = (
            list_price(model, tokens, vendor, provider.base_url) for model in dict.fromkeys(models) if model
        )
        return next((price for price in prices if price is not None), None)

    def _call(self, request: Request, reply: Reply, role: Role, source: str) -> Call:
        tokens, cost, name = reply.tokens or Tokens(), reply.list_price, request.provider
        if request.path != PLAIN_TEXT:
            name = f"{request.provider}/{request.model}"
            if reply.tokens and (own := self._settings[request.provider].prices.get(request.model)):
                cost = own.of(tokens)
        return Call(role, name, source, tokens.input, tokens.output, cost)  # type: ignore[arg-type]

    def _check_budget(self, request: Request) -> None:
        if self._budget is None:
            return
        if self._spend >= self._budget:
            raise Skipped(BUDGET_SPENT)
        if self.price(request.provider, request.model, Tokens()) is None:
            raise EvalgateError(
                f"`budget` cannot be kept: the price of {request.model} is unknown. "
                "Give it in dollars per million "
                "tokens: providers: "
                f"{{{request.provider}: {{prices: {{{request.model}: {{input: 3, output: 15}}}}}}}}"
            )

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.close()
        if self._recordings.store:
            self._recordings.store.trim()
