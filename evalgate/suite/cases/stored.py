"""Files of outputs: recorded ones for the `outputs` target, and ones that people have scored."""

import math
from collections.abc import Iterator, Mapping
from pathlib import Path

from evalgate.core.answer import ANSWER_KEYS, Answer, StoredAnswers
from evalgate.core.case import Label, spelling
from evalgate.core.score import share_of
from evalgate.core.trace import REPORTED_FIELDS
from evalgate.process.fields import Fields
from evalgate.providers.dialects.dialogue import reported_trace
from evalgate.providers.dialects.parts import tool_call
from evalgate.suite.cases.columns import Columns, normal
from evalgate.suite.cases.from_rows import fields_of, id_text, structured
from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.rows import read_rows
from evalgate.util.files.text import shown
from evalgate.util.phrases import clip, listed
from evalgate.util.spool import Spool
from evalgate.util.values import Json, as_text, is_blank

ANSWER_COLUMNS = {"id", "trial", *ANSWER_KEYS}
LABEL_FIELDS = ("output", "score", "scorer", "note")
PAIR_FIELDS = ("output_1", "output_2", "winner")
_WINNER_COLUMNS = ("human", "label", "preference")
# As a score for the second output.
_WINNERS = {"1": 0.0, "first": 0.0, "output_1": 0.0, "tie": 0.5, "2": 1.0, "second": 1.0, "output_2": 1.0}


def trial_in(value: Json, where: str) -> int | None:
    if is_blank(value):
        return None
    text = as_text(value).strip().removesuffix(".0")
    if not text.isdecimal():
        raise EvalgateError(f"{where}: `trial` should be a whole number from 0, not {clip(text, 40)!r}.")
    return int(text)


def _traced(value: Json, name: str, where: str) -> Json:
    """Reads a trace field, whose list may be JSON text. Any other text is one piece of context."""
    if is_blank(value):
        return None
    if name == "context" and not (isinstance(value, str) and value.lstrip().startswith(('["', "[{", "[]"))):
        return value
    return structured(value, list, name, where)


def answer_in(row: dict[str, Json], where: str) -> Answer:
    try:
        reported = {name: _traced(row[name], name, where) for name in REPORTED_FIELDS if name in row}
        trace = reported_trace(reported)
    except ValueError as problem:
        raise EvalgateError(f"{where}: {problem}.") from None
    output = row.get("output")
    if is_blank(output) and trace.messages is not None:
        said = [message["content"] for message in trace.messages if message["role"] == "assistant"]
        calls = [tool_call(call) for call in trace.tool_calls or ()]
        output = next(filter(None, reversed(said)), calls or None)
    said_no = as_text(row.get("error")).strip().lower() in ("", "false", "null")
    error = None if said_no else as_text(row["error"])
    return Answer(output, error, trace, structured(row.get("usage"), dict, "usage", where) or None)


def read_answers(path: Path, fields: Fields | None = None) -> StoredAnswers:
    answers: StoredAnswers = {}
    spool = Spool()
    has_own_output = bool(fields and fields.output)
    for where, cells in read_rows(path, lambda cell: normal(cell[:200]) in ANSWER_COLUMNS):
        row = {normal(column): cell for column, cell in cells.items()}
        if is_blank(row.get("id")) or not (has_own_output or row.keys() & {"output", "error", "messages"}):
            raise EvalgateError(
                f"{where}: a recorded output needs `id` and `output`; this row has {listed(cells)}."
            )
        case_id, trial = id_text(row["id"], where), trial_in(row.get("trial"), where)
        trials = answers.setdefault(case_id, {})
        if (trial or 0) > limits.TRIALS:
            raise EvalgateError(
                f"{where}: `trial` is over the limit of {limits.TRIALS}. Number each case's own."
            )
        if trial in trials:
            raise EvalgateError(
                f"{where}: a second output for the case {clip(case_id, 80)!r}. Remove it, "
                "or number them with `trial`."
            )
        answer = answer_in(row, where)
        trials[trial] = spool.park(fields.stored_answer(cells, answer) if fields else answer)
    if not answers:
        raise EvalgateError(f"{shown(path)} holds no outputs. Add rows with `id` and `output`.")
    first = min((trial for trials in answers.values() for trial in trials if trial is not None), default=0)
    for case_id, trials in answers.items() if first else ():  # People count from 1.
        answers[case_id] = {trial and trial - first: each for trial, each in trials.items()}
    return answers


def share_in(value: Json, column: str, where: str, out_of: float | None = None) -> float:
    """Reads a score as a share from 0 to 1. `out_of` is the scale of a file of results."""
    text = as_text(value).strip().lower()
    try:
        score = float({"true": f"{out_of or 1}", "false": "0"}.get(text, text.replace(",", ".")))
    except ValueError:
        score = math.nan
    if out_of and 0 <= score < math.inf:
        return share_of(score, out_of, f"{where}: `{column}`", "`target`")
    if not 0 <= score <= 1:
        raise EvalgateError(
            f"{where}: `{column}` should be a number from 0 to 1, such as 0.5, not {clip(text, 40)!r}."
        )
    return score


def read_labels(path: Path, mapped: Mapping[str, str] | None = None) -> Iterator[Label]:
    """Reads the outputs that people have scored, and skips rows without a score."""
    columns = Columns(mapped, LABEL_FIELDS)
    for where, row in read_rows(path, columns.is_column):
        case, fields = fields_of(row, columns, where)
        if "score" not in fields and "score" not in (mapped or {}):
            raise EvalgateError(
                f"{where}: a labelled output needs the column `score`; this row has {listed(row, 12)}."
            )
        if not is_blank(fields.get("score")):
            scorer, note = (as_text(fields.get(field)).strip() or None for field in ("scorer", "note"))
            yield Label(case, fields.get("output"), share_in(fields["score"], "score", where), scorer, note)
    columns.check_all_found(shown(path))


def holds_pairs(path: Path, mapped: Mapping[str, str]) -> bool:
    columns = Columns(mapped, LABEL_FIELDS + PAIR_FIELDS)
    first = next(iter(read_rows(path, columns.is_column)), None)
    return "output_1" in mapped or bool(first and "output1" in map(spelling, first[1]))


def read_labelled_pairs(path: Path, mapped: Mapping[str, str]) -> Iterator[Label]:
    """Reads pairs as labels, each with both outputs and the second one's score against the first."""
    columns = Columns(mapped, PAIR_FIELDS)
    for where, row in read_rows(path, columns.is_column):
        case, fields = fields_of(row, columns, where)
        named = [column for column in case.metadata if spelling(column) in _WINNER_COLUMNS]
        if "winner" not in fields and len(named) == 1:
            fields["winner"] = case.metadata[named[0]]
        if missing := [field for field in PAIR_FIELDS if field not in fields]:
            raise EvalgateError(
                f"{where}: a labelled pair needs the column `{missing[0]}`; this row has {listed(row, 12)}. "
                f"Map it: --columns {missing[0]}=NAME"
            )
        if not (winner := normal(as_text(fields["winner"])).removesuffix(".0")):
            continue
        if winner not in _WINNERS:
            raise EvalgateError(f"{where}: the winner should be 1, 2 or tie, not {clip(winner, 40)!r}.")
        yield Label(case, [fields["output_1"], fields["output_2"]], _WINNERS[winner])
    columns.check_all_found(shown(path))
