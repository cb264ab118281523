"""Scorers of the JSON in an output."""

import contextlib
import functools
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from evalgate.core.case import Case, Label
from evalgate.core.score import Score
from evalgate.process.context import TrialContext
from evalgate.scorers.base import PlainScorer, ScoreContext, Scorer, missing_expected, unreadable
from evalgate.util.errors import EvalgateError
from evalgate.util.files.json_path import JsonPath, value_at
from evalgate.util.files.json_scanner import STANDARD_JSON, json_values
from evalgate.util.files.rows import read_document
from evalgate.util.patterns import search
from evalgate.util.phrases import clip, listed
from evalgate.util.sections import Flag
from evalgate.util.values import Json, is_blank, same_json, to_json

NO_JSON = "no JSON in the output"


def json_in(context: ScoreContext) -> list[Json]:
    return json_values(context.output) if isinstance(context.output, str) else [context.output]


def _readings(expected: Json) -> Iterator[Json]:
    """The value as given, then parsed as JSON: a spreadsheet holds only text, with booleans in capitals."""
    yield expected
    if isinstance(expected, str):
        is_boolean = expected.lower() in ("true", "false")
        with contextlib.suppress(ValueError, RecursionError):
            yield STANDARD_JSON.decode(expected.lower() if is_boolean else expected)


class JsonField(PlainScorer):
    revision: ClassVar[int] = 2

    type: Literal["json_field"]
    field: JsonPath

    @property
    def title(self) -> str:
        return self.name or f"json_field:{self.field}"

    def check_case(self, case: Case) -> None:
        if is_blank(self.expected(case)):
            raise missing_expected(case)

    def _is_in(self, value: Json) -> bool:
        path, _, key = self.field.rpartition(".")
        parent = value_at(value, path) if path else value
        return isinstance(parent, dict) and key in parent

    def check(self, context: ScoreContext) -> Score:
        values = json_in(context)
        found = (value_at(value, self.field) for value in values)
        actual = next((value for value in found if value is not None), None)
        if actual is None and not any(map(self._is_in, values)):
            return unreadable(f"the JSON has no '{self.field}'" if values else NO_JSON)
        for expected in _readings(self.expected(context.case)):
            # One expected object can serve several scorers, each with its own field.
            own = value_at(expected, self.field) if isinstance(expected, dict) else None
            has_own = own is not None or self._is_in(expected)
            if same_json(actual, expected) or (has_own and same_json(actual, own)):
                return Score(1.0)
        return Score(0.0, f"{self.field} is {clip(to_json(actual), 200)}")


class IsJson(PlainScorer):
    """The whole output is JSON, with no prose or fence around it."""

    type: Literal["is_json"]

    def check(self, context: ScoreContext) -> Score:
        try:
            STANDARD_JSON.decode(context.text)
        except (ValueError, RecursionError):
            return Score(0.0)
        return Score(1.0)


@functools.lru_cache(maxsize=256)
def _validator(schema_text: str, formats: bool | None = False) -> Any:
    import jsonschema
    from referencing import Registry

    def bounded_pattern(validator: Any, pattern: str, instance: Json, _: Json) -> Iterator[Exception]:
        if isinstance(instance, str) and not search(pattern, instance):
            yield jsonschema.ValidationError(f"{instance!r} does not match {pattern!r}")

    schema = json.loads(schema_text)
    if not isinstance(schema, dict):
        raise ValueError("should hold a mapping.")
    kind = jsonschema.validators.validator_for(schema)
    try:
        kind.check_schema(schema)
    except jsonschema.SchemaError as error:
        raise ValueError(f"is not a valid JSON Schema: {error.message}.") from None
    bounded = jsonschema.validators.extend(kind, {"pattern": bounded_pattern})  # type: ignore[no-untyped-call]
    checker = jsonschema.FormatChecker() if formats is not False else None
    named = set(re.findall(r'"format": "([^"]+)"', schema_text))
    if checker and formats and (unknown := sorted(named - checker.checkers.keys())):
        raise ValueError(f"has the format {listed(unknown)}, which `formats` cannot check. Use a `pattern`.")
    # An empty registry never fetches a `$ref`.
    return bounded(schema, registry=Registry(), format_checker=checker)


def _inline_or_path(schema: Any) -> Any:
    if isinstance(schema, dict):
        _validator(to_json(schema))
    elif not isinstance(schema, str):
        raise ValueError("should be a JSON Schema, or the path of one.")
    return schema


class JsonSchema(Scorer):
    revision: ClassVar[int] = 2

    type: Literal["json_schema"]
    schema_: Annotated[Any, AfterValidator(_inline_or_path)] = Field(alias="schema")
    formats: Flag | None = Field(None, description="false leaves `format`, such as date, unchecked.")
    _read: dict[Path, str] = {}

    def fingerprint_parts(self, root: Path, corrections: Sequence[Label]) -> Json:
        path = self.schema_ if isinstance(self.schema_, str) else None
        try:
            _validator(self._text(root), self.formats)
        except ValueError as error:
            raise ValueError(f"{path or 'the schema'} {error}") from None
        return path and self._text(root)

    def _text(self, root: Path) -> str:
        if not isinstance(self.schema_, str):
            return to_json(self.schema_)
        if root not in self._read:
            self._read[root] = to_json(read_document(root / self.schema_))
        return self._read[root]

    async def measure(self, context: ScoreContext, trial: TrialContext) -> Score:
        from jsonschema.exceptions import best_match
        from referencing.exceptions import Unresolvable

        validator = _validator(self._text(trial.resources.root), self.formats)
        values = json_in(context)
        if validator.schema.keys() & {"properties", "required"} and "type" not in validator.schema:
            # Any list would be valid, even the "[1]" of a footnote.
            values = [value for value in values if isinstance(value, dict)]
        if not values:
            return unreadable(NO_JSON)
        try:
            error = best_match(validator.iter_errors(values[0]))
        except Unresolvable as unknown:
            raise EvalgateError(
                f"The schema of '{self.title}' refers to {unknown.ref}, which is not in it. "
                "Move that into `$defs`."
            ) from None
        return Score(0.0, f"{error.json_path}: {clip(error.message, 300)}") if error else Score(1.0)
