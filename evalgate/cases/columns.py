"""Which column is which field of a case."""

import functools
import re
from collections.abc import Mapping
from dataclasses import dataclass

from evalgate.core.case import EXPECTED_NAMES
from evalgate.core.errors import EvalgateError
from evalgate.core.values import listed, to_json

FIELDS = ("id", "input", "expected", "tags", "metadata", "rubric", "scorers")

_USUAL_NAMES = {
    "input": ("question", "prompt", "query", "inputs"),
    "expected": EXPECTED_NAMES,
    "rubric": ("expected_behavior",),
}
_LANGSMITH_PREFIXES = {"input": re.compile(r"inputs?[_.]"), "expected": re.compile(r"outputs?[_.]")}


@functools.lru_cache(maxsize=4096)
def normal(column: str) -> str:
    """`Expected Output` and `expected-output` are both `expected_output`."""
    import unicodedata

    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", column).strip("\ufeff\u200b \t").casefold())


def is_check(column: str) -> bool:
    """Whether it is one of promptfoo's `__expected` columns."""
    return bool(re.fullmatch(r"__expected\d*", normal(column)))


@dataclass(frozen=True)
class Layout:
    """For one set of column names."""

    fields: dict[str, str]  # Field to column.
    groups: dict[str, dict[str, str]]  # A field that is spread over several columns: key to column.
    others: list[str]
    is_promptfoo: bool


class Columns:
    def __init__(self, mapped: Mapping[str, str] | None = None, extra_fields: tuple[str, ...] = ()) -> None:
        self._mapped = dict(mapped or {})
        self._fields = FIELDS + extra_fields
        self._layouts: dict[tuple[str, ...], Layout] = {}
        usual = [name for names in _USUAL_NAMES.values() for name in names]
        self._known = {*self._fields, *usual, *map(normal, self._mapped.values())}
        self._unseen = set(self._mapped)

    def is_column(self, cell: str) -> bool:
        name = normal(cell[:200])
        return (
            name in self._known
            or is_check(name)
            or bool(re.fullmatch(r"inputs?[_.]\w+", cell.strip().lower()))
        )

    def layout(self, columns: tuple[str, ...], where: str) -> Layout:
        if columns not in self._layouts:
            self._layouts[columns] = self._lay_out(columns, where)
        return self._layouts[columns]

    def check_all_found(self, source: str) -> None:
        """A mapped column may be absent from some rows, but not from all."""
        if self._layouts and self._unseen:
            field = min(self._unseen)
            raise EvalgateError(
                f"{source}: `columns` maps {field} to '{self._mapped[field]}', and there is no such column. "
                f"The columns are: {listed(next(iter(self._layouts)), 20)}."
            )

    def _lay_out(self, columns: tuple[str, ...], where: str) -> Layout:
        is_promptfoo = any(map(is_check, columns))
        fields: dict[str, str] = {}
        for field, name in self._mapped.items():
            if found := [c for c in columns if c == name] or [
                c for c in columns if normal(c) == normal(name)
            ]:
                fields[field] = found[0]
                self._unseen.discard(field)
        for field in (field for field in self._fields if field not in self._mapped):
            free = [column for column in columns if column not in fields.values()]
            usual = () if is_promptfoo else _USUAL_NAMES.get(field, ())
            found = [c for c in free if normal(c) == field] or [c for c in free if normal(c) in usual]
            if len(found) > 1:
                raise EvalgateError(
                    f"{where}: the columns {listed(found)} could each be `{field}`. Say which in eval.yml:\n"
                    f"  cases:\n    path: {where.rpartition(':')[0]}\n    columns: "
                    f"{{{field}: {plain(found[0])}}}"
                )
            if found:
                fields[field] = found[0]
        groups = self._langsmith_groups(columns, fields) if not is_promptfoo else {}
        taken = {*fields.values(), *(column for group in groups.values() for column in group.values())}
        return Layout(fields, groups, [column for column in columns if column not in taken], is_promptfoo)

    def _langsmith_groups(
        self, columns: tuple[str, ...], fields: dict[str, str]
    ) -> dict[str, dict[str, str]]:
        """LangSmith keeps `inputs` beside `outputs`, and exports them as `input_NAME` and `output_NAME`."""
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


def plain(column: str) -> str:
    """The column's name as it must be written in YAML."""
    return column if re.fullmatch(r"\w[\w ]*", column) else to_json(column)
