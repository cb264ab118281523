"""Reads an output folder back, as a baseline or a shard."""

import contextlib
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import pydantic_core
from pydantic import ValidationError

from evalgate.core.history import History
from evalgate.core.report import Report
from evalgate.core.run import RunRecord
from evalgate.core.stats import RunStats
from evalgate.storage import case_files
from evalgate.storage import report as report_format
from evalgate.storage.folder import (
    BASE,
    CASE_FILES,
    EXPERIMENTS,
    HISTORY,
    OLD_CASES,
    RECORDINGS,
    REPORT,
    STATS,
    VERDICT,
)
from evalgate.storage.history import load_history
from evalgate.storage.migrations.reports import with_case_costs
from evalgate.storage.recordings import read_recordings
from evalgate.storage.swap import finish_swap
from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import read_text, shown
from evalgate.util.phrases import clip
from evalgate.util.spool import Spool
from evalgate.util.values import Json, first_of


def _read_json(path: Path, limit: int) -> Json:
    try:
        return pydantic_core.from_json(read_text(path, limit), allow_inf_nan=False)
    except ValueError as error:
        raise _damaged(path, error) from None


def _damaged(path: Path, error: Exception) -> EvalgateError:
    why = str(error)
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        why = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
    return EvalgateError(f"{shown(path)} is damaged, or not evalgate's ({clip(why, 200)}). Make it again.")


def folder_of(path: Path) -> Path | None:
    """The folder of a run, or None for a report that has been taken out of its folder."""
    return path if path.is_dir() else path.parent if path.name == REPORT else None


def beside(path: Path, name: str) -> Path | None:
    folder = folder_of(path)
    return folder / name if folder and (folder / name).is_file() else None


def read_report(path: Path) -> Report:
    if folder := folder_of(path):
        with contextlib.suppress(OSError):
            finish_swap(folder)
    path = path / REPORT if path.is_dir() else path
    data = _read_json(path, limits.REPORT_BYTES)
    version = data.get("format") if isinstance(data, dict) else None
    if isinstance(version, int) and version > report_format.FORMAT:
        raise EvalgateError(
            f"{shown(path)} has format {version}, which is newer than this evalgate reads "
            f"({report_format.FORMAT}). Upgrade evalgate."
        )
    try:
        if version != report_format.FORMAT:
            raise ValueError("it names no `format`")
        return report_format.load(data, Spool())
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise _damaged(path, error) from None


def read_stats(run: Path) -> RunStats:
    if not (path := beside(run, STATS)):
        return RunStats()
    try:
        return RunStats.model_validate(_read_json(path, limits.FILE_BYTES))
    except (ValueError, RecursionError) as error:
        raise _damaged(path, error) from None


def _transcripts(path: Path, case_id: str) -> list[list[Json]]:
    """The transcript of each of a case's trials. They are read on demand, so never for a replayed case."""
    file = beside(path, f"{CASE_FILES}/{case_files.file_stem(case_id)}{case_files.TRANSCRIPT}")
    with contextlib.suppress(EvalgateError):
        if file and isinstance(trials := _read_json(file, limits.FILE_BYTES), list):
            return trials if all(isinstance(each, list) for each in trials) else []
    return []


def _history(path: Path, report: Report) -> tuple[History | None, str]:
    """The run's history, or None and why there is none. A damaged one never ends a run."""
    if not (file := beside(path, HISTORY)):
        return None, "is missing" if beside(path, STATS) else ""
    try:
        return load_history(_read_json(file, limits.FILE_BYTES), report), ""
    except (EvalgateError, ValueError, LookupError, TypeError):
        return None, "is damaged, or of another run or a newer evalgate"


def _day_of(stats: RunStats) -> str:
    with contextlib.suppress(ValueError):
        return datetime.fromisoformat(stats.started or "").date().isoformat()
    return ""


def read_run(path: Path) -> RunRecord:
    """Reads a stored run. `path` is a report, or its folder."""
    report, whole_path = read_report(path), path.absolute()
    stats = read_stats(path)
    return RunRecord(
        replace(report, day=report.day or _day_of(stats)),
        with_case_costs(stats, report),
        read_recordings(beside(path, RECORDINGS)),
        lambda case_id: _transcripts(whole_path, case_id),
        *_history(path, report),
        read_recordings(beside(path, EXPERIMENTS)),
        read_report(base) if stats.base_replaces and (base := beside(path, BASE)) else None,
        read_report(old_cases) if (old_cases := beside(path, OLD_CASES)) else None,
    )


def add_transcripts(path: Path, report: Report) -> None:
    spool = Spool()
    for result in report.results:
        transcripts = _transcripts(path, result.id)
        for trial, transcript in zip(result.trials, transcripts, strict=False):
            trial.transcript = spool.park(transcript)


def read_verdict(path: Path) -> Json:
    """The run's verdict.json, or None if it has none."""
    file = beside(path, VERDICT)
    return _read_json(file, limits.FILE_BYTES) if file else None


def did_pass(path: Path) -> bool:
    verdict = read_verdict(path)
    return verdict is None or first_of(verdict, "verdict") == "pass"
