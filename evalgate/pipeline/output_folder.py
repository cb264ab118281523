"""Writes the output folder."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path

from evalgate.core import report_format
from evalgate.core.errors import CouldNotRun, EvalgateError
from evalgate.core.outcome import Outcome
from evalgate.core.redaction import redact, redact_json
from evalgate.core.report import Report
from evalgate.core.values import Json
from evalgate.core.verdict import COMPLETE, Check, Verdict
from evalgate.files.text import make_ignored_folder, shown, write_whole
from evalgate.llm.recordings import dump_recordings
from evalgate.render import case_files, markdown
from evalgate.render.junit import junit
from evalgate.render.page import page

REPORT, STATS, VERDICT, RECORDINGS = "report.json", "run.json", "verdict.json", "recordings.jsonl"
SUMMARY, PAGE, JUNIT, CASES = "summary.md", "report.html", "junit.xml", "cases"


def default_folder(root: Path, name: str) -> Path:
    return root / "evalgate-out" / name


def _json_text(value: Json, indent: int | None = 2) -> list[str]:
    return [json.dumps(value, ensure_ascii=False, indent=indent), "\n"]


class OutputFolder:
    def __init__(self, path: Path) -> None:
        self.path = path

    def clear(self) -> None:
        """Removes only what evalgate writes, so that an old report cannot pass for a new one."""
        for name in (REPORT, VERDICT, STATS, SUMMARY, PAGE, JUNIT, RECORDINGS):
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

    def write(self, outcome: Outcome) -> None:
        """The report comes last: where it exists, so does the rest."""
        self.clear()
        run = outcome.run
        try:
            with self._writing():
                self._write_cases(run.report)
                if run.recordings:
                    write_whole(self.path / RECORDINGS, dump_recordings(run.recordings))
                write_whole(self.path / STATS, [run.stats.model_dump_json(indent=2), "\n"])
                write_whole(self.path / JUNIT, junit(run.report))
                write_whole(self.path / PAGE, page(outcome))
                write_whole(self.path / SUMMARY, [markdown.summary(outcome)])
                if outcome.verdict is not None:
                    write_whole(self.path / VERDICT, _json_text(redact_json(outcome.verdict.as_json())))
                write_whole(self.path / REPORT, report_format.dump(run.report))
        except BaseException:
            self.clear()
            raise

    def _write_cases(self, report: Report) -> None:
        (self.path / CASES).mkdir(exist_ok=True)
        for result in report.results:
            for name, text in case_files.files_of(result):
                with open(f"{self.path}/{CASES}/{name}", "wb") as file:
                    file.write(text.encode(errors="replace"))
