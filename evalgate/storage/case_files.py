"""The outputs as text, and a file for each case's transcript, so that `diff -r` of two runs is useful."""

import hashlib
import json
import re
from collections.abc import Iterator

from evalgate.core.report import Report
from evalgate.core.result import CaseResult
from evalgate.core.trial import Trial

TRANSCRIPT = ".transcript.json"
_UNSAFE = re.compile(r"[^A-Za-z0-9_]+")


def file_stem(case_id: str) -> str:
    """A case's file name. The hash keeps ids apart that differ only in letter case or unsafe characters."""
    readable = _UNSAFE.sub("-", case_id[:60]).strip("-") or "case"
    return f"{readable}-{hashlib.sha256(case_id.encode(errors='replace')).hexdigest()[:10]}"


def _trial_text(trial: Trial) -> str:
    output = trial.output
    text = output if isinstance(output, str | None) else json.dumps(output, ensure_ascii=False, indent=2)
    return ("" if text is None else f"{text}\n") + (f"[{trial.error}]\n" if trial.error else "")


def _output_text(result: CaseResult) -> str:
    if len(result.trials) == 1:
        return _trial_text(result.trials[0])
    return "".join(f"--- trial {number} ---\n{_trial_text(t)}" for number, t in enumerate(result.trials))


def outputs_text(report: Report) -> Iterator[str]:
    return (f"=== case {result.id} ===\n{_output_text(result)}" for result in report.results)


def transcript_files(report: Report) -> Iterator[tuple[str, str]]:
    """Each file's name and text."""
    for result in report.results:
        if any(trial.transcript for trial in result.trials):
            transcripts = [trial.transcript.get() if trial.transcript else [] for trial in result.trials]
            text = json.dumps(transcripts, ensure_ascii=False, indent=2) + "\n"
            yield file_stem(result.id) + TRANSCRIPT, text
