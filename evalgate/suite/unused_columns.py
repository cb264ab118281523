"""Names the columns that look as if they mattered, and reach neither the target nor a scorer.

One that plainly holds checks is an error.
"""

import re
from collections.abc import Iterator

from evalgate.core.case import Case, is_answer_name, may_be_answer, spelling
from evalgate.suite.cases.columns import plain
from evalgate.suite.cases.from_rows import squad_answers
from evalgate.suite.suite import Suite
from evalgate.targets.stored import StoredOutputs
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import count
from evalgate.util.values import as_text, is_blank

_PART_OF_INPUT = re.compile(
    r"choices|options|instructions?|system(prompt)?|(chat)?history|turns|simulateduser"
    r"|(user)?(question|prompt|query)"
)
_BACKGROUND = re.compile(r"context|passage|documents?")
_RIVAL_ANSWER = re.compile(r"gold(label)?|truth|(true|right|final)answer|groundtruth")
_CHECK = re.compile(r"expected.+|retrieval.+|assert(ion)?s?|checks|criteria|must(not)?(contain|include)")

_PLAINLY_A_CHECK = re.compile(
    r"assert(ion)?s|checks|graders|must(not)?(contain|include)|expectedtooluse|finalsessionstate"
)


def _about_column(suite: Suite, case: Case, column: str) -> str | None:
    name, scorers = spelling(column), suite.scorer_set(case).scorers.values()
    value = case.metadata[column]
    is_answer = is_answer_name(column) and case.expected is not None
    is_expected = is_answer and case.expected in (value, squad_answers({column: value}))
    if is_expected or column in case.passed_on or (isinstance(case.input, dict) and column in case.input):
        return None
    is_scored = any(column in scorer.columns_read(case) for scorer in scorers)
    seen = suite.target.columns_seen(case)
    is_background = _BACKGROUND.fullmatch(name) and seen is not None and not is_scored
    is_input = _PART_OF_INPUT.fullmatch(name) or is_background
    if is_input and column not in (seen or ()) and not isinstance(suite.target, StoredOutputs):
        return (
            f"The column {column} is no part of the input. "
            f"Add it with `columns: {{input: [INPUT, {plain(column)}]}}`, "
            f"or leave it in the metadata with `columns: {{metadata: [{plain(column)}]}}`."
        )
    if is_scored:
        return None
    if _PLAINLY_A_CHECK.fullmatch(name):
        scorer = "`{type: tool_calls}`" if name == "expectedtooluse" else "a scorer that reads it"
        raise EvalgateError(
            f"{case.origin}: no scorer applies the checks in the column {column}. Add {scorer}, "
            f"or go without them: `columns: {{metadata: [{plain(column)}]}}`."
        )
    remedy = f"say so: `columns: {{expected: {plain(column)}}}`."
    if case.expected is None and may_be_answer(column) and not _CHECK.fullmatch(name):
        return f"No scorer reads the column {column}. If it is the right answer, {remedy}"
    if _RIVAL_ANSWER.fullmatch(name) and as_text(value) != as_text(case.expected):
        return (
            f"No scorer reads the column {column}, which differs from the expected answer. "
            f"If it is the right one, {remedy}"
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
        first, *more = about_cells
        yield f"{first} So are {count(len(more), 'more cell')}." if more else first
