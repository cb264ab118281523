"""Names the columns that look as if they mattered, and that reach neither the target nor a scorer."""

import re
from collections.abc import Iterator

from evalgate.core.case import Case, is_answer_name, may_be_answer, spelling
from evalgate.suite.cases.columns import plain
from evalgate.suite.cases.from_rows import squad_answers
from evalgate.suite.suite import Suite
from evalgate.targets.stored import StoredOutputs
from evalgate.util.phrases import count
from evalgate.util.values import as_text, is_blank

_PART_OF_INPUT = re.compile(
    r"choices|options|instructions?|system(prompt)?|(chat)?history|turns|simulateduser"
    r"|(user)?(question|prompt|query)"
)
_BACKGROUND = re.compile(r"context|passage|documents?")
_RIVAL_ANSWER = re.compile(r"gold(label)?|truth|(true|right|final)answer|groundtruth")
_CHECK = re.compile(r"expected.+|retrieval.+|assert(ion)?s?|checks|criteria|must(not)?(contain|include)")


def _about_column(suite: Suite, case: Case, column: str) -> str | None:
    name, scorers = spelling(column), suite.scorer_set(case).scorers.values()
    is_expected = is_answer_name(column) and case.expected is not None
    is_expected = is_expected and case.expected in (
        case.metadata[column],
        squad_answers({column: case.metadata[column]}),
    )
    if is_expected or column in case.passed_on or (isinstance(case.input, dict) and column in case.input):
        return None
    is_scored = any(column in scorer.columns_read(case) for scorer in scorers)
    seen = suite.target.columns_seen(case)
    is_input = _PART_OF_INPUT.fullmatch(name) or (
        _BACKGROUND.fullmatch(name) and seen is not None and not is_scored
    )
    if is_input and column not in (seen or ()) and not isinstance(suite.target, StoredOutputs):
        return (
            f"The column {column} is no part of the input. "
            f"Add it with `columns: {{input: [INPUT, {plain(column)}]}}`, "
            f"or leave it in the metadata with `columns: {{metadata: [{plain(column)}]}}`."
        )
    if is_scored:
        return None
    if case.expected is None and may_be_answer(column) and not _CHECK.fullmatch(name):
        remedy = f"If it is the right answer, say so: `columns: {{expected: {plain(column)}}}`."
        return f"No scorer reads the column {column}. {remedy}"
    if _RIVAL_ANSWER.fullmatch(name) and as_text(case.metadata[column]) != as_text(case.expected):
        return (
            f"No scorer reads the column {column}, which differs from the expected answer. "
            f"If it is the right one, say so: `columns: {{expected: {plain(column)}}}`."
        )
    if _CHECK.fullmatch(name) or (is_answer_name(column) and name.endswith("answers")):
        hidden = ", and the target does not see it" if is_answer_name(column) else ""
        return f"No scorer reads the column {column}{hidden}."
    return None


def column_warnings(suite: Suite) -> Iterator[str]:
    firsts: dict[str, Case] = {}
    for case in suite.cases:
        for column, value in case.metadata.items():
            if column not in firsts and not is_blank(value):
                firsts[column] = case
    yield from filter(None, (_about_column(suite, case, column) for column, case in firsts.items()))
    if about_cells := [warning for case in suite.cases for warning in case.warnings]:
        yield about_cells[0] + (
            f" So are {count(len(about_cells) - 1, 'more cell')}." if about_cells[1:] else ""
        )
