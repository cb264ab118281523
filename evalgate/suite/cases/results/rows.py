"""Scored rows, in any format that cases come in."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from evalgate.core.case import Case
from evalgate.core.score import SCORE, Score
from evalgate.suite.cases.columns import normal
from evalgate.suite.cases.from_rows import id_text, structured, tags_in
from evalgate.suite.cases.results.scored import LONGEST_REASON, ScoredTrial
from evalgate.suite.cases.stored import ANSWER_COLUMNS, answer_in, share_in, trial_in
from evalgate.util.errors import EvalgateError
from evalgate.util.files.rows import read_rows
from evalgate.util.phrases import clip, listed
from evalgate.util.redaction import redact
from evalgate.util.values import Json, as_text, is_blank

_COLUMNS = {*ANSWER_COLUMNS, "score", "scores", "input", "expected", "tags", "reason"}


def score_in(value: Json, reason: Json, name: str, where: str, out_of: float) -> Score:
    return Score(share_in(value, name, where, out_of), clip(as_text(reason), LONGEST_REASON) or None)


def _scores(row: dict[str, Json], where: str, out_of: float) -> dict[str, Score]:
    given = {} if is_blank(row.get(SCORE)) else {SCORE: row[SCORE]}
    given |= structured(row.get("scores"), dict, "scores", where)
    return {
        redact(as_text(name)): score_in(value, row.get("reason"), name, where, out_of)
        for name, value in given.items()
    }


def trials(path: Path, out_of: float) -> Iterator[ScoredTrial]:
    found: dict[str, dict[int, ScoredTrial]] = {}
    for where, cells in read_rows(path, lambda cell: normal(cell[:200]) in _COLUMNS):
        row = {normal(column): cell for column, cell in cells.items()}
        answer = answer_in(row, where)
        scores = {} if answer.error else _scores(row, where, out_of)
        if is_blank(row.get("id")) or not (scores or answer.error):
            filled = listed(column for column in cells if not is_blank(cells[column])) or "nothing"
            raise EvalgateError(
                f"{where}: a result needs an `id`, and a `score`, `scores` or `error`; this row has {filled}."
            )
        case_id, number = id_text(row["id"], where), trial_in(row.get("trial"), where) or 0
        if number in found.setdefault(case_id, {}):
            raise EvalgateError(
                f"{where}: a second result for the case {clip(case_id, 80)!r}. Remove it, "
                "or number them with `trial`."
            )
        given, expected = (None if is_blank(row.get(key)) else row[key] for key in ("input", "expected"))
        tags = tags_in(row.get("tags"), where)
        case = Case(case_id, case_id if given is None else given, expected, tags, origin=where)
        found[case_id][number] = ScoredTrial(case, replace(answer, scores=scores or None))
    return (by_number[number] for by_number in found.values() for number in sorted(by_number))
