"""The output folder: writing one, and reading one back as a baseline or a shard."""

import contextlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import pydantic_core
from pydantic import ValidationError

from evalgate.core import limits, report_format
from evalgate.core.baseline import Baseline
from evalgate.core.errors import CouldNotRun, EvalgateError, UnfitBaseline
from evalgate.core.outcome import Outcome
from evalgate.core.redaction import redact, redact_json
from evalgate.core.report import Report
from evalgate.core.spool import fetch, park
from evalgate.core.stats import RunStats
from evalgate.core.values import Json, clip
from evalgate.core.verdict import COMPLETE, Check, Verdict
from evalgate.files.text import make_ignored_folder, read_text, shown, write_whole
from evalgate.llm.recordings import dump_recordings, read_recordings
from evalgate.render import case_files, markdown
from evalgate.render.junit import junit
from evalgate.render.page import page
from evalgate.system.second_core import meanwhile

REPORT, STATS, VERDICT, RECORDINGS = "report.json", "run.json", "verdict.json", "recordings.jsonl"
SUMMARY, PAGE, JUNIT, CASES = "summary.md", "report.html", "junit.xml", "cases"


def default_folder(root: Path, name: str) -> Path:
    return root / "evalgate-out" / name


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


@dataclass(frozen=True)
class StoredRun:
    report: Report
    stats: RunStats
    folder: Path | None  # None for a report that has been taken out of its folder.

    @classmethod
    def read(cls, path: Path) -> "StoredRun":
        path = path / REPORT if path.is_dir() else path
        data = _read_json(path, limits.REPORT_BYTES)
        version = data.get("format") if isinstance(data, dict) else None
        if isinstance(version, int) and version > report_format.FORMAT:
            raise EvalgateError(
                f"{shown(path)} has format {version}, which is newer than this evalgate reads "
                f"({report_format.FORMAT}). Upgrade evalgate."
            )
        folder = path.parent if path.name == REPORT else None
        try:
            if version != report_format.FORMAT:
                raise ValueError("it names no `format`")
            report = report_format.load(data)
            if not folder or not (path := folder / STATS).is_file():
                return cls(report, RunStats(), folder)
            return cls(report, RunStats.model_validate(_read_json(path, limits.FILE_BYTES)), folder)
        except (ValueError, RecursionError) as error:
            raise _damaged(path, error) from None

    def recordings(self) -> dict[str, Json]:
        return read_recordings(self.folder / RECORDINGS if self.folder else None)

    def passed(self) -> bool:
        """By its own verdict, if it has one."""
        if not self.folder or not (self.folder / VERDICT).is_file():
            return True
        verdict = _read_json(self.folder / VERDICT, limits.FILE_BYTES)
        return isinstance(verdict, dict) and verdict.get("verdict") == "pass"

    def transcripts(self) -> Iterator[tuple[str, Json]]:
        for result in self.report.results if self.folder else ():
            assert self.folder
            path = self.folder / CASES / (case_files.file_stem(result.id) + case_files.TRANSCRIPT)
            with contextlib.suppress(EvalgateError):
                if path.is_file() and isinstance(trials := _read_json(path, limits.FILE_BYTES), list):
                    yield result.id, park(trials)


def read_baseline(path: Path) -> Baseline:
    stored = StoredRun.read(path)
    if why := stored.report.why_no_baseline:
        raise UnfitBaseline(shown(path), why)
    return Baseline(stored.report, stored.stats, stored.recordings(), commit=stored.stats.commit)


def _json_text(value: Json, indent: int | None = 2) -> list[str]:
    return [json.dumps(value, ensure_ascii=False, indent=indent), "\n"]


def _write_small(path: str, data: bytes) -> None:
    """With half the system calls of `open`, which counts when there is a file for each case."""
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o666)
    try:
        while data:
            data = data[os.write(descriptor, data) :]
    finally:
        os.close(descriptor)


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def clear(self) -> None:
        """Removes only what evalgate writes, so that an old report cannot pass for a new one."""
        for name in (REPORT, f".{REPORT}", VERDICT, STATS, SUMMARY, PAGE, JUNIT, RECORDINGS):
            with contextlib.suppress(OSError):
                (self.path / name).unlink()
        with contextlib.suppress(OSError), os.scandir(self.path / CASES) as entries:
            for entry in entries:
                if case_files.OURS.fullmatch(entry.name):
                    os.unlink(entry)

    @contextlib.contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            make_ignored_folder(self.path)
            yield
        except OSError as error:
            raise EvalgateError(
                f"The output folder {shown(self.path)} cannot be written: {error.strerror}. "
                "Make room or grant access, or choose another with --out."
            ) from None

    def check_writable(self) -> None:
        """Before anything is paid for."""
        with self._writing():
            write_whole(self.path / ".probe", ["probe"])
            (self.path / ".probe").unlink(missing_ok=True)

    def write_inconclusive(self, suite: str, error: CouldNotRun) -> None:
        verdict = Verdict([Check(COMPLETE, "undecided", redact(str(error)))], [])
        with self._writing():
            write_whole(self.path / VERDICT, _json_text(verdict.as_json()))
            write_whole(self.path / SUMMARY, [markdown.failure(suite, str(error), inconclusive=True)])

    def write(self, outcome: Outcome, recordings: dict[str, Json], transcripts: Mapping[str, Json]) -> None:
        """The report comes last: where it exists, so does the rest."""
        self.clear()
        report, staged = outcome.report, self.path / f".{REPORT}"
        try:
            with self._writing():
                with meanwhile(
                    lambda: self._write_cases(report, transcripts), is_worth_it=report.total > 1000
                ):
                    if recordings:
                        write_whole(self.path / RECORDINGS, dump_recordings(recordings))
                    write_whole(self.path / STATS, [outcome.stats.model_dump_json(indent=2), "\n"])
                    write_whole(self.path / JUNIT, junit(report))
                    write_whole(self.path / PAGE, page(outcome, transcripts))
                    write_whole(self.path / SUMMARY, [markdown.summary(outcome)])
                    if outcome.verdict is not None:
                        write_whole(self.path / VERDICT, _json_text(redact_json(outcome.verdict.as_json())))
                    write_whole(staged, report_format.dump(report))
                staged.replace(self.path / REPORT)
        except BaseException:
            self.clear()
            raise

    def _write_cases(self, report: Report, transcripts: Mapping[str, Json]) -> None:
        folder = self.path / CASES
        folder.mkdir(exist_ok=True)
        for result in report.results:
            stem = f"{folder}/{case_files.file_stem(result.id)}"
            texts = {case_files.OUTPUT: case_files.output_text(result)}
            if result.id in transcripts:
                texts[case_files.TRANSCRIPT] = "".join(_json_text(fetch(transcripts[result.id])))
            for suffix, text in texts.items():
                _write_small(stem + suffix, text.encode(errors="replace"))
