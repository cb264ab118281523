"""Writes the output folder."""

import contextlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from evalgate.files.text import is_same_place, make_ignored_folder, shown, whole_file, write_whole
from evalgate.formats import case_files
from evalgate.formats import report as report_format
from evalgate.formats.folder_names import PARENT
from evalgate.model.outcome import Outcome
from evalgate.model.report import Report
from evalgate.model.verdict import COMPLETE, Check, Verdict
from evalgate.render import markdown
from evalgate.render.junit import junit
from evalgate.render.page import page
from evalgate.replay.recordings import dump_recordings
from evalgate.support.errors import CouldNotRun, EvalgateError
from evalgate.support.redaction import redact, redact_json
from evalgate.support.values import Json
from evalgate.system.second_core import meanwhile

REPORT, STATS, VERDICT, RECORDINGS = "report.json", "run.json", "verdict.json", "recordings.jsonl"
SUMMARY, PAGE, JUNIT, CASES = "summary.md", "report.html", "junit.xml", "cases"
KEPT_BASELINE = ".evalgate-baseline"
MANY_CASES = 1000  # Their files take as long to write as all the rest.
# How each file of a run begins. The report comes first, since the others count only beside it.
_BEGINNINGS = {
    REPORT: r'\{\s*"format": \d+,\s*"suite":',
    VERDICT: r'\{\s*"verdict": "\w+",\s*"reasons":',
    STATS: r'\{\s*"commit":.*"live_calls":',
    SUMMARY: r"### ((✅ [^\n]*: (quality held|passed)|(❌|⚠️) [^\n]*: [a-z\d])[^\n]*"
    r"|[^\n]*: shard \d+ of \d+)\n\n",
    PAGE: r"<!doctype html>.*· evalgate</title>",
    JUNIT: r'<\?xml [^\n]*\n<testsuites (name="[^\n]*skipped="\d+")>\n  <testsuite \1>',
    RECORDINGS: r'\{"key": "[0-9a-f]{40}"',
}
FILES = tuple(_BEGINNINGS)


def default_folder(root: Path, name: str) -> Path:
    return root / PARENT / name


def _json_text(value: Json, indent: int | None = 2) -> list[str]:
    return [json.dumps(value, ensure_ascii=False, indent=indent), "\n"]


class OutputFolder:
    def __init__(self, path: Path, baseline: Path | None = None) -> None:
        """`baseline` is the one that this run was given, which may be in this very folder."""
        self.path = path
        own = [folder / name for folder in (path, path / KEPT_BASELINE) for name in ("", REPORT)]
        self.holds_baseline = bool(baseline and any(is_same_place(baseline, each) for each in own))
        self._was_given_kept = bool(baseline and KEPT_BASELINE in baseline.parts)

    def is_output(self, file: Path) -> bool:
        folder = self.path.resolve()
        if file.parent == folder / CASES:
            return bool(case_files.OURS.fullmatch(file.name))
        return file.parent == folder and (file.name in _BEGINNINGS or file.name == ".gitignore")

    def check_is_ours(self) -> None:
        """Refuses to write over a file that only has the name of one of ours."""
        for name, beginning in () if self.path.resolve().parent.name == PARENT else _BEGINNINGS.items():
            with contextlib.suppress(OSError), (self.path / name).open("rb") as file:
                if (text := file.read(2000).decode(errors="replace")) and not re.match(
                    beginning, text, re.DOTALL
                ):
                    raise EvalgateError(
                        f"{shown(self.path / name)} is not evalgate's, and a run would replace it. "
                        "Give --out a folder of its own."
                    )

    def clear(self) -> None:
        """So that an old report cannot pass for a new one. A baseline stays until the new one is there."""
        self.check_is_ours()
        if not self.holds_baseline:
            self._remove_run()
            shutil.rmtree(self.path / KEPT_BASELINE, ignore_errors=True)

    def _remove_run(self) -> None:
        for name in _BEGINNINGS:
            for path in (self.path / name, *self.path.glob(f".{name}.*.partial")):
                with contextlib.suppress(OSError):
                    path.unlink()
        with contextlib.suppress(OSError), os.scandir(self.path / CASES) as entries:
            for entry in entries:
                if case_files.OURS.fullmatch(entry.name):
                    os.unlink(entry)

    def _set_baseline_aside(self) -> None:
        """A run that does not pass must not become the baseline of its own rerun."""
        kept = self.path / KEPT_BASELINE
        if self.holds_baseline and not (kept / REPORT).exists():
            (kept / CASES).mkdir(parents=True, exist_ok=True)
            for transcript in self.path.glob(f"{CASES}/*{case_files.TRANSCRIPT}"):
                shutil.copyfile(transcript, kept / CASES / transcript.name)
            for name in (RECORDINGS, STATS, REPORT):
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

    def check_writable(self) -> None:
        """Before anything is paid for."""
        with self._writing(), tempfile.TemporaryFile(dir=self.path, buffering=0) as probe:
            probe.write(b"probe")

    def write_inconclusive(self, suite: str, error: CouldNotRun) -> None:
        verdict = Verdict([Check(COMPLETE, "undecided", redact(str(error)))], [])
        with self._writing():
            self._set_baseline_aside()
            self._remove_run()
            write_whole(self.path / VERDICT, _json_text(verdict.as_json()))
            write_whole(self.path / SUMMARY, [markdown.failure(suite, str(error), inconclusive=True)])

    def write(self, outcome: Outcome) -> None:
        """The report comes last: where it exists, so does the rest."""
        self.check_is_ours()
        run = outcome.run
        with self._writing():
            self._set_baseline_aside()
        self._remove_run()
        try:
            with (
                self._writing(),
                whole_file(self.path / REPORT) as report_file,
                meanwhile(lambda: self._write_cases(run.report), is_worth_it=run.report.total > MANY_CASES),
            ):
                self._write_beside_report(outcome)
                report_file.writelines(report_format.dump(run.report))
        except BaseException:
            self._remove_run()
            raise
        if not self.holds_baseline or (
            outcome.verdict
            and outcome.verdict.passed
            and not run.why_no_baseline
            and not self._was_given_kept
        ):
            shutil.rmtree(self.path / KEPT_BASELINE, ignore_errors=True)

    def _write_beside_report(self, outcome: Outcome) -> None:
        run = outcome.run
        if run.recordings:
            write_whole(self.path / RECORDINGS, dump_recordings(run.recordings))
        write_whole(self.path / STATS, [run.stats.model_dump_json(indent=2), "\n"])
        write_whole(self.path / JUNIT, junit(run.report))
        write_whole(self.path / PAGE, page(outcome))
        write_whole(self.path / SUMMARY, [markdown.summary(outcome)])
        if outcome.verdict is not None:
            write_whole(self.path / VERDICT, _json_text(redact_json(outcome.verdict.as_json())))

    def fill_from(self, source: Path) -> None:
        """With a run that was made elsewhere."""
        self.clear()
        with self._writing():
            shutil.copytree(source, self.path, dirs_exist_ok=True)

    def _write_cases(self, report: Report) -> None:
        (self.path / CASES).mkdir(exist_ok=True)
        for result in report.results:
            for name, text in case_files.files_of(result):
                with open(f"{self.path}/{CASES}/{name}", "wb") as file:
                    file.write(text.encode(errors="replace"))
