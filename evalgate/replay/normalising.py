"""The first stage of a model call: takes out of a request what is new in each run, and gives it its key."""

import itertools
import json
from collections.abc import Callable
from dataclasses import replace

from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest
from evalgate.replay.call_log import AGENT, IMPORT, SERVICE, Caller, CallLog
from evalgate.replay.rewriting import rewritten
from evalgate.replay.sent_requests import as_the_model_sees, schemas_in_order
from evalgate.replay.stand_ins import MARK, SESSION, StandIns
from evalgate.storage.migrations.recordings import former_identities
from evalgate.storage.recordings import KEY_LENGTH
from evalgate.util.values import Json, digest, to_json


def _changed(request: ModelRequest, change: Callable[[Json], Json]) -> ModelRequest:
    if own := request.own_model:
        changed = replace(own, identity=change(own.identity), whole=own.whole and change(own.whole))
        return replace(request, own_model=changed)
    return replace(request, body=change(request.body))


def name_of(request: ModelRequest) -> str:
    """A digest that is the same for the same request."""
    own = request.own_model
    return digest(
        request.provider, request.root, request.path, request.query, own.identity if own else request.body
    )


class Normaliser:
    """Puts lasting names in the place of a session, a path or an ignored value, and puts those back."""

    def __init__(self, log: CallLog, caller: Caller) -> None:
        self._log, self._caller, session = log, caller, log.scope.session
        made_up = log.made_up if caller.is_agent else {}
        self._stand_ins = StandIns({**({session: SESSION} if session else {}), **made_up})
        # A scorer's verdict is about the very output, whatever values it holds.
        self._ignored = log.ignored if caller in (AGENT, SERVICE, IMPORT) else None

    def _translated(self, request: ModelRequest, translate: Callable[[str], str]) -> ModelRequest:
        def changed(value: Json) -> Json:
            text = to_json(value)
            return value if (translated := translate(text)) == text else json.loads(translated)

        return _changed(request, changed) if self._stand_ins else request

    def portable(self, request: ModelRequest) -> ModelRequest:
        return self._translated(request, self._stand_ins.hide)

    def sendable(self, portable: ModelRequest) -> ModelRequest:
        return self._translated(portable, self._stand_ins.restore)

    def _claim_key(self, identity: list[Json]) -> str:
        """The key of this call. An agent's n-th identical call has one of its own."""
        scope, caller = self._log.scope, self._caller

        def key_of(*parts: Json) -> str:
            return digest(scope.draw, scope.trial, *parts, length=KEY_LENGTH)

        if caller.seat is not None:
            return key_of(*identity, caller.seat)
        if not caller.is_agent:
            return key_of(*identity, *(["retry", scope.attempt] if scope.attempt else []))
        first = key_of(*identity, scope.attempt)
        keys = (key_of(first, repeat) for repeat in itertools.count())
        self._log.keys.add(key := next(key for key in keys if key not in self._log.keys))
        return key

    def claim_keys(self, portable: ModelRequest, address: list[Json]) -> list[str]:
        """The key of its recording, and then those that earlier releases gave it."""
        keyed = _changed(portable, self._ignored.in_key) if self._ignored else portable
        if own := keyed.own_model:
            identity, whole = own.identity, own.whole or own.identity
        else:
            identity = [[*address, keyed.body and as_the_model_sees(keyed.body)]]
            whole = [[*address, keyed.body]]
        # A judge's schema follows from its prompt.
        order = schemas_in_order(keyed.body) if self._caller.seat is None else []
        return [*map(self._claim_key, [identity + order, *former_identities(identity, whole, order)])]

    def storable(self, reply: Reply, request: ModelRequest) -> Reply:
        for names in (self._stand_ins, self._ignored):
            reply = rewritten(reply, request, names.hide, [*names]) if names and any(names) else reply
        return reply

    def restored(self, reply: Reply, request: ModelRequest) -> tuple[Reply, Reply]:
        """A stored reply as the transcript has it, and as the caller gets it."""
        if ignored := self._ignored:
            reply = rewritten(reply, request, ignored.restore) if MARK in reply.body else reply
            ignored.note_reply([reply.text, reply.tool_calls])
        has_names = self._stand_ins and MARK in reply.body
        return reply, rewritten(reply, request, self._stand_ins.restore) if has_names else reply
