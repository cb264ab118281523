"""history.json. What it has for each case is in the order of the report's results, which keeps it small."""

from dataclasses import replace

from pydantic import TypeAdapter

from evalgate.core.history import History
from evalgate.core.report import Report
from evalgate.storage.migrations.history import with_references
from evalgate.util.values import Json, digest, packed

FORMAT = 2


def _cases_digest(report: Report) -> str:
    return digest([result.id for result in report.results])


def dump_history(history: History, report: Report) -> str:
    trials = [history.trials.get(result.id, []) for result in report.results]
    references = [history.references.get(result.id) for result in report.results]
    stored = TypeAdapter(History).dump_python(replace(history, trials={}, references={}))
    of_cases = {"cases": _cases_digest(report), "trials": trials, "references": references}
    return packed({"format": FORMAT, **stored, **of_cases}) + "\n"


def load_history(stored: Json, report: Report) -> History:
    """Reads a history. Raises ValueError, LookupError or TypeError unless it is this report's, and whole."""
    if stored["format"] not in (1, FORMAT):
        raise ValueError(f"it has format {stored['format']}")
    if stored["cases"] != _cases_digest(report):
        raise ValueError("it belongs to another report")
    trials = dict(zip(report.by_id, stored["trials"], strict=True))
    references = {
        key: each for key, each in zip(report.by_id, stored.get("references", ()), strict=False) if each
    }
    history = TypeAdapter(History).validate_python(stored | {"trials": trials, "references": references})
    if not history.runs:
        raise ValueError("it has no runs")
    return with_references(history, report) if stored["format"] == 1 else history
