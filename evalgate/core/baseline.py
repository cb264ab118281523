"""The run that a run is compared with, or the reason why there is none."""

from dataclasses import dataclass

from evalgate.core.report import Report
from evalgate.core.run import RunRecord
from evalgate.util.errors import EvalgateError


@dataclass(frozen=True)
class Baseline:
    """What a run is compared with. Where there is nothing, `run` is None and `problem` says why."""

    run: RunRecord | None = None
    branch: str | None = None
    commit: str | None = None
    behind: int = 0  # Commits between it and the one that the change was made on.
    was_evaluated: bool = False  # Just now, on its commit.
    # The latest run, if faults kept it from serving. It still tells what the suite and its rules are now.
    passed_over: Report | None = None
    problem: str = ""  # Why there is none, or only an older commit's.
    lookup_failed: bool = False  # There may be one, but it could not be had.
    is_outage: bool = False  # Another try may get it.

    @property
    def latest(self) -> Report | None:
        """The report that has the target branch's present cases and rules."""
        return self.passed_over or (self.run.report if self.run else None)


NO_BASELINE = Baseline(problem="No baseline was given. Pass --baseline REPORT or --base REF.")
CANNOT_RUN_BASE = (
    "A job that only gates reports cannot run the base commit. Run this again once that has a report."
)


class UnusableBase(Exception):
    """The base commit could not be made as it should be. The message has the file and the remedy."""


class BaseFailed(UnusableBase):
    """The base commit could not be loaded or run. A file that it lacks may be why."""


class UnfitBaseline(EvalgateError):
    """Raised for a readable report that nothing may be compared with, such as a filtered one."""

    def __init__(self, name: str, why: str, report: Report | None = None) -> None:
        super().__init__(f"{name} cannot be a baseline: {why}. Use the report of a whole run.")
        self.why, self.report = why, report
