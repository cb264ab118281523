"""Reads a stored run as a baseline."""

from pathlib import Path

from evalgate.core.baseline import Baseline, UnfitBaseline
from evalgate.core.run import RunRecord
from evalgate.storage.folder import KEPT_BASELINE, REPORT, VERDICT
from evalgate.storage.stored_run import beside, did_pass, read_run, read_stats
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import shown


def _kept_baseline(path: Path) -> Path | None:
    return beside(path, f"{KEPT_BASELINE}/{REPORT}")


def check_is_no_failed_attempt(path: Path) -> None:
    """Raises if a baseline in the output folder may be this very change, which failed against another."""
    verdict = beside(path, VERDICT)
    if verdict and not _kept_baseline(path) and not did_pass(path) and read_stats(path).history:
        raise EvalgateError(
            f"The run in {shown(verdict.parent)} did not pass against its baseline, and so cannot be the "
            "baseline of its own rerun. Give that baseline again, or pass --accept."
        )


def read_baseline(path: Path) -> Baseline:
    """Reads a baseline. If a folder's run failed against the one before it there, that is still the one."""
    return as_baseline(read_run(_kept_baseline(path) or path), shown(path))


def as_baseline(run: RunRecord, name: str) -> Baseline:
    if why := run.why_no_baseline:
        raise UnfitBaseline(name, why, run.report)
    return Baseline(run, commit=run.stats.commit)
