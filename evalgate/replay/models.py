"""Every model call passes here, in four stages: normalise, intervene, cache, send."""

import contextlib
import functools
import time
from collections.abc import Awaitable, Callable

from evalgate.core.usage import Role
from evalgate.providers.providers import no_key
from evalgate.providers.replies import Reply, read_reply
from evalgate.providers.request import ModelRequest
from evalgate.replay.call_log import AGENT, Caller, CallLog
from evalgate.replay.misses import explain_miss
from evalgate.replay.normalising import Normaliser
from evalgate.replay.recordings import Found, Recordings
from evalgate.replay.rewriting import whole_texts
from evalgate.replay.sending import Sender
from evalgate.replay.transcript import Exchange
from evalgate.storage.recordings import KEY_LENGTH, Recording
from evalgate.util.errors import EvalgateError, MissingKey, Skipped
from evalgate.util.redaction import holds_secret
from evalgate.util.spool import Spool
from evalgate.util.values import digest

NOT_RECORDED = "No recording of this model call, and only replay is allowed (cache: only)."

Send = Callable[[ModelRequest], Awaitable[Reply]]
Ask = Callable[[Send], Awaitable[Reply]]


class Models:
    def __init__(self, sender: Sender, recordings: Recordings, spool: Spool) -> None:
        self.sender, self._recordings, self._spool = sender, recordings, spool

    async def call(
        self, request: ModelRequest, log: CallLog, caller: Caller, ask: Ask | None = None
    ) -> Reply:
        """The reply, replayed or live. `ask` may send more than once, and what it settles on is recorded."""
        normaliser = Normaliser(log, caller)
        portable = normaliser.portable(request)
        if (intervention := log.scope.intervention) and caller.role == "target" and request.body:
            portable = intervention.applied_to(
                portable, log.scope.earlier_calls + len(log.transcript), log.scope
            )
            request = normaliser.sendable(portable)
        keys = normaliser.claim_keys(portable, self.sender.address_of(request))
        exchange = log.transcript.begin(portable) if caller.role == "target" else None
        try:
            key, found = self._look_up(keys, request, log, caller)
            reply = None
            if not found or (self._recordings.is_aged(found[0]) and self._may_ask_again(request, log)):
                self._check_may_send(request, log, exchange)
                send = functools.partial(self.sender.send, log=log, role=caller.role)
                with contextlib.suppress(*([Skipped] if found else [])):  # An old reply is better than none.
                    reply = normaliser.storable(await (ask(send) if ask else send(request)), request)
                    self._record(key, reply, log, request)
            if reply is None:
                assert found
                reply = self._replay(found, request, log, caller.role)
        except BaseException:
            log.keys -= {*keys}
            raise
        noted, reply = normaliser.restored(reply, request)
        if exchange:
            exchange.reply = noted
        if intervention and caller is AGENT:
            intervention.check_reply(reply)
        return reply

    def _look_up(
        self, keys: list[str], request: ModelRequest, log: CallLog, caller: Caller
    ) -> tuple[str, Found | None]:
        """The key to record a live reply under, and the recording that may be replayed."""
        (key, *formers), intervention = keys, log.scope.intervention
        builds_on_replies = caller is AGENT or (request.own_model and request.own_model.keeps_state)
        may_replay = caller.may_replay and not (log.scope.source == "live" and builds_on_replies)
        own = intervention if caller.role == "target" else None
        if (salt := self._recordings.salts.get(log.scope.case_id)) and key not in self._recordings.baseline:
            key, formers = digest(key, salt, length=KEY_LENGTH), []
        found = None
        # An old verdict beside a new one would pass a judge's change off as an edit's effect.
        is_live = intervention and not intervention.only_replays and (own or intervention.asks_judges)
        if may_replay and not is_live:
            moved = (self._recordings.find_and_move(former, key) for former in formers)
            found = self._recordings.find(key) or next(filter(None, moved), None)
        if found or not intervention:
            return key, found
        if own and own.only_replays:
            raise Skipped(NOT_RECORDED)
        key = digest(key, "experiment", length=KEY_LENGTH)  # So that no score ever rests on its reply.
        return key, self._recordings.find(key) if may_replay else None

    def _may_ask_again(self, request: ModelRequest, log: CallLog) -> bool:
        if request.own_model or log.scope.source == "replay" or not self.may_call:
            return False
        if request.forwarded and request.forwarded.missing_key:
            return False
        return (
            bool(request.api_key or request.root) or self.sender.provider(request.provider).has_credentials()
        )

    def _check_may_send(self, request: ModelRequest, log: CallLog, exchange: Exchange | None) -> None:
        """Raises where no live call can be made, and says what is new in the request."""

        def why() -> str:
            return explain_miss(request, log, exchange, self._recordings.transcripts)

        if log.scope.source == "replay":
            raise Skipped(NOT_RECORDED)
        if self._recordings.mode == "only":
            raise Skipped(f"{NOT_RECORDED} {why()}".strip())
        if request.forwarded and (names := request.forwarded.missing_key):
            raise MissingKey(f"{no_key(request.provider, f'{names} is not set')} {why()}".strip())
        if not (request.own_model or request.api_key or request.root):
            try:
                self.sender.provider(request.provider).check_credentials()
            except EvalgateError as error:
                raise type(error)(f"{error} {why()}".strip()) from None

    @property
    def may_call(self) -> bool:
        return self._recordings.mode != "only"

    def _replay(self, found: Found, request: ModelRequest, log: CallLog, role: Role) -> Reply:
        recording, line, source = found
        reply = read_reply(request.provider, request.path, recording.body)
        reply.seconds, reply.list_price = recording.seconds, recording.list_price
        reply.is_flex = recording.flex
        self.sender.spending.count(request, reply, role, source, log.usage)
        log.usage.recordings[recording.key] = self._spool.park(line)
        log.replays.has_any = True
        if role == "services":
            log.replays.services.add(request.provider)
        log.replays.seconds += reply.seconds if role in ("target", "services") else 0.0
        return reply

    def _record(self, key: str, reply: Reply, log: CallLog, request: ModelRequest) -> None:
        if self._recordings.mode == "off":
            return
        # A reply with a secret in it cannot be stored, and a masked one would score differently.
        if any(map(holds_secret, whole_texts(reply))):
            log.usage.unrecorded += 1
            return
        made = round(time.time(), 3)
        names = [*request.forwarded.key_variables] if request.forwarded else []
        line = Recording(
            key, reply.body, reply.seconds, reply.list_price, made, reply.is_flex, names
        ).as_line()
        log.usage.recordings[key] = self._spool.park(line)
        if self._recordings.store:
            self._recordings.store.put(key, line)
            self._recordings.store.note_key_variables(names)

    @functools.cached_property
    def key_variables(self) -> set[str]:
        return self._recordings.key_variables()

    async def close(self) -> None:
        await self.sender.close()
        if self._recordings.store:
            self._recordings.store.trim()
