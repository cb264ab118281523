"""The files of a run, and where runs are kept on a laptop."""

from pathlib import Path

PARENT = "evalgate-out"
REPORT, STATS, VERDICT, RECORDINGS = "report.json", "run.json", "verdict.json", "recordings.jsonl"
SUMMARY, PAGE, JUNIT, CASE_FILES = "summary.md", "report.html", "junit.xml", "cases"
HISTORY, EXPERIMENTS, OUTPUTS = "history.json", "experiments.jsonl", "outputs.txt"
BASE, OLD_CASES = "base.json", "old-cases.json"
KEPT_BASELINE = ".evalgate-baseline"
# In the order of writing: where the last exists, so does the rest.
FILES = (
    STATS,
    HISTORY,
    BASE,
    OLD_CASES,
    VERDICT,
    RECORDINGS,
    EXPERIMENTS,
    SUMMARY,
    PAGE,
    JUNIT,
    OUTPUTS,
    REPORT,
)


def default_folder(root: Path, name: str) -> Path:
    return root / PARENT / name


def pulled_name(suite: str, pull_request: int | None = None, *, is_baseline: bool = False) -> str:
    parts = [suite, pull_request and f"pr-{pull_request}", is_baseline and "baseline"]
    return "-".join(part for part in parts if isinstance(part, str))
