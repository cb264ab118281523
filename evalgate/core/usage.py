"""What one trial used: its time and its model calls."""

import math
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from evalgate.util.spool import Parked

Role: TypeAlias = Literal["target", "judges", "simulator", "scorers", "services", "import"]
Source: TypeAlias = Literal["live", "baseline", "cache", "reported"]
RecordingLines: TypeAlias = dict[str, Parked[str]]  # The lines of a recordings file, by key.

FLEX_SHARE = 0.5
UNSEEN_CALLS = "no model call of the target was seen. Set `record` under `target`, or return `usage`"


@dataclass(frozen=True, slots=True)
class ModelCall:
    """One model call. A replayed one carries the tokens and price that it had when it was live."""

    role: Role
    model: str
    source: Source
    input_tokens: int
    output_tokens: int
    cost: float | None
    was_wasted: bool = False  # An outage made its attempt void.
    answered_by: str = ""
    is_flex: bool = False

    @property
    def paid(self) -> float | None:
        """What the call cost. `cost` is the ordinary price, so that no rule depends on the tier."""
        return self.cost and self.cost * (FLEX_SHARE if self.is_flex else 1)

    @property
    def replayed(self) -> bool:
        return self.source in ("baseline", "cache")

    @property
    def is_cost_of_trial(self) -> bool:
        return not self.was_wasted and self.role != "import"


@dataclass(slots=True)
class Usage:
    """A trial's time and model calls, over all of its attempts, since each was paid for."""

    seconds: float | None = None  # Of the last attempt's answer.
    calls: list[ModelCall] = field(default_factory=list)
    recordings: RecordingLines = field(default_factory=dict)
    retries: int = 0  # Of calls and of attempts.
    waited: float = 0.0  # Seconds, for rate limits and outages.
    unrecorded: int = 0  # Replies that held a secret.
    tunnelled: int = 0  # Connections to a model's host that the proxy could not open.
    rejections: dict[str, str] = field(default_factory=dict)  # What was said of a request, by model.
    was_denied: bool = False  # The target answered with HTTP 401 or 403.
    met_the_budget: bool = False  # A call was not made, since the budget was spent.
    # Of the calls that it may rest on, and that count for another trial of the same batch.
    shared: frozenset[Source] = frozenset()

    def add(self, more: "Usage") -> None:
        self.calls += more.calls
        self.recordings |= more.recordings
        self.rejections |= more.rejections
        self.met_the_budget |= more.met_the_budget
        self.retries, self.waited = self.retries + more.retries, self.waited + more.waited
        self.unrecorded, self.tunnelled = self.unrecorded + more.unrecorded, self.tunnelled + more.tunnelled

    @property
    def has_asked_a_model(self) -> bool:
        return bool(self.shared) or any(call.role == "target" for call in self.calls)

    @property
    def spend(self) -> float:
        return math.fsum(call.paid or 0.0 for call in self.calls if not call.replayed)
