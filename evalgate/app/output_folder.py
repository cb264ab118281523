"""Writes the output folder."""

import contextlib
import json
import os
import shutil
import signal
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from evalgate.core.check import COMPLETE, Check
from evalgate.core.outcome import Outcome
from evalgate.core.verdict import Verdict
from evalgate.process.commands import STOP_SIGNALS
from evalgate.process.second_core import meanwhile
from evalgate.reporting import markdown
from evalgate.reporting.junit import junit
from evalgate.reporting.page import page
from evalgate.storage import case_files
from evalgate.storage import report as report_format
from evalgate.storage.folder import (
    BASE,
    CASE_FILES,
    EXPERIMENTS,
    FILES,
    HISTORY,
    JUNIT,
    KEPT_BASELINE,
    OLD_CASES,
    OUTPUTS,
    PAGE,
    RECORDINGS,
    REPORT,
    STATS,
    SUMMARY,
    VERDICT,
)
from evalgate.storage.history import dump_history
from evalgate.storage.manifest import own_files, write_manifest
from evalgate.storage.recordings import dump_recordings
from evalgate.storage.swap import ASIDE, finish_swap, swap_in
from evalgate.util.errors import CouldNotRun, EvalgateError
from evalgate.util.files.folder_lock import locked
from evalgate.util.files.text import beginning_of, is_same_place, make_ignored_folder, shown, write_whole
from evalgate.util.redaction import redact_json

MANY_CASES = 500


def _write_verdict(folder: Path, verdict: Verdict) -> None:
    text = json.dumps(redact_json(verdict.as_json()), ensure_ascii=False, indent=2)
    write_whole(folder / VERDICT, [text, "\n"])


def _write_for_people(folder: Path, outcome: Outcome) -> None:
    report = outcome.run.report
    write_whole(folder / SUMMARY, [markdown.summary(outcome)])
    write_whole(folder / PAGE, page(outcome))
    write_whole(folder / OUTPUTS, case_files.outputs_text(report))
    for name, text in case_files.transcript_files(report):
        (folder / CASE_FILES).mkdir(exist_ok=True)
        (folder / CASE_FILES / name).write_bytes(text.encode(errors="replace"))


def _write_outcome(folder: Path, outcome: Outcome) -> None:
    run = outcome.run
    with meanwhile(lambda: _write_for_people(folder, outcome), is_worth_it=run.report.total > MANY_CASES):
        for name, recordings in ((RECORDINGS, run.recordings), (EXPERIMENTS, run.experiment_recordings)):
            if recordings:
                write_whole(folder / name, dump_recordings(recordings))
        write_whole(folder / STATS, [run.stats.model_dump_json(indent=2), "\n"])
        if run.history:
            write_whole(folder / HISTORY, [dump_history(run.history, run.report)])
        for name, report in ((BASE, run.base), (OLD_CASES, run.old_cases)):
            if report:
                write_whole(folder / name, report_format.dump(report))
        write_whole(folder / JUNIT, junit(run.report))
        if outcome.verdict is not None:
            _write_verdict(folder, outcome.verdict)
        write_whole(folder / REPORT, report_format.dump(run.report))


class OutputFolder:
    def __init__(self, path: Path, baseline: Path | None = None) -> None:
        """`baseline` is the one that this run was given, which may be in this very folder."""
        self.path = path
        own = [folder / name for folder in (path, path / KEPT_BASELINE) for name in ("", REPORT)]
        self.holds_baseline = bool(baseline and any(is_same_place(baseline, each) for each in own))
        self._was_given_kept = bool(baseline and KEPT_BASELINE in baseline.parts)

    def check_is_ours(self, inputs: Iterable[Path] = ()) -> None:
        """Refuses to write over a file that only has the name of one of ours, or that the run reads."""
        with self._writing() if (self.path / ASIDE).exists() else contextlib.nullcontext():
            finish_swap(self.path)
        ours = [self.path / name for name in FILES]
        for path in (path for path in inputs if any(is_same_place(path, each) for each in ours)):
            raise EvalgateError(
                f"{shown(path)} would be replaced by the run that reads it. Keep it elsewhere."
            )
        self._refuse(path for path in set(ours) - own_files(self.path) if beginning_of(path))

    def _refuse(self, others: Iterable[Path]) -> None:
        for path in sorted(others):
            raise EvalgateError(
                f"{shown(path)} is not evalgate's, and would be replaced. Give --out a folder of its own."
            )

    def _set_baseline_aside(self) -> None:
        """Keeps a copy of the baseline, so that a failed run does not become the baseline of its rerun."""
        kept = self.path / KEPT_BASELINE
        if self.holds_baseline and not (kept / REPORT).exists():
            (kept / CASE_FILES).mkdir(parents=True, exist_ok=True)
            for transcript in self.path.glob(f"{CASE_FILES}/*{case_files.TRANSCRIPT}"):
                shutil.copyfile(transcript, kept / CASE_FILES / transcript.name)
            for name in (RECORDINGS, STATS, HISTORY, REPORT):
                with (
                    contextlib.suppress(FileNotFoundError),
                    (self.path / name).open(encoding="utf-8", errors="replace", newline="") as lines,
                ):
                    write_whole(kept / name, lines)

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

    @contextlib.contextmanager
    def reserved(self) -> Iterator[None]:
        """Locks the folder for a whole run, and checks that it is writable before anything is paid for."""
        with self._writing(), tempfile.TemporaryFile(dir=self.path, buffering=0) as probe:
            probe.write(b"probe")
        with locked(self.path):
            yield

    def _check_case_files(self, aside: Path) -> None:
        own, cases = own_files(self.path), self.path / CASE_FILES
        if (aside / CASE_FILES).is_dir() and cases.exists():
            taken = set(os.listdir(cases)).intersection(os.listdir(aside / CASE_FILES))
            self._refuse({cases / name for name in taken} - own)

    @contextlib.contextmanager
    def _replacing_run(self, *, ends_baseline: bool = False) -> Iterator[Path]:
        """Gives an empty folder to write to. The old run stays until the new one is whole."""
        with self._writing(), locked(self.path):
            self.check_is_ours()
            for abandoned in self.path.glob(f"{ASIDE}*"):
                shutil.rmtree(abandoned, ignore_errors=True)
            (aside := self.path / ASIDE).mkdir()
            try:
                yield aside
                write_manifest(aside)
                self._check_case_files(aside)
                self._set_baseline_aside()
            except BaseException:
                shutil.rmtree(aside, ignore_errors=True)
                raise
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
            try:
                swap_in(self.path)
            finally:
                signal.pthread_sigmask(signal.SIG_SETMASK, blocked)
            if ends_baseline:
                shutil.rmtree(self.path / KEPT_BASELINE, ignore_errors=True)

    def write_inconclusive(self, suite: str, error: CouldNotRun) -> None:
        with self._replacing_run() as folder:
            _write_verdict(folder, Verdict("inconclusive", [Check(COMPLETE, "undecided", str(error))]))
            write_whole(folder / SUMMARY, [markdown.failure(suite, str(error), inconclusive=True)])

    def write(self, outcome: Outcome) -> None:
        has_passed = bool(outcome.verdict and outcome.verdict.passed) and not self._was_given_kept
        takes_its_place = not outcome.run.why_no_baseline and (has_passed or not self.holds_baseline)
        with self._replacing_run(ends_baseline=takes_its_place) as folder:
            _write_outcome(folder, outcome)

    def fill_from(self, source: Path) -> None:
        """Replaces the folder's run with one that was made elsewhere."""
        with self._replacing_run(ends_baseline=True) as folder:
            shutil.copytree(source, folder, dirs_exist_ok=True)
