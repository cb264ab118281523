"""The run that a run is compared with, or the reason why there is none."""

from dataclasses import dataclass

from evalgate.core.report import Report
from evalgate.core.run import RunRecord
from evalgate.core.stats import HISTORY_LENGTH, Predecessor
from evalgate.util.errors import EvalgateError


@dataclass(frozen=True)
class Baseline:
    run: RunRecord
    branch: str | None = None
    commit: str | None = None
    behind: int = 0  # Commits between it and the one that the change was made on.
    # The latest run, if faults kept it from serving. It still tells what the suite and its rules are now.
    passed_over: Report | None = None
    why_behind: str = ""  # What kept the suite from being run on that commit.
    was_evaluated: bool = False  # Just now, on its commit.

    @property
    def history(self) -> list[Predecessor]:
        """Its predecessors' scores and its own, oldest first."""
        report = self.run.report
        own = Predecessor(commit=self.commit, mean_score=report.mean_score, pass_rate=report.pass_rate)
        return [*self.run.stats.history, own][-HISTORY_LENGTH:]


@dataclass(frozen=True)
class NoBaseline:
    reason: str = "No baseline was given. Pass --baseline REPORT or --base REF."
    lookup_failed: bool = False  # There may be one, but it could not be had.
    is_outage: bool = False  # And another try may get it.
    passed_over: Report | None = None


NO_BASELINE = NoBaseline()
CANNOT_RUN_BASE = (
    "A job that only gates reports cannot run the base commit. Run this again once that has a report."
)


class UnfitBaseline(EvalgateError):
    """A sound report that nothing may be compared with, such as a filtered one."""

    def __init__(self, name: str, why: str, report: Report | None = None) -> None:
        super().__init__(f"{name} cannot be a baseline: {why}. Use the report of a whole run.")
        self.why, self.report = why, report
