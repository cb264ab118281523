"""Takes a label from a sheet of `evalgate label` back to the very trial that the gate's judge saw."""

import json
from dataclasses import replace

from evalgate.core.case import EXACT_COLUMN, Case, Label
from evalgate.core.trace import Trace
from evalgate.suite.definitions import defined
from evalgate.util.errors import EvalgateError
from evalgate.util.values import Json, as_text


def _unless_edited(exact: Json, cell: Json) -> Json:
    return exact if as_text(exact).split() == as_text(cell).split() else cell


def with_its_trial(label: Label) -> Label:
    """What people have corrected in the sheet counts. A label from elsewhere stays as it is."""
    cells = label.case.metadata
    text = "".join(as_text(cells[name])[1:-1] for name in cells if name.startswith(EXACT_COLUMN))
    if not text:
        return label
    try:
        exact, row = json.loads(text), label.case
        trace = Trace.from_json(exact["trace"])
        given = exact["input"] if trace.ended else _unless_edited(exact["input"], row.input)
        case = Case(row.id, given, _unless_edited(exact["expected"], row.expected), origin=row.origin)
        case = defined(case, exact["definition"])
        case = replace(case, rubric=_unless_edited(case.rubric, row.rubric))
        return replace(label, case=case, output=_unless_edited(exact["output"], label.output), trace=trace)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise EvalgateError(
            f"{label.case.origin}: the column {EXACT_COLUMN}1 has been edited. Restore it, or empty it."
        ) from None
