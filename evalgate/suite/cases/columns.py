"""Which column is which field of a case."""

import functools
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass

from evalgate.core.case import EXPECTED_NAMES, TRUTH_NAMES, spelling
from evalgate.suite.cases.conversations import COLUMNS as CONVERSATION_COLUMNS
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import listed
from evalgate.util.values import as_list, to_json

FIELDS = ("id", "input", "expected", "tags", "metadata", "rubric", "scorers")
# Fields that stay in the metadata, where a scorer or a conversation finds them by name.
NAMED_FIELDS = ("expected_ids", "expected_calls", "context", "should_trigger", "turns", "simulated_user")
TAKE_SEVERAL = ("input", "metadata")  # The fields that `columns` can give a list of columns.

_TRUTHS = set(map(spelling, TRUTH_NAMES))
_USUAL_NAMES = {
    "input": {"question", "prompt", "query", "inputs"},
    "expected": {*map(spelling, EXPECTED_NAMES), *_TRUTHS},
    "rubric": {"expectedbehavior"},
}
_LAST_RESORTS = {"input": {"instruction", "userinput"}}
_INPUT_NAME = re.compile(r"(user)?(text|body|message|content|sentence|question|query|prompt|input|topic)s?")
_LANGSMITH_PREFIXES = {"input": re.compile(r"inputs?[_.]"), "expected": re.compile(r"outputs?[_.]")}


@functools.lru_cache(maxsize=4096)
def normal(column: str) -> str:
    """Normalises a column's name: `Expected Output` and `expected-output` are both `expected_output`."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", column).strip("\ufeff\u200b \t").casefold())


def is_input_name(column: str) -> bool:
    return bool(_INPUT_NAME.fullmatch(spelling(column)))


def is_check(column: str) -> bool:
    """Whether it is one of promptfoo's `__expected` columns."""
    return bool(re.fullmatch(r"__expected\d*", normal(column)))


@dataclass(frozen=True)
class Layout:
    """Which column is which field, for one set of column names."""

    fields: dict[str, str]  # Field to column.
    groups: dict[str, dict[str, str]]  # A field that is spread over several columns: key to column.
    others: list[str]
    is_promptfoo: bool
    passed_on: tuple[str, ...] = ()  # Metadata that the target gets, whatever its name.

    def roles(self) -> dict[str, str]:
        """How each column is read."""
        role_of = _role_in_promptfoo if self.is_promptfoo else _role_of_other
        roles = {column: role_of(column) for column in self.others}
        for field, group in self.groups.items():
            roles |= {column: f"{field}.{key}" for key, column in group.items()}
        return roles | {column: field for field, column in self.fields.items()}


def _role_of_other(column: str) -> str:
    return CONVERSATION_COLUMNS.get(spelling(column), "metadata")


def _role_in_promptfoo(column: str) -> str:
    if is_check(column) or column == "assert":
        return "scorers"
    return "metadata" if column.startswith("__") or column == "description" else "input"


class Columns:
    def __init__(
        self, mapped: Mapping[str, str | list[str]] | None = None, extra_fields: tuple[str, ...] = ()
    ) -> None:
        self._mapped = dict(mapped or {})
        named = [(field, name) for field, given in self._mapped.items() for name in as_list(given)]
        self._fields = FIELDS + extra_fields
        self._layouts: dict[tuple[str, ...], Layout] = {}
        usual = [name for names in _USUAL_NAMES.values() for name in names]
        own = map(spelling, [*self._fields, *(name for _, name in named)])
        self._known = {*own, *usual, *CONVERSATION_COLUMNS}
        self._unseen = set(named)

    def is_column(self, cell: str) -> bool:
        name, is_langsmiths = spelling(cell[:200]), re.fullmatch(r"inputs?[_.]\w+", cell.strip().lower())
        return name in self._known or is_check(cell[:200]) or bool(is_langsmiths)

    def is_mapped(self, field: str) -> bool:
        return field in self._mapped

    def layout(self, columns: tuple[str, ...], where: str) -> Layout:
        if columns not in self._layouts:
            self._layouts[columns] = self._lay_out(columns, where)
        return self._layouts[columns]

    def roles(self) -> dict[str, str]:
        return {name: layout.roles()[name] for names, layout in self._layouts.items() for name in names}

    def check_all_found(self, source: str) -> None:
        """Raises if a mapped column is in no row. It may be absent from some."""
        if self._layouts and self._unseen:
            field, name = min(self._unseen)
            raise EvalgateError(
                f"{source}: `columns` maps {field} to '{name}', and there is no such column. "
                f"The columns are: {listed(next(iter(self._layouts)), 20)}."
            )

    def _mapped_columns(self, field: str, columns: tuple[str, ...]) -> list[str]:
        found = []
        for name in as_list(self._mapped.get(field, [])):
            if alike := [column for column in columns if spelling(column) == spelling(name)]:
                found.append(name if name in alike else alike[0])
                self._unseen.discard((field, name))
        return found

    def _has_only_vars(self, columns: tuple[str, ...]) -> bool:
        has_input = "input" in self._mapped or {"input", *_USUAL_NAMES["input"]} & set(map(spelling, columns))
        return "vars" in columns and not has_input

    def _lay_out(self, columns: tuple[str, ...], where: str) -> Layout:
        is_promptfoo = any(map(is_check, columns)) or "assert" in columns or self._has_only_vars(columns)
        has_variables = is_promptfoo and ("vars" in columns or "assert" not in columns)
        found = {field: self._mapped_columns(field, columns) for field in self._mapped}
        several = {name: found.pop(name) for name in TAKE_SEVERAL if isinstance(self._mapped.get(name), list)}
        fields = {field: own[0] for field, own in found.items() if own}
        groups = {"input": {column: column for column in several["input"]}} if several.get("input") else {}
        passed_on = (*several.get("metadata", ()), *found.get("metadata", ()))
        reserved = {column for own in several.values() for column in own}
        for field in self._fields:
            free = [column for column in columns if column not in fields.values() and column not in reserved]
            is_mapped = field in self._mapped and not (field == "metadata" and field in several)
            if not is_mapped and (column := _column_for(field, free, has_variables, where)):
                fields[field] = column
        groups |= self._langsmith_groups(columns, fields) if not is_promptfoo else {}
        taken = {*fields.values(), *(column for group in groups.values() for column in group.values())}
        truth = "" if "expected" in self._mapped else fields.get("expected", "")
        if spelling(truth) in _USUAL_NAMES["expected"] and normal(truth) not in EXPECTED_NAMES:
            taken.remove(truth)  # Scorers find it in the metadata too.
        others = [column for column in columns if column not in taken]
        return Layout(fields, groups, others, is_promptfoo, passed_on)

    def _langsmith_groups(
        self, columns: tuple[str, ...], fields: dict[str, str]
    ) -> dict[str, dict[str, str]]:
        """Finds LangSmith's fields: `inputs` and `outputs`, or exported `input_NAME` and `output_NAME`."""
        if "expected" not in fields and normal(fields.get("input", "")) == "inputs":
            fields.update(("expected", column) for column in columns if normal(column) == "outputs")
        if "input" in fields or "input" in self._mapped:
            return {}
        groups = {}
        for field, prefix in _LANGSMITH_PREFIXES.items():
            group = {normal(c)[found.end() :]: c for c in columns if (found := prefix.match(normal(c)))}
            if len(group) == 1 and field not in fields:
                fields[field] = next(iter(group.values()))
            elif group and field not in fields:
                groups[field] = group
        return groups


def _column_for(field: str, free: list[str], has_variables: bool, where: str) -> str | None:
    guesses = () if has_variables else (_USUAL_NAMES.get(field, set()), _LAST_RESORTS.get(field, set()))
    for names in ({spelling(field)}, *guesses):
        found = [column for column in free if spelling(column) in names]
        if len(found) > 1:
            # `answer` is often what an earlier model said.
            # And `query` may be the SQL that answers a `question`.
            likeliest = min(
                found, key=lambda c: (spelling(c) in ("answer", "query"), spelling(c) not in _TRUTHS)
            )
            raise EvalgateError(
                f"{where}: the columns {listed(found)} could each be `{field}`. Say which in eval.yml:\n"
                f"  cases:\n    path: {where.rpartition(':')[0]}\n"
                f"    columns: {{{field}: {plain(likeliest)}}}"
            )
        if found:
            return found[0]
    return None


def plain(column: str) -> str:
    """The column's name as it must be written in YAML."""
    return column if re.fullmatch(r"\w[\w ]*", column) else to_json(column)
