"""`evalgate label`: outputs for people to score, as the CSV that `calibrate` reads."""

import csv
import io
import itertools
import json
import random
from collections.abc import Sequence

from evalgate.core.case import EXACT_COLUMN
from evalgate.core.conversation import as_dialogue, calls_as_text
from evalgate.core.result import CaseResult
from evalgate.core.trace import document_line
from evalgate.core.trial import Trial
from evalgate.util.files.tables import as_cell
from evalgate.util.values import Json, first_of, is_blank, without_nulls

_LEFT_BLANK = ("score", "note")
LONGEST_CELL = 30_000  # Excel holds 32,767 characters.


def to_label(results: Sequence[CaseResult], size: int) -> list[tuple[CaseResult, Trial]]:
    """Picks outputs to label, shuffled, with passes and failures as even as can be: kappa needs both."""
    chance = random.Random(0)
    kinds: dict[bool, list[tuple[CaseResult, Trial]]] = {False: [], True: []}
    for result in results:
        for trial, grade in zip(result.trials, result.grades, strict=True):
            if not trial.is_error and not is_blank(trial.output):
                kinds[bool(grade and grade.passed)].append((result, trial))
                break
    turns = itertools.zip_longest(*(chance.sample(kind, len(kind)) for kind in kinds.values()))
    chosen = [each for turn in turns for each in turn if each][:size]
    return chance.sample(chosen, len(chosen))


def _row(result: CaseResult, trial: Trial) -> dict[str, Json]:
    trace = trial.trace
    rubrics = {trial.detail(name, "rubric"): None for name in trial.scores}
    own = first_of(result.definition, "rubric") or trial.detail("correctness", "rubric")
    return {
        "id": result.id,
        "input": as_dialogue(trace.messages[:-1]) if trace.ended and trace.messages else result.input,
        "context": "\n".join(map(document_line, trace.context or ())),
        "expected": result.expected,
        "rubric": own,
        "criteria": "\n".join(each for each in rubrics if each and each != own),
        "tools": calls_as_text(trace.tool_calls or []),
        "output": trial.output,
    }


def _exact(result: CaseResult, trial: Trial) -> dict[str, str]:
    """What `calibrate` needs to ask a judge just as the gate did, unless the other columns have it all."""
    trace, definition = trial.trace, result.definition or {}
    seen = without_nulls({"tool_calls": trace.tool_calls or None, "context": trace.context})
    seen |= {"messages": trace.messages, "ended": trace.ended} if trace.ended else {}
    values = {"input": result.input, "expected": result.expected, "output": trial.output}
    are_plain = all(
        each is None or each == as_cell(each).strip().replace("\r", "") for each in values.values()
    )
    if are_plain and not (seen or definition.keys() - {"rubric"}):
        return {}
    text = json.dumps(values | {"definition": definition, "trace": seen})
    pieces = range(0, len(text), LONGEST_CELL)
    return {
        f"{EXACT_COLUMN}{number}": f"~{text[at : at + LONGEST_CELL]}~" for number, at in enumerate(pieces, 1)
    }


def label_sheet(chosen: Sequence[tuple[CaseResult, Trial]]) -> str:
    rows = [{column: as_cell(value) for column, value in _row(*each).items()} for each in chosen]
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    exact = [_exact(*each) for each in chosen]
    text = io.StringIO("\ufeff")  # Without that mark, Excel reads UTF-8 as something else.
    text.seek(1)
    writer = csv.DictWriter(
        text, [columns[0], *max(exact, key=len), *columns[1:], *_LEFT_BLANK], extrasaction="ignore"
    )
    writer.writeheader()
    writer.writerows(row | own for row, own in zip(rows, exact, strict=True))
    return text.getvalue()
