"""Makes a case from a row, and gives a list of cases its ids."""

import ast
import contextlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from evalgate.core.case import Case, fingerprint, is_answer_name, may_be_answer, spelling
from evalgate.suite.cases.columns import NAMED_FIELDS, Columns, Layout, is_input_name, normal, plain
from evalgate.suite.cases.conversations import COLUMNS as CONVERSATION_COLUMNS
from evalgate.suite.cases.conversations import as_input, take_conversation, with_references
from evalgate.suite.cases.evaluators import scorers_for_evaluators
from evalgate.suite.cases.promptfoo import read_promptfoo
from evalgate.util import limits
from evalgate.util.errors import EvalgateError
from evalgate.util.files.json_reader import parse_json
from evalgate.util.files.tables import MissingCell
from evalgate.util.phrases import clip, listed
from evalgate.util.redaction import redact
from evalgate.util.values import Cell, Json, as_text, digest, first_of, is_blank, is_list_of_texts, to_json

_ASKS = re.compile(r"(?i)question$|utterance|natural.?language|(^|_)(nlq?|ask|request)($|_)")
_CODE = re.compile(
    r"(?is)\s*(select\b.*\bfrom\b[^?]*$|select \w+\(|with \w+ as|insert into|create table|def \w+\()"
)


def _in_cell(text: str, column: str, where: str) -> Json:
    try:
        return parse_json(text, "cell")
    except EvalgateError as error:
        with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return json.loads(to_json(ast.literal_eval(text.strip()[: limits.MB])))  # As pandas writes it.
        raise EvalgateError(f"{where}: in `{column}`, {str(error).partition(': ')[2]}") from None


def structured(value: Json, kind: type, field: str, where: str) -> Json:
    """Reads a list or mapping, which a spreadsheet holds as JSON text."""
    if is_blank(value):
        return kind()
    if isinstance(value, str) and value.lstrip()[0] in "[{":
        value = _in_cell(value, field, where)
    if not isinstance(value, kind):
        shape = "a list" if kind is list else "a mapping"
        raise EvalgateError(
            f"{where}: `{field}` should be {shape} (JSON in a cell), not {clip(as_text(value), 40)!r}."
        )
    return value


def id_text(value: Json, where: str) -> str:
    if isinstance(value, dict | list):
        raise EvalgateError(f"{where}: `id` should be text or a number.")
    return redact(as_text(value)).strip()


def tags_in(value: Json, where: str) -> tuple[str, ...]:
    if value is None:
        return ()
    if isinstance(value, list | tuple):
        tags = value
    elif isinstance(value, dict) or as_text(value).lstrip().startswith(('["', "['")):
        tags = structured(value, list, "tags", where)
    else:
        tags = as_text(value).split(",")
    return tuple(dict.fromkeys(redact(as_text(tag)).strip() for tag in tags if not is_blank(tag)))


def only_value(value: Json) -> Json:
    """Unwraps a mapping of one key, as LangSmith puts around most outputs."""
    return next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value


def _is_mapping(value: Json) -> bool:
    return isinstance(value, dict) or is_blank(value) or as_text(value).lstrip().startswith("{")


def squad_answers(metadata: dict[str, Json]) -> list[Json] | None:
    """The texts of SQuAD's `answers: {text: […]}`. Not a plain list of that name, which may hold options."""
    answers = metadata.get("answers")
    answers = answers.as_json() if isinstance(answers, Cell) else answers
    spans = answers if isinstance(answers, list) else []
    if spans and all(first_of(each, "answer_start") is not None for each in spans):
        return [each.get("text") for each in spans]
    texts = answers.get("text") if isinstance(answers, dict) else None
    return texts if is_list_of_texts(texts) else None


def _is_conversation(fields: dict[str, Json], metadata: dict[str, Json]) -> bool:
    return is_blank(fields.get("input")) and any(
        spelling(key) in CONVERSATION_COLUMNS and not is_blank(value) for key, value in metadata.items()
    )


def is_code(value: Json) -> bool:
    return bool(_CODE.match(as_text(value)[:2000]))


def likeliest_input(row: Mapping[str, Json], columns: Iterable[str]) -> str | None:
    """The column that reads most like a request. Never one with the answer, or with code beside prose."""

    def rank(name: str) -> tuple[int, ...]:
        text = as_text(row[name]).strip()
        is_named = is_input_name(name) or bool(_ASKS.search(name))
        return not is_code(text), is_named, text.endswith(("?", "？")), len(text)

    return max((name for name in columns if not may_be_answer(name)), key=rank, default=None)


def _no_input(row: dict[str, Json], layout: Layout, where: str, problem: str = "") -> EvalgateError:
    problem = problem or f"this case has no input; its columns are {listed(row, 12)}"
    likeliest = likeliest_input(row, layout.others) or "COLUMN"
    return EvalgateError(
        f"{where}: {problem}. Name one `input`, or map it:\n"
        f"  cases: {{path: FILE, columns: {{input: {plain(likeliest)}}}}}"
    )


def _check_guessed_input(row: dict[str, Json], layout: Layout, where: str) -> None:
    """A column named `query` may hold the SQL that is the answer."""
    column = layout.fields.get("input", "")
    if spelling(column) == "query" and is_code(row[column]) and any(map(_ASKS.search, layout.others)):
        raise _no_input(row, layout, where, f"the column {column} holds code, and may be the answer")


def fields_of(
    row: dict[str, Json], columns: Columns, where: str, folders: Sequence[Path] = ()
) -> tuple[Case, dict[str, Json]]:
    """The row's case, and all of its recognised fields. A `file://` in it is looked for in `folders`."""
    layout = columns.layout(tuple(row), where)
    fields = {field: row[column] for field, column in layout.fields.items()}
    for field, group in layout.groups.items():
        fields[field] = {key: row[column] for key, column in group.items()}
    if normal(layout.fields.get("expected", "")) == "outputs":
        fields["expected"] = only_value(fields["expected"])
    others = {column: row[column] for column in layout.others}
    others |= {name: fields.pop(name) for name in NAMED_FIELDS if name in fields}
    if layout.fields.get("metadata") in layout.passed_on and not _is_mapping(fields["metadata"]):
        others[layout.fields["metadata"]] = fields.pop("metadata")
    scorers = structured(fields["scorers"], list, "scorers", where) if "scorers" in fields else ()
    withheld: Collection[str] = ()
    echoes: Collection[str] | None = None
    if layout.is_promptfoo:
        test = read_promptfoo(others, where, folders, row.get("vars"))
        if fields.setdefault("input", test.variables) is test.variables:
            withheld, echoes = test.answers | set(filter(is_answer_name, test.variables)), test.echoes
        others, scorers = test.variables | test.metadata, [*scorers, *test.scorers]
        fields.setdefault("tags", test.metadata.get("tags"))
    elif not columns.is_mapped("input"):
        _check_guessed_input(row, layout, where)
    if "evaluators" in others and "evaluators" not in layout.passed_on:
        scorers = [*scorers, *scorers_for_evaluators(others.pop("evaluators"), fields.get("expected"), where)]
    if "metadata" in fields:
        others |= structured(fields["metadata"], dict, "metadata", where)
    turns, user = take_conversation(others, where) if _is_conversation(fields, others) else ([], None)
    if turns or user:
        fields["input"] = as_input(turns, user)
    if isinstance(fields.get("input"), MissingCell):
        raise EvalgateError(f"{where}: this row ends before its input. Complete it, or remove it.")
    if fields.get("input") is None:
        raise _no_input(row, layout, where)
    rubric = fields.get("rubric")
    if is_blank(rubric):
        rubric = others.get("rubric") or others.get("expected_behavior")
    expected = fields["expected"] if "expected" in fields else squad_answers(others)
    if spelling(layout.fields.get("expected", "")) == "reference":
        turns, expected = with_references(turns, expected)
    case = Case(
        id=id_text(fields.get("id"), where),
        input=fields["input"],
        expected=None if is_blank(expected) else expected,
        tags=tags_in(fields.get("tags"), where),
        metadata=others,
        rubric=None if is_blank(rubric) else as_text(rubric),
        scorers=scorers or (),
        turns=turns or (),
        simulated_user=user,
        withheld=withheld,
        name=""
        if layout.is_promptfoo or not isinstance(name := others.get("name"), str)
        else id_text(name, where),
        echoes=echoes,
        passed_on=layout.passed_on,
        warnings=tuple(cell.warning for cell in row.values() if isinstance(cell, Cell) and cell.warning),
        origin=where,
    )
    return case, fields


def _withhold_by_column(cases: list[Case]) -> None:
    """Withholds a variable as an answer from all rows that have the same variables, or from none."""
    alike: dict[frozenset[str], list[Case]] = defaultdict(list)
    for case in cases:
        if case.echoes is not None:
            alike[frozenset(case.input)].append(case)
    for variables, rows in alike.items():
        echoes = Counter(name for case in rows for name in case.echoes or ())
        checked = sum(bool(case.scorers) for case in rows)
        names = {name for case in rows for name in case.withheld}
        names |= {name for name, times in echoes.items() if 2 * times > checked}
        for case in rows:
            # Never all of them: with nothing else to go on, the target is meant to repeat its input.
            case.withheld = names - set(case.passed_on) if names < variables else ()


def with_ids(cases: Iterable[Case]) -> list[Case]:
    """Derives the missing ids from the names or else the inputs, and refuses doubled ones."""
    every: list[Case] = []
    unnamed: dict[str, list[Case]] = defaultdict(list)
    for case in cases:
        every.append(case)
        if len(every) > limits.CASES:
            raise EvalgateError(
                f"{case.origin}: more than the limit of {limits.CASES:,} cases. Split the suite."
            )
    taken = Counter(case.id or case.name for case in every)
    for case in (case for case in every if not case.id):
        if case.name and taken[case.name] == 1:
            case.id = case.name
        else:
            unnamed[digest(case.input, length=12)].append(case)
    for derived, twins in unnamed.items():
        # Cases with the same input are numbered by their content, so that their order does not matter.
        for number, case in enumerate(sorted(twins, key=fingerprint) if len(twins) > 1 else twins, 1):
            case.id = derived if number == 1 else f"{derived}-{number}"
    _withhold_by_column(every)
    first: dict[str, Case] = {}
    for case in every:
        if first.setdefault(case.id, case) is not case:
            raise EvalgateError(
                f"{case.origin}: duplicate id {clip(case.id, 80)!r}, first used at {first[case.id].origin}. "
                "Give each case its own. If that column names the right document, or a topic, say so: "
                "`columns: {expected_ids: id}`, or `columns: {tags: id}`."
            )
    return every
