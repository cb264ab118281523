"""The model calls of one attempt: whose they are, their transcript, and the time that they took."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Protocol

from evalgate.core.usage import Role, Usage
from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest
from evalgate.replay.stand_ins import IgnoredValues
from evalgate.replay.transcript import Transcript
from evalgate.replay.volatile import Volatile
from evalgate.util.clock import Clock
from evalgate.util.errors import Skipped, Unavailable
from evalgate.util.values import Json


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
ReplySource = Literal["any", "replay", "live"]  # With `live`, none of the agent's calls is replayed.


class Intervention(Protocol):
    """Changes the target's requests as they pass, for an experiment."""

    @property
    def only_replays(self) -> bool:
        """Whether the target gets the baseline's replies. Otherwise it gets new ones."""

    @property
    def asks_judges(self) -> bool:
        """Whether a new reply is judged anew, even if the same one was judged before."""

    def applied_to(self, request: ModelRequest, number: int, scope: "CallScope") -> ModelRequest: ...

    def check_reply(self, reply: Reply) -> None:
        """Raises UnsafeCall for a reply that the target must not get."""


@dataclass(frozen=True)
class CallScope:
    """Whose calls they are, and where their replies may come from."""

    draw: str  # Keeps cases apart that send the same request. It survives a change of id.
    trial: int = 0
    attempt: int = 0
    case_id: str = ""
    session: str = ""
    source: ReplySource = "any"
    ignore_rules: Sequence[Json] | None = None  # None without `record`.
    case_text: str = ""  # What the target is given. No value in it is ignored.
    intervention: Intervention | None = None
    earlier_calls: int = 0  # Of the same attempt, in logs of their own.


@dataclass
class Replays:
    """What has been replayed in an attempt."""

    has_any: bool = False
    services: set[str] = field(default_factory=set)
    seconds: float = 0.0  # That the target's calls took when they were live.


@dataclass
class Waits:
    """What the target of an attempt has waited for."""

    last_reply_at: float = 0.0
    abandoned: set[str] = field(default_factory=set)  # Requests given up while held back or retried.
    unanswered: str | None = None  # A provider that it was left waiting for, with no reply since.

    def raise_if_left_waiting(self) -> None:
        """Raises for an outage. Whatever the target made of it, the attempt says nothing of its quality."""
        if self.abandoned:
            raise Skipped("Unavailable: the target gave up on a call while its provider was waited for")
        if self.unanswered:
            raise Unavailable(f"{self.unanswered} had not answered when the time was up", stalled=True)


@dataclass
class CallLog:
    scope: CallScope
    usage: Usage = field(default_factory=Usage)
    clock: Clock | None = None  # The target's.
    made_up: Mapping[str, str] = field(default_factory=dict)  # Names for evalgate's own paths and addresses.
    keys: set[str] = field(default_factory=set)  # Those that an agent's calls have taken.
    through_gateway: int = 0
    replays: Replays = field(default_factory=Replays)
    waits: Waits = field(default_factory=Waits)

    @cached_property
    def transcript(self) -> Transcript:
        return Transcript()

    @cached_property
    def ignored(self) -> IgnoredValues | None:
        rules = self.scope.ignore_rules
        return IgnoredValues(Volatile(rules, self.scope.case_text)) if rules else None


def import_log(ignore_rules: Sequence[Json]) -> CallLog:
    """The log of the calls that belong to no case."""
    return CallLog(CallScope("import", ignore_rules=ignore_rules))
