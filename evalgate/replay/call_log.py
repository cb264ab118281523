"""The model calls of one attempt: their keys, their transcript, and the time that they took."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from evalgate.core.usage import Role, Usage
from evalgate.replay.experiment import Experiment
from evalgate.replay.stand_ins import SESSION, IgnoredValues, StandIns
from evalgate.replay.transcript import Transcript
from evalgate.replay.volatile import Volatile
from evalgate.storage.recordings import KEY_LENGTH
from evalgate.util.clock import Clock
from evalgate.util.errors import Skipped, Unavailable
from evalgate.util.values import Json, digest


@dataclass(frozen=True)
class Caller:
    role: Role
    seat: int | None = None  # A judge's, on its panel.
    is_agent: bool = False  # The user's own code, which may send one request several times.
    may_replay: bool = True


SIMULATOR = Caller("simulator", seat=0)
MODEL_TARGET, AGENT = Caller("target"), Caller("target", is_agent=True)
SCORER, SERVICE = Caller("scorers", is_agent=True), Caller("services", is_agent=True)
IMPORT = Caller("import", is_agent=True)
SHORTEST_STALL = 0.25  # A call that is dropped sooner was not wanted any more.


@dataclass
class CallLog:
    draw: str  # Keeps cases apart that send the same request. It survives a change of id.
    trial: int
    usage: Usage
    session: str
    attempt: int = 0
    replay_only: bool = False
    clock: Clock | None = None  # The target's.
    made_up: Mapping[str, str] = field(
        default_factory=dict
    )  # The names of evalgate's own paths and addresses.
    ignore_rules: Sequence[Json] | None = None  # None without `record`.
    case_text: str = ""  # What the target is given. No value in it is ignored.
    case_id: str = ""
    is_live_only: bool = False  # None of the agent's calls is replayed.
    experiment: Experiment | None = None
    has_replayed: bool = False
    replayed_services: set[str] = field(default_factory=set)
    replayed_seconds: float = 0.0
    through_gateway: int = 0
    last_reply_at: float = 0.0
    # By request: calls whose caller gave up while they were held back or retried.
    abandoned: set[str] = field(default_factory=set)
    unanswered: str | None = None  # A provider that the target was left waiting for, with no reply since.
    keys: set[str] = field(default_factory=set)

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript()

    @cached_property
    def ignored(self) -> IgnoredValues | None:
        return IgnoredValues(Volatile(self.ignore_rules, self.case_text)) if self.ignore_rules else None

    def stand_ins(self, caller: Caller) -> StandIns:
        made_up = self.made_up if caller.is_agent else {}
        return StandIns({**({self.session: SESSION} if self.session else {}), **made_up})

    def raise_if_left_waiting(self) -> None:
        """Whatever the target made of it, the attempt then says nothing of its quality."""
        if self.abandoned:
            raise Skipped("Unavailable: the target gave up on a call while its provider was waited for")
        if self.unanswered:
            raise Unavailable(f"{self.unanswered} had not answered when the time was up", stalled=True)

    def _key(self, *parts: Json) -> str:
        return digest(self.draw, self.trial, *parts, length=KEY_LENGTH)

    def claim_key(self, identity: list[Json], caller: Caller) -> str:
        """An agent's n-th identical call has a key of its own."""
        if caller.seat is not None:
            return self._key(*identity, caller.seat)
        if not caller.is_agent:
            return self._key(*identity, *(["retry", self.attempt] if self.attempt else []))
        first = self._key(*identity, self.attempt)
        keys = (self._key(first, repeat) for repeat in itertools.count())
        self.keys.add(key := next(key for key in keys if key not in self.keys))
        return key


def import_log(ignore_rules: Sequence[Json]) -> CallLog:
    """For the calls that belong to no case."""
    return CallLog("import", 0, Usage(), "", ignore_rules=ignore_rules)
