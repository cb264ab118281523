"""Answers what a run is compared with."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TypeAlias

from evalgate.files.text import shown
from evalgate.formats.folder import KEPT_BASELINE, REPORT, VERDICT
from evalgate.formats.stored_run import beside, did_pass, read_run, read_stats
from evalgate.model.baseline import Baseline, NoBaseline, UnfitBaseline
from evalgate.model.run import RunRecord
from evalgate.support.errors import EvalgateError, Interrupted

Evaluate: TypeAlias = Callable[[str], Baseline | NoBaseline]  # Runs the suite on a commit.


@dataclass(frozen=True)
class BaselineSources:
    """In the order in which they count. The suite's own `baseline` comes after the first two."""

    report: Path | None = None
    ref: str | None = None  # A commit to run the suite on.
    # What a CI system can look up: the baseline that it has stored, and the commit that the change is on.
    stored: Callable[[], Baseline | NoBaseline] = NoBaseline
    base_commit: Callable[[], str | None] = lambda: None
    git_variables: Mapping[str, str] = field(default_factory=dict, repr=False)  # To fetch that commit.


def find_baseline(
    sources: BaselineSources, committed: Callable[[], Path | None], evaluate: Evaluate | None = None
) -> Baseline | NoBaseline:
    if sources.ref and evaluate:
        return evaluate(sources.ref)
    path = sources.report or committed()
    return read_baseline(path) if path else sources.stored()


def on_base_commit(
    sources: BaselineSources, stored: Baseline | NoBaseline, evaluate: Evaluate
) -> Baseline | NoBaseline:
    """For a baseline that is missing or behind. If that commit gives none, it is the stored one, with why."""
    if not (commit := sources.base_commit()):
        return stored
    try:
        fresh = evaluate(commit)
    except Interrupted:
        raise
    except EvalgateError as error:
        fresh = NoBaseline(str(error), lookup_failed=True)
    if isinstance(fresh, Baseline):
        return fresh
    if isinstance(stored, Baseline):
        return replace(stored, why_behind=fresh.reason)
    return replace(fresh, reason=f"{stored.reason} {fresh.reason}", passed_over=stored.passed_over)


def _kept_baseline(path: Path) -> Path | None:
    return beside(path, f"{KEPT_BASELINE}/{REPORT}")


def check_is_no_failed_attempt(path: Path) -> None:
    """For a baseline in the output folder: it may be this very change, which fell against another one."""
    verdict = beside(path, VERDICT)
    if verdict and not _kept_baseline(path) and not did_pass(path) and read_stats(path).history:
        raise EvalgateError(
            f"The run in {shown(verdict.parent)} did not pass against its baseline, and so cannot be the "
            "baseline of its own rerun. Give that baseline again, or pass --accept."
        )


def read_baseline(path: Path) -> Baseline:
    """Of a folder whose run did not pass against the one before it there, it is still that one."""
    return as_baseline(read_run(_kept_baseline(path) or path), shown(path))


def as_baseline(run: RunRecord, name: str) -> Baseline:
    if why := run.why_no_baseline:
        raise UnfitBaseline(name, why, run.report)
    return Baseline(run, commit=run.stats.commit)
