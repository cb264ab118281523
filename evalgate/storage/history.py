"""history.json. Its `trials` are in the order of the report's results, which keeps it small."""

from dataclasses import replace

from pydantic import TypeAdapter

from evalgate.core.history import History
from evalgate.core.report import Report
from evalgate.util.values import Json, digest, packed

FORMAT = 1


def _cases_digest(report: Report) -> str:
    return digest([result.id for result in report.results])


def dump_history(history: History, report: Report) -> str:
    trials = [history.trials.get(result.id, []) for result in report.results]
    stored = TypeAdapter(History).dump_python(replace(history, trials={}))
    return packed({"format": FORMAT, **stored, "cases": _cases_digest(report), "trials": trials}) + "\n"


def load_history(stored: Json, report: Report) -> History:
    """Reads a history. Raises ValueError, LookupError or TypeError unless it is this report's, and whole."""
    if stored["format"] != FORMAT:
        raise ValueError(f"it has format {stored['format']}")
    if stored["cases"] != _cases_digest(report):
        raise ValueError("it belongs to another report")
    trials = dict(zip(report.by_id, stored["trials"], strict=True))
    history = TypeAdapter(History).validate_python(stored | {"trials": trials})
    if not history.runs:
        raise ValueError("it has no runs")
    return history
