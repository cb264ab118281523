"""Checks the tool calls that an agent made against those that a case expects."""

import itertools
import json
from collections.abc import Collection, Iterator
from dataclasses import asdict, dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, Field

from evalgate.core.case import Case, column_named
from evalgate.core.score import Score
from evalgate.providers.dialects.dialogue import trace_in_output
from evalgate.providers.dialects.parts import ARGUMENT_KEYS, NAME_KEYS, WRAPPERS, tool_call, unwrapped
from evalgate.scorers.base import PlainScorer, ScoreContext, unreadable
from evalgate.util import limits
from evalgate.util.errors import CaseError
from evalgate.util.patterns import compiled, search
from evalgate.util.phrases import clip, listed
from evalgate.util.sections import Flag, Text
from evalgate.util.values import Json, as_items, as_text, is_blank, looks_like_json, same_json, to_json

COLUMNS = ("expected_calls", "expected_tools", "expected_tool_calls", "expected_tool_use")
# What other tools write beside a call, and which asks for nothing.
_REMARKS = ("id", "call_id", "toolCallId", "type", "index", "description", "reasoning", "mock_tool_output")


def _matcher(wanted: Json) -> tuple[str, Json] | None:
    if isinstance(wanted, dict) and len(wanted) == 1:
        [(key, value)] = wanted.items()
        if (key, type(value)) in (("any_of", list), ("pattern", str)):
            return key, value
    return None


def _check_patterns(wanted: Json) -> None:
    if (matcher := _matcher(wanted)) and matcher[0] == "pattern":
        try:
            compiled(matcher[1])
        except ValueError as error:
            raise ValueError(f"the pattern {matcher[1]!r} {error}") from None
    for item in wanted.values() if isinstance(wanted, dict) else wanted if isinstance(wanted, list) else ():
        _check_patterns(item)


def expected_call(written: Json) -> dict[str, Json]:
    """Reads an expected call. Raises ValueError for a key that would not be checked."""
    call = tool_call(written)
    if isinstance(written, dict):
        inner, subject = unwrapped(written), f"the expected call {call['name']}"
        keys = {key for part in (written, inner) for key, value in part.items() if value is not None}
        if unknown := keys - {*NAME_KEYS, *ARGUMENT_KEYS, *WRAPPERS, *_REMARKS}:
            names = listed(sorted(unknown))
            raise ValueError(f"{subject} has the unknown key {names}. A call has `name` and `arguments`.")
        if inner is not written and (outer := keys.intersection(ARGUMENT_KEYS, written)):
            raise ValueError(f"{subject} has {listed(outer)} outside it. Put it beside `name`.")
        if len(twice := keys.intersection(ARGUMENT_KEYS)) > 1:
            raise ValueError(f"{subject} has {listed(sorted(twice))}. Keep one.")
    if isinstance(arguments := call.get("arguments"), dict):
        _check_patterns(list(arguments.values()))
    return call


def _shown(value: Json) -> str:
    return clip(to_json(value), 80)


def differences(wanted: Json, given: Json, *, exact: bool, path: str = "") -> Iterator[str]:
    """Describes each way in which the arguments differ. A tool's own argument may be called `pattern`."""
    if same_json(wanted, given):
        return
    if path and (matcher := _matcher(wanted)):
        kind, value = matcher
        if kind == "pattern" and (given is None or not search(value, as_text(given))):
            yield f"{path} is {_shown(given)}, which does not match {value}"
        elif kind == "any_of" and all(
            any(differences(each, given, exact=exact, path=path)) for each in value
        ):
            yield f"{path} is {_shown(given)}, not one of {_shown(value)}"
    elif isinstance(wanted, dict) and isinstance(given, dict):
        prefix = f"{path}." if path else ""
        for key, value in wanted.items():
            if key in given:
                yield from differences(value, given[key], exact=exact, path=prefix + key)
            else:
                yield f"{prefix}{key} is missing"
        yield from (f"{prefix}{key} is not expected" for key in given if exact and key not in wanted)
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        for index, pair in enumerate(zip(wanted, given, strict=True)):
            yield from differences(*pair, exact=exact, path=f"{path}[{index}]")
    else:
        yield f"{path or 'the input'} is {_shown(given)}, not {_shown(wanted)}"


@dataclass(frozen=True)
class ExpectedCall:
    name: str
    arguments: Json  # None where any will do.
    state: Literal["made", "missing", "differs", "out of order"]
    differences: str = ""

    @property
    def complaint(self) -> str:
        if self.state == "missing":
            arguments = "" if self.arguments is None else f" {to_json(self.arguments)}"
            return f"not called: {self.name}{arguments}"
        if self.differences:
            return f"{self.name} was called, but {self.differences}"
        return f"not called in order: {self.name}"


def _matched_in_any_order(options: list[list[int]]) -> set[int]:
    """The largest set of expected calls that can each be paired with a different made call."""
    owners: dict[int, int] = {}

    def assign(wanted: int, tried: set[int]) -> bool:
        for made in sorted(options[wanted], key=owners.__contains__):
            if made not in tried:
                tried.add(made)
                if made not in owners or assign(owners[made], tried):
                    owners[made] = wanted
                    return True
        return False

    return {wanted for wanted in range(len(options)) if assign(wanted, set())}


def _matched_in_order(options: list[list[int]], made: int) -> set[int]:
    """The longest run of expected calls that were made in their order."""
    best: list[tuple[int, ...]] = [()] * (made + 1)
    for wanted, fitting in enumerate(map(set, options)):
        row: list[tuple[int, ...]] = [()]
        for index in range(made):
            extended = (*best[index], wanted) if index in fitting else ()
            row.append(max(best[index + 1], row[-1], extended, key=len))
        best = row
    return set(best[-1])


class ToolCalls(PlainScorer):
    revision: ClassVar[int] = 1

    type: Literal["tool_calls"]
    calls: list[Annotated[Any, AfterValidator(expected_call)]] | None = Field(
        None, description="Names or {name, arguments}. Default: the case's metadata.expected_calls."
    )
    forbidden: list[Text] = []
    max_calls: Annotated[int, Field(ge=0)] | None = None
    ordered: Flag = False
    arguments: Literal["subset", "exact"] = "subset"

    def columns_read(self, case: Case) -> Collection[str]:
        column = self.calls is None and is_blank(self.value) and column_named(case, *COLUMNS)
        return [column] if column else []

    def wanted(self, case: Case) -> list[Json] | None:
        """The expected calls. None means that any will do, and an empty list that none may be made."""
        given = (self.calls, self.value, *(case.metadata[column] for column in self.columns_read(case)))
        calls = next((each for each in given if not is_blank(each)), None)
        if isinstance(calls, str):
            is_json = looks_like_json(calls)
            calls = json.loads(calls) if is_json else [name.strip() for name in calls.split(",")]
        return None if calls is None else [*map(expected_call, as_items(calls))]

    def check_case(self, case: Case) -> None:
        wanted = self.wanted(case)
        if wanted and len(wanted) > limits.EXPECTED_CALLS:
            raise ValueError(
                f"it expects {len(wanted):,} calls, over the limit of {limits.EXPECTED_CALLS}. Split it."
            )
        if wanted is None and not self.forbidden and self.max_calls is None:
            raise ValueError("it has no `expected_calls`. Give it some, or give the scorer `calls`.")

    def _differences(self, wanted: Json, made: Json) -> Iterator[str]:
        given = made.get("arguments", {})
        return differences(wanted.get("arguments", given), given, exact=self.arguments == "exact")

    def _fits(self, wanted: Json, made: Json) -> bool:
        arguments, given = wanted.get("arguments"), made.get("arguments")
        if isinstance(arguments, dict) and isinstance(given, dict):  # Most pairs differ in a plain value.
            for key, value in arguments.items():
                if given.get(key) != value and not isinstance(value, dict | list):
                    return False
        return made["name"] == wanted["name"] and not any(self._differences(wanted, made))

    def _unmatched(self, wanted: Json, others: list[Json]) -> ExpectedCall:
        """Says why an expected call was not matched. `others` are the made calls that matched none."""
        name, arguments = wanted["name"], wanted.get("arguments")
        alike = ([*self._differences(wanted, each)] for each in others if each["name"] == name)
        if (nearest := min(itertools.islice(alike, 50), key=len, default=None)) is None:
            return ExpectedCall(name, arguments, "missing")
        return ExpectedCall(name, arguments, "differs" if nearest else "out of order", listed(nearest, 3))

    def check(self, context: ScoreContext) -> Score:
        made = _calls_made(context)
        if made is None:
            return unreadable("no tool calls were seen. Set target.record, or return {output, tool_calls}")
        if forbidden := [call["name"] for call in made if call["name"] in self.forbidden]:
            return Score(0.0, f"forbidden call: {listed(dict.fromkeys(forbidden))}")
        if self.max_calls is not None and len(made) > self.max_calls:
            return Score(0.0, f"{len(made)} calls, over max_calls of {self.max_calls}")
        wanted = self.wanted(context.case)
        if wanted == [] and made:
            return Score(0.0, f"no call was expected, and it called {listed(call['name'] for call in made)}")
        if not wanted:
            return Score(1.0)
        options = [[at for at, call in enumerate(made) if self._fits(each, call)] for each in wanted]
        matched = _matched_in_order(options, len(made)) if self.ordered else _matched_in_any_order(options)
        taken = {index for number in matched for index in options[number]}
        others = [call for index, call in enumerate(made) if index not in taken]
        calls = tuple(
            ExpectedCall(call["name"], call.get("arguments"), "made")
            if number in matched
            else self._unmatched(call, others)
            for number, call in enumerate(wanted)
        )
        reason = clip("; ".join(call.complaint for call in calls if call.state != "made"), 600)
        return Score(len(matched) / len(wanted), reason or None, {"expected_calls": [*map(asdict, calls)]})


def _calls_made(context: ScoreContext) -> list[Json] | None:
    trace = context.trace
    if trace.tool_calls is not None:
        return trace.tool_calls
    try:
        if trace.unreadable:
            raise ValueError(trace.unreadable)
        return trace_in_output(context.text).tool_calls
    except ValueError as error:
        raise CaseError(
            f"{error}. Return the calls as `tool_calls`, each with `name` and `arguments`"
        ) from None
