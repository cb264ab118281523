"""An output folder without a manifest: one of 1.0 or 1.1, or a downloaded artifact."""

import re
from collections.abc import Iterator
from pathlib import Path

from evalgate.storage.folder import (
    CASE_FILES,
    EXPERIMENTS,
    HISTORY,
    JUNIT,
    OUTPUTS,
    PAGE,
    RECORDINGS,
    REPORT,
    STATS,
    SUMMARY,
    VERDICT,
)
from evalgate.util.files.text import beginning_of

_BEGINNINGS = {
    REPORT: r'\{\s*"format": \d+,\s*"suite":',
    VERDICT: r'\{\s*"verdict": "\w+",\s*"reasons":',
    STATS: r'\{\s*"commit":.*"live_calls":',
    SUMMARY: r"### ((✅ [^\n]*: (quality held|passed)|(❌|⚠️) [^\n]*: [a-z\d])[^\n]*"
    r"|[^\n]*: shard \d+ of \d+)\n\n",
    PAGE: r"<!doctype html>.*· evalgate</title>",
    JUNIT: r'<\?xml [^\n]*\n<testsuites (name="[^\n]*skipped="\d+")>\n  <testsuite \1>',
    OUTPUTS: "=== case ",
    HISTORY: r'\{"format":\d+,"runs":',
    **dict.fromkeys((RECORDINGS, EXPERIMENTS), r'\{"key": "[0-9a-f]{40}"'),
}
_CASE_FILE = re.compile(r".*-[0-9a-f]{10}\.(output\.txt|transcript\.json)")


def recognised_files(folder: Path) -> Iterator[Path]:
    for name, beginning in _BEGINNINGS.items():
        if re.match(beginning, beginning_of(folder / name).decode(errors="replace"), re.DOTALL):
            yield folder / name
            if name == REPORT:
                cases = folder.glob(f"{CASE_FILES}/*")
                yield from (path for path in cases if _CASE_FILE.fullmatch(path.name))
