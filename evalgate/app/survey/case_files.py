"""Finds the files of cases, how their columns are to be read, and the scorers that suit them."""

import contextlib
import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalgate.app.survey.repository import Repository
from evalgate.core.case import Case, column_named, may_be_answer, spelling
from evalgate.suite.cases.columns import Columns
from evalgate.suite.cases.from_rows import fields_of, is_code, likeliest_input
from evalgate.util.errors import EvalgateError
from evalgate.util.files.rows import read_rows
from evalgate.util.values import Json, as_text

MAX_FILES, MAX_ROWS, MAX_BYTES = 20, 100, 1_000_000
_FILES = re.compile(
    r"(?i)(eval|case|golden|truth|question|data|test|qa|bench|example).*\.(jsonl?|csv|tsv|ya?ml|xlsx)$"
)
_ASKS = re.compile(r"(?i)input|question|query|prompt|utterance|\bnl|natural|text|message|request")
_NO_CASES = re.compile(r"(?i)(^|/)\.|result|output|schema|config|lock")
RELEVANT = {"name": "relevant", "description": "It answers the question, to the point and without refusing."}


@dataclass
class CaseFile:
    name: str
    columns: dict[str, str]
    cases: list[Case]

    def has(self, column: str) -> bool:
        return all(column_named(case, column) for case in self.cases)

    def scorers(self, *, has_context: bool) -> list[Json]:
        """Plain ones wherever those can tell, since they cost nothing."""
        expected = [case.expected for case in self.cases if case.expected is not None]
        found: list[Json] = [{"type": "retrieval"}] if has_context and self.has("expected_ids") else []
        found += [{"type": "tool_calls"}] if self.has("expected_calls") else []
        if all(case.scorers for case in self.cases):
            return found
        if len(expected) < len(self.cases):
            is_told = all(case.rubric or case.expected is not None for case in self.cases)
            return [
                *found,
                {"type": "correctness"} if is_told else {"type": "rubric", "criteria": [RELEVANT]},
            ]
        if all(isinstance(each, dict) for each in expected):
            return [*found, {"type": "json"}]
        texts = {f" {as_text(each).casefold()} " for each in expected}
        if 2 * len(texts) <= len(expected) and any(one in other for one in texts for other in texts - {one}):
            return [*found, {"type": "label"}]  # "not spam" includes "spam".
        is_short = all(isinstance(each, list) or len(as_text(each).split()) <= 5 for each in expected)
        return [*found, {"type": "includes" if is_short else "token_f1"}]


def _columns(rows: list[dict[str, Json]]) -> dict[str, str] | None:
    """What `columns` has to say. None if these rows are no cases."""
    row, columns = rows[0], dict[str, str]()
    given = likeliest_input(row, [name for name in row if _ASKS.search(name)])
    answers = [name for name in row if name != given and (may_be_answer(name) or is_code(row[name]))]
    if not given:
        return None
    with contextlib.suppress(EvalgateError):
        usual = Columns().layout(tuple(row), "")
        if usual.fields.get("input") == given or usual.is_promptfoo:
            given, answers = None, [] if "expected" in usual.fields or usual.is_promptfoo else answers
    ids = [name for name in row if re.fullmatch(r"(doc(ument)?)?ids?|document", spelling(name))]
    for name in ids[:1]:  # One that repeats names a document, and no case.
        if spelling(name) != "id" or len({as_text(each.get(name)) for each in rows}) < len(rows):
            columns["expected_ids"] = name
    answers = [name for name in answers if not re.search(r"(?i)ids?$|calls|tool", name)]
    answers.sort(key=lambda name: spelling(name) == "answer")
    return columns | ({"input": given} if given else {}) | ({"expected": answers[0]} if answers else {})


def case_files(repository: Repository) -> Iterator[CaseFile]:
    likely = repository.matching(_FILES, 10 * MAX_FILES)
    names = [name for name in likely if not _NO_CASES.search(name.rpartition("/")[2])]
    room = MAX_BYTES
    for name in (each for each in names[:MAX_FILES] if not each.startswith(".")):
        path = repository.top / name
        with contextlib.suppress(EvalgateError, OSError):
            size = path.stat().st_size * (20 if path.suffix in (".yml", ".yaml", ".xlsx") else 1) // 10
            if size > room or not (path.suffix == ".xlsx" or _ASKS.search(repository.text(name)[:5000])):
                continue
            room -= size
            read = read_rows(path, lambda cell: bool(_ASKS.search(cell[:200])))
            rows = [row for _, row in itertools.islice(read, MAX_ROWS)]
            if rows and (mapped := _columns(rows)) is not None:
                columns = Columns(mapped)
                yield CaseFile(name, mapped, [fields_of(row, columns, name)[0] for row in rows])
