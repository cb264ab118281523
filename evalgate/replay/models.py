"""Every model call passes here: replayed if it was recorded, else paced, sent, priced and recorded."""

import asyncio
import contextlib
import functools
import json
import os
import re
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import replace

from evalgate.core.usage import Role
from evalgate.providers.dialects.kinds import APIS
from evalgate.providers.faults import Rejected
from evalgate.providers.pacing import Pacer
from evalgate.providers.providers import BUILT_IN, Provider
from evalgate.providers.replies import Reply, read_reply
from evalgate.providers.request import ModelRequest
from evalgate.providers.settings import ProviderSettings
from evalgate.providers.spending import Spending
from evalgate.replay.call_log import AGENT, IMPORT, SERVICE, SHORTEST_STALL, Caller, CallLog
from evalgate.replay.misses import explain_miss
from evalgate.replay.recordings import Found, Recordings
from evalgate.replay.rewriting import rewritten, whole_texts
from evalgate.replay.sent_requests import as_the_model_sees, schemas_in_order
from evalgate.replay.stand_ins import MARK, IgnoredValues, StandIns
from evalgate.replay.transcript import Exchange
from evalgate.storage.migrations.recordings import former_identities
from evalgate.storage.recordings import KEY_LENGTH, Recording
from evalgate.util.clock import Clock, Clocks
from evalgate.util.errors import EvalgateError, Skipped, Unavailable
from evalgate.util.redaction import holds_secret, whole_unicode
from evalgate.util.spool import Spool
from evalgate.util.values import Json, digest, to_json

NOT_RECORDED = "No recording of this model call, and only replay is allowed (cache: only)."

_TELLING_HEADER = re.compile(r"-beta$|^x-amzn-bedrock-")

Send = Callable[[ModelRequest], Awaitable[Reply]]


def _changed(request: ModelRequest, change: Callable[[Json], Json]) -> ModelRequest:
    if own := request.own_model:
        identity = change(own.identity)
        return replace(
            request, own_model=replace(own, identity=identity, whole=own.whole and change(own.whole))
        )
    return replace(request, body=change(request.body))


def _translated(request: ModelRequest, stand_ins: StandIns, translate: Callable[[str], str]) -> ModelRequest:
    def changed(value: Json) -> Json:
        text = to_json(value)
        return value if (translated := translate(text)) == text else json.loads(translated)

    return _changed(request, changed) if stand_ins else request


def _hidden(reply: Reply, request: ModelRequest, names: StandIns | IgnoredValues | None) -> Reply:
    return rewritten(reply, request, names.hide, [*names]) if names and any(names) else reply


def _restored(reply: Reply, request: ModelRequest, names: StandIns | IgnoredValues | None) -> Reply:
    return rewritten(reply, request, names.restore) if names and MARK in reply.body else reply


async def _from_flex(provider: Provider, request: ModelRequest, clock: Clock | None) -> Reply | None:
    """Off the clock, and with the ordinary tier's tokens."""
    with clock.paused() if clock else contextlib.nullcontext():
        if not (body := await provider.send_to_flex(request)):
            return None
    reply = read_reply(provider.name, request.path, body)
    # OpenAI says which tier has served it, and Gemini does not.
    reply.is_flex = provider.type == "gemini" or bool(reply.tokens and reply.tokens.tier == "flex")
    reply.tokens = reply.tokens and replace(reply.tokens, tier=None)
    return reply


class Models:
    def __init__(
        self,
        providers: Mapping[str, ProviderSettings],
        recordings: Recordings,
        clocks: Clocks,
        spool: Spool,
        *,
        budget: float | None = None,
        share: float = 1.0,
        pacers: dict[str, Pacer] | None = None,
    ) -> None:
        """`share` is this process's part of each provider's limits. Runs that share them share `pacers`."""
        self._settings = dict.fromkeys(BUILT_IN, ProviderSettings()) | dict(providers)
        self._recordings, self._clocks, self._spool, self._share = recordings, clocks, spool, share
        self._named = {settings.type_for(name) for name, settings in providers.items()}
        self._providers: dict[str, Provider] = {}
        self._pacers = {} if pacers is None else pacers
        for pacer in self._pacers.values():
            pacer.begin_run()
        self.spending = Spending(self._settings, self.provider, budget)
        self.without_structured_output: set[str] = set()

    def provider(self, name: str) -> Provider:
        if name not in self._providers:
            self._providers[name] = Provider(name, self._settings[name], self._clocks)
        return self._providers[name]

    def _pacer(self, name: str) -> Pacer:
        settings = self._settings[name]
        # Another suite may mean another provider by that name, or give it other limits.
        name = to_json([name, self.provider(name).endpoint, settings.rpm, settings.tpm, settings.max_wait])
        if name not in self._pacers:
            rpm, tpm = (limit and limit * self._share for limit in (settings.rpm, settings.tpm))
            self._pacers[name] = Pacer(settings.max_wait, rpm=rpm, tpm=tpm)
        return self._pacers[name]

    async def call(
        self,
        request: ModelRequest,
        log: CallLog,
        caller: Caller,
        ask: Callable[[Send], Awaitable[Reply]] | None = None,
    ) -> Reply:
        """With `ask`, the caller gets the live reply itself, and what it settles on is recorded."""
        # A scorer's verdict is about the very output, whatever values it holds.
        stand_ins = log.stand_ins(caller)
        ignored = log.ignored if caller in (AGENT, SERVICE, IMPORT) else None
        portable = _translated(request, stand_ins, stand_ins.hide)
        if log.experiment and caller.role == "target" and request.body:
            portable = log.experiment.applied_to(
                portable, len(log.transcript), log.ignore_rules, log.case_text
            )
            request = _translated(portable, stand_ins, stand_ins.restore)
        keyed = _changed(portable, ignored.in_key) if ignored else portable
        # A judge's schema follows from its prompt.
        identity, whole = self._identities(keyed)
        order = schemas_in_order(keyed.body) if caller.seat is None else []
        claimed = log.claim_key(identity + order, caller)
        formers = [log.claim_key(former, caller) for former in former_identities(identity, whole, order)]
        exchange = log.transcript.begin(portable) if caller.role == "target" else None
        try:
            key, found = self._look_up(
                claimed, formers, log, caller, bool(request.own_model and request.own_model.keeps_state)
            )
            reply = None
            if not found or (self._recordings.is_aged(found[0]) and self._may_ask_again(request, log)):
                self._check_may_call(request, log, exchange)
                send = functools.partial(self._send, log=log, role=caller.role)
                with contextlib.suppress(*([Skipped] if found else [])):  # An old reply is better than none.
                    reply = await (ask(send) if ask else send(request))
                    reply = _hidden(_hidden(reply, request, stand_ins), request, ignored)
                    self._record(key, reply, log)
            if reply is None:
                assert found
                reply = self._replay(found, request, log, caller.role)
        except BaseException:
            log.keys -= {claimed, *formers}
            raise
        reply = _restored(reply, request, ignored)
        if ignored:
            ignored.note_reply([reply.text, reply.tool_calls])
        if exchange:
            exchange.reply = reply
        return _restored(reply, request, stand_ins)

    def _look_up(
        self, key: str, formers: Iterable[str], log: CallLog, caller: Caller, keeps_state: bool
    ) -> tuple[str, Found | None]:
        """Gives the key that a live reply is recorded under, too."""
        may_replay = caller.may_replay and not (log.is_live_only and (caller is AGENT or keeps_state))
        experiment = log.experiment if caller.role == "target" else None
        found = None
        if may_replay and not (experiment and experiment.replayed is None):
            moved = (self._recordings.find_and_move(former, key) for former in formers)
            found = self._recordings.find(key) or next(filter(None, moved), None)
        if found or not log.experiment:
            return key, found
        if experiment and experiment.replayed is not None:
            raise Skipped(NOT_RECORDED)
        key = digest(key, "experiment", length=KEY_LENGTH)  # So that no score ever rests on its reply.
        return key, self._recordings.find(key) if may_replay else None

    def _may_ask_again(self, request: ModelRequest, log: CallLog) -> bool:
        if request.own_model or log.replay_only or not self.may_call:
            return False
        return bool(request.api_key) or self.provider(request.provider).has_credentials()

    def _check_may_call(self, request: ModelRequest, log: CallLog, exchange: Exchange | None) -> None:
        """Where a miss is the end, it says what is new in the request."""

        def why() -> str:
            return explain_miss(request, log, exchange, self._recordings.transcripts)

        if log.replay_only:
            raise Skipped(NOT_RECORDED)
        if self._recordings.mode == "only":
            raise Skipped(f"{NOT_RECORDED} {why()}".strip())
        if not (request.own_model or request.api_key):
            try:
                self.provider(request.provider).check_credentials()
            except EvalgateError as error:
                raise type(error)(f"{error} {why()}".strip()) from None

    @property
    def may_call(self) -> bool:
        return self._recordings.mode != "only"

    def provider_for(self, api: str, variable: str = "") -> str:
        """The name of the one that gets the calls of the clients that read this variable."""
        own = (name for name, settings in self._settings.items() if settings.type_for(name) == api)
        name = api if api in BUILT_IN else next(own, f"{api}-api" if api in self._settings else api)
        settings = self._settings.setdefault(name, ProviderSettings(type=api))
        own_url = os.environ.get(variable, "").strip().rstrip("/")
        if variable not in APIS[api].other_url_variables or own_url in (
            "",
            self.provider(name).base_url.rstrip("/"),
        ):
            return name
        self._settings.setdefault(variable, settings.model_copy(update={"type": api, "base_url": None}))
        return variable

    def names(self, api: str) -> bool:
        """Whether eval.yml has a provider of that type."""
        return api in self._named

    def _identities(self, request: ModelRequest) -> tuple[list[Json], list[Json]]:
        """All of a request that decides its reply, and all of it."""
        if own := request.own_model:
            return own.identity, own.whole or own.identity
        sent = {name.lower(): value for name, value in self._settings[request.provider].headers.items()}
        headers = {
            name: value
            for name, value in (sent | dict(request.headers)).items()
            if _TELLING_HEADER.search(name)
        }
        where = [self.provider(request.provider).endpoint, request.path, request.query, headers]
        return [[*where, request.body and as_the_model_sees(request.body)]], [[*where, request.body]]

    def _replay(self, found: Found, request: ModelRequest, log: CallLog, role: Role) -> Reply:
        recording, line, source = found
        reply = read_reply(request.provider, request.path, recording.body)
        reply.seconds, reply.list_price, reply.is_flex = (
            recording.seconds,
            recording.list_price,
            recording.flex,
        )
        self.spending.count(request, reply, role, source, log.usage)
        log.usage.recordings[recording.key] = self._spool.park(line)
        log.has_replayed = True
        if role == "services":
            log.replayed_services.add(request.provider)
        log.replayed_seconds += reply.seconds if role in ("target", "services") else 0.0
        return reply

    def _record(self, key: str, reply: Reply, log: CallLog) -> None:
        if self._recordings.mode == "off":
            return
        # A reply with a secret in it cannot be stored, and a masked one would score differently.
        if any(map(holds_secret, whole_texts(reply))):
            log.usage.unrecorded += 1
            return
        line = Recording(
            key, reply.body, reply.seconds, reply.list_price, round(time.time(), 3), reply.is_flex
        ).as_line()
        log.usage.recordings[key] = self._spool.park(line)
        if self._recordings.store:
            self._recordings.store.put(key, line)

    async def _send(self, request: ModelRequest, log: CallLog, role: Role) -> Reply:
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
                raise Unavailable(
                    f"{provider.name} did not answer within {timeout:g} s", stalled=True
                ) from None
            except asyncio.CancelledError:
                if time.monotonic() - max(arrived, log.last_reply_at) > min(SHORTEST_STALL, timeout / 4):
                    log.unanswered = provider.name
                raise
            log.unanswered = None
            # Calls made side by side share their time, so that the sum is what the trial waited.
            since, log.last_reply_at = max(started, log.last_reply_at), time.monotonic()
            reply.seconds = round(log.last_reply_at - since, 4)
            return reply

        estimate = len(to_json(request.body)) // 4 if provider.settings.tpm else 0
        try:
            reply = await pacer.run(send, log.usage, clock, estimate)
        except asyncio.CancelledError:
            if tries > 1 or not is_sent:
                log.abandoned.add(digest(request.body))
            raise
        except Rejected as rejection:
            log.usage.rejections[f"{request.provider}/{request.model}"] = str(rejection)
            raise
        if log.abandoned:
            log.abandoned.discard(digest(request.body))
        if reply.tokens:
            pacer.count_tokens(reply.tokens.input + reply.tokens.output - estimate)
            reply.list_price = self.spending.list_price(provider, reply.tokens, request.model, reply.model)
        return reply

    async def close(self) -> None:
        for provider in self._providers.values():
            await provider.close()
        if self._recordings.store:
            self._recordings.store.trim()
