"""`evalgate label`: outputs for people to score, as the CSV that `calibrate` reads."""

import csv
import io
import itertools
import random
from collections.abc import Sequence

from evalgate.core.conversation import as_dialogue
from evalgate.core.result import CaseResult
from evalgate.core.trace import document_line
from evalgate.core.trial import Trial
from evalgate.util.values import Json, as_text, is_blank

_LEFT_BLANK = ("score", "note")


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


def _cell(value: Json) -> str:
    """A value as a CSV cell. A leading space keeps a spreadsheet from taking it for a formula."""
    text = as_text(value)
    return f" {text}" if text.startswith(("=", "+", "-", "@", "\t", "\r")) else text


def _row(result: CaseResult, trial: Trial) -> dict[str, Json]:
    trace = trial.trace
    rubrics = (trial.detail(name, "rubric") for name in trial.scores)
    return {
        "id": result.id,
        "input": as_dialogue(trace.messages[:-1]) if trace.ended and trace.messages else result.input,
        "context": "\n".join(map(document_line, trace.context or ())),
        "expected": result.expected,
        "rubric": next(filter(None, rubrics), None),
        "output": trial.output,
    }


def label_sheet(chosen: Sequence[tuple[CaseResult, Trial]]) -> str:
    rows = [{column: _cell(value) for column, value in _row(*each).items()} for each in chosen]
    columns = [column for column in rows[0] if any(row[column] for row in rows)]
    text = io.StringIO("\ufeff")  # Without that mark, Excel reads UTF-8 as something else.
    text.seek(1)
    writer = csv.DictWriter(text, [*columns, *_LEFT_BLANK], extrasaction="ignore")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()
