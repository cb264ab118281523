"""Reads an output folder back, as a baseline or a shard."""

import contextlib
from dataclasses import dataclass
from pathlib import Path

import pydantic_core
from pydantic import ValidationError

from evalgate.config.file import find_config, peek_name
from evalgate.files.text import read_text, shown
from evalgate.formats import case_files
from evalgate.formats import report as report_format
from evalgate.model.baseline import Baseline, UnfitBaseline
from evalgate.model.report import Report
from evalgate.model.run import RunRecord, Transcripts
from evalgate.model.stats import RunStats
from evalgate.pipeline.output_folder import (
    CASES,
    KEPT_BASELINE,
    RECORDINGS,
    REPORT,
    STATS,
    VERDICT,
    default_folder,
)
from evalgate.replay.recordings import read_recordings
from evalgate.support import limits
from evalgate.support.errors import EvalgateError
from evalgate.support.spool import Spool
from evalgate.support.values import Json, clip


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
    """None for a report that has been taken out of its folder."""
    return path if path.is_dir() else path.parent if path.name == REPORT else None


def find_run(path: Path) -> Path:
    """`path` is a report or its folder, or else a suite's eval.yml or its folder."""
    config = find_config(path)
    if config.suffix in (".yml", ".yaml") and config.is_file() and not (path / REPORT).is_file():
        path = default_folder(config.parent, peek_name(config))
    if not (path.is_file() or (path / REPORT).is_file()):
        raise EvalgateError(
            f"There is no report at {shown(path)}. Make one with `evalgate run`, or give a run's folder."
        )
    return path


def _beside(path: Path, name: str) -> Path | None:
    folder = folder_of(path)
    return folder / name if folder and (folder / name).is_file() else None


def read_report(path: Path, spool: Spool) -> Report:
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
        return report_format.load(data, spool)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        raise _damaged(path, error) from None


def _read_stats(path: Path | None) -> RunStats:
    if path is None:
        return RunStats()
    try:
        return RunStats.model_validate(_read_json(path, limits.FILE_BYTES))
    except (ValueError, RecursionError) as error:
        raise _damaged(path, error) from None


@dataclass(frozen=True)
class _StoredTranscripts(Transcripts):
    """Each is read when it is asked for, which a case that was replayed never is."""

    path: Path

    def of_each_trial(self, case_id: str) -> list[list[Json]]:
        file = _beside(self.path, f"{CASES}/{case_files.file_stem(case_id)}{case_files.TRANSCRIPT}")
        with contextlib.suppress(EvalgateError):
            if file and isinstance(trials := _read_json(file, limits.FILE_BYTES), list):
                return trials if all(isinstance(each, list) for each in trials) else []
        return []

    def of(self, case_id: str) -> list[Json] | None:
        return next(iter(self.of_each_trial(case_id)), None)


def read_run(path: Path, spool: Spool) -> RunRecord:
    """`path` is a report, or its folder."""
    return RunRecord(
        read_report(path, spool),
        _read_stats(_beside(path, STATS)),
        read_recordings(_beside(path, RECORDINGS), spool),
        _StoredTranscripts(path.absolute()),
    )


def add_transcripts(path: Path, report: Report, spool: Spool) -> None:
    for result in report.results:
        transcripts = _StoredTranscripts(path).of_each_trial(result.id)
        for trial, transcript in zip(result.trials, transcripts, strict=False):
            trial.transcript = spool.park(transcript)


def did_pass(path: Path) -> bool:
    """By its own verdict, if it has one."""
    if not (file := _beside(path, VERDICT)):
        return True
    verdict = _read_json(file, limits.FILE_BYTES)
    return isinstance(verdict, dict) and verdict.get("verdict") == "pass"


def _kept_baseline(path: Path) -> Path | None:
    return _beside(path, f"{KEPT_BASELINE}/{REPORT}")


def check_is_no_failed_attempt(path: Path) -> None:
    """For a baseline in the output folder: it may be this very change, which fell against another one."""
    verdict = _beside(path, VERDICT)
    if (
        verdict
        and not _kept_baseline(path)
        and not did_pass(path)
        and _read_stats(_beside(path, STATS)).history
    ):
        raise EvalgateError(
            f"The run in {shown(verdict.parent)} did not pass against its baseline, and so cannot be the "
            "baseline of its own rerun. Give that baseline again, or pass --accept."
        )


def read_baseline(path: Path) -> Baseline:
    """Of a folder whose run did not pass against the one before it there, it is still that one."""
    run = read_run(_kept_baseline(path) or path, Spool())
    if why := run.why_no_baseline:
        raise UnfitBaseline(shown(path), why, run.report)
    return Baseline(run, commit=run.stats.commit)
