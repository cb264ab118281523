"""A rerun is no second chance: which earlier attempts at the same commit still count."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evalgate.core.check import RERUN
from evalgate.core.report import Report
from evalgate.core.run import RunRecord
from evalgate.storage.stored_run import read_run, read_verdict
from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json


@dataclass(frozen=True)
class EarlierAttempt:
    run: RunRecord | None = None
    failure: Literal["kept", "lost"] | None = None


def stands(report: Report, verdict: Json) -> bool:
    """Whether it is a failure that no rerun may undo. A slow machine or a missing key may be fixed."""
    rules = {reason["rule"] for reason in verdict["reasons"]}
    may_be_the_machine = rules == {"max_latency_p95"} or report.has_too_many_errors
    return (verdict["verdict"] == "fail" and not may_be_the_machine) or RERUN.key in rules


def earlier_attempt(
    folder: Path | None, commit: str | None, has_failed: bool | None, may_have_failed: Callable[[], bool]
) -> EarlierAttempt:
    """What counts of the earlier attempts at this commit.

    `folder` has the last one's run, if that was kept. `has_failed` is what is on record of them elsewhere.
    """
    with contextlib.suppress(EvalgateError, LookupError, TypeError):
        # The target branch may have moved since, which makes the merge another commit.
        if folder and (run := read_run(folder)).stats.commit == commit:
            verdict = read_verdict(folder)
            if verdict and stands(run.report, verdict):
                is_lost = any(reason["rule"] == RERUN.key for reason in verdict["reasons"])
                return EarlierAttempt(run, "lost" if is_lost else "kept")
            was_accepted = verdict and verdict["accepted"]
            return EarlierAttempt(run, "lost" if has_failed and not was_accepted else None)
    has_failed = may_have_failed() if has_failed is None else has_failed
    return EarlierAttempt(None, "lost" if has_failed else None)
