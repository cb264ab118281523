"""The report that a run is compared with, or the reason why there is none."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from evalgate.core.report import Report, Result
from evalgate.core.stats import HISTORY_LENGTH, Predecessor, RunStats, Usage
from evalgate.core.trial import Scorers
from evalgate.core.values import Json, digest


@dataclass(frozen=True)
class Baseline:
    report: Report
    stats: RunStats = field(default_factory=RunStats)
    recordings: dict[str, Json] = field(default_factory=dict, repr=False)  # Parked lines, by key.
    branch: str | None = None
    commit: str | None = None
    usages: Sequence[Usage] = ()  # What it used, if it was made just now.
    behind: int = 0  # Commits between it and the one that the change was made on.

    @property
    def history(self) -> list[Predecessor]:
        """Its predecessors' scores and its own, oldest first."""
        own = Predecessor(
            commit=self.commit, mean_score=self.report.mean_score, pass_rate=self.report.pass_rate
        )
        return [*self.stats.history, own][-HISTORY_LENGTH:]


@dataclass(frozen=True)
class NoBaseline:
    reason: str = "No baseline was given. Pass --baseline REPORT or --base REF."
    lookup_failed: bool = False


def rescoring_digest(old: Result, scorers: Scorers) -> str:
    return digest([trial.output for trial in old.trials], _fingerprints(scorers))


def scorers_differ(then: Scorers, now: Scorers) -> bool:
    """In how they measure. Weights and bars need no new scores."""
    return then is not now and _fingerprints(then) != _fingerprints(now)


def _fingerprints(scorers: Scorers) -> dict[str, str]:
    return {name: info.fingerprint for name, info in scorers.items()}
