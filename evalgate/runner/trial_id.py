"""Names a trial that is to be taken, and what takes it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

from evalgate.core.trial import Trial
from evalgate.replay.call_log import Intervention, ReplySource


@dataclass(frozen=True, slots=True)
class TrialId:
    position: int  # Of the case in the suite.
    trial: int
    source: ReplySource = "any"
    intervention: Intervention | None = None


class Executor(Protocol):
    def expect(self, trial_ids: Iterable[TrialId]) -> None:
        """Learns which trials come next, so that it can take them together."""

    async def perform(self, trial_id: TrialId) -> Trial: ...
