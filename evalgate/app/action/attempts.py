"""What is known of earlier attempts at the same commit: from their artifact, the comment, or GitHub."""

import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from evalgate.core.check import RERUN
from evalgate.core.report import Report
from evalgate.core.run import RunRecord
from evalgate.github.api import Api, ApiError
from evalgate.github.comments import Comment
from evalgate.github.job import Job, at
from evalgate.process.git import commit_of
from evalgate.storage.stored_run import read_run, read_verdict
from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json

MAX_ATTEMPTS = 10  # That are looked up.


@dataclass(frozen=True)
class EarlierAttempt:
    run: RunRecord | None = None
    failure: Literal["kept", "lost"] | None = None


def stands(report: Report, verdict: Json) -> bool:
    """Whether it is a failure that no rerun may undo. A slow machine or a missing key may be fixed."""
    rules = {reason["rule"] for reason in verdict["reasons"]}
    has_failed = (
        verdict["verdict"] == "fail" and rules != {"max_latency_p95"} and not report.has_too_many_errors
    )
    return has_failed or RERUN.key in rules


def _may_have_failed(job: Job, api: Api) -> bool:
    numbers = range(job.attempt - 1, 0, -1)[:MAX_ATTEMPTS]
    attempts = (api.get_if_there(f"actions/runs/{job.run_id}/attempts/{number}") for number in numbers)
    return any(at(attempt, "conclusion") in (None, "failure") for attempt in attempts)


def earlier_attempt(
    job: Job, api: Api, folder: Path | None, comment: Comment | None, suite: str
) -> EarlierAttempt:
    """`folder` is the newest artifact of the head commit, and `comment` is None for a shard."""
    said = None
    with contextlib.suppress(ApiError):  # Then it has not been able to comment either.
        said = comment.says_failed(suite) if comment else None
    with contextlib.suppress(EvalgateError, LookupError, TypeError):
        # The target branch may have moved since, which makes the merge another commit.
        if folder and (run := read_run(folder)).stats.commit == commit_of(job.workspace):
            verdict = read_verdict(folder)
            if verdict and stands(run.report, verdict):
                is_lost = any(reason["rule"] == RERUN.key for reason in verdict["reasons"])
                return EarlierAttempt(run, "lost" if is_lost else "kept")
            return EarlierAttempt(run, "lost" if said and not (verdict and verdict["accepted"]) else None)
    has_failed = said if said is not None or not comment else _may_have_failed(job, api)
    return EarlierAttempt(None, "lost" if has_failed else None)
