"""Answers what a run is compared with."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TypeAlias

from evalgate.core.baseline import Baseline
from evalgate.runner.options import BaselineSources
from evalgate.storage.baseline import read_baseline
from evalgate.util.errors import EvalgateError, Interrupted

Evaluate: TypeAlias = Callable[[str], Baseline]  # Runs the suite on a commit.


def find_baseline(
    sources: BaselineSources, committed: Callable[[], Path | None], evaluate: Evaluate | None = None
) -> Baseline:
    if sources.ref and evaluate:
        return evaluate(sources.ref)
    path = sources.report or committed()
    return read_baseline(path) if path else sources.stored()


def on_base_commit(sources: BaselineSources, stored: Baseline, evaluate: Evaluate) -> Baseline:
    """For a baseline that is missing or behind. If that commit gives none, it is the stored one, with why."""
    if not (commit := sources.base_commit()):
        return stored
    try:
        fresh = evaluate(commit)
    except Interrupted:
        raise
    except EvalgateError as error:
        fresh = Baseline(problem=str(error), lookup_failed=True)
    if fresh.run:
        return fresh
    if stored.run:
        return replace(stored, problem=fresh.problem)
    return replace(fresh, problem=f"{stored.problem} {fresh.problem}", passed_over=stored.passed_over)
