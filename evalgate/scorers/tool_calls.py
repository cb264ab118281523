"""Checks which tools an agent called."""

import json
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from evalgate.core.case import Case
from evalgate.core.field_types import Flag, Text
from evalgate.core.messages import tool_call
from evalgate.core.score import Score
from evalgate.core.trace import trace_in_output
from evalgate.core.values import Json, clip, is_blank, listed, same_json, to_json
from evalgate.scorers.base import PlainScorer, ScoreContext, unreadable


def _within(wanted: Json, given: Json) -> bool:
    """Whether `given` has all that `wanted` names, at every depth."""
    if isinstance(wanted, dict) and isinstance(given, dict):
        return all(key in given and _within(value, given[key]) for key, value in wanted.items())
    if isinstance(wanted, list) and isinstance(given, list):
        return len(wanted) == len(given) and all(map(_within, wanted, given))
    return same_json(wanted, given)


def _matched_in_any_order(options: list[list[int]]) -> set[int]:
    """The most expected calls that can each have a made call of their own."""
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
    type: Literal["tool_calls"]
    calls: list[Annotated[Any, AfterValidator(tool_call)]] | None = Field(
        None, description="Names or {name, arguments}. Default: the case's metadata.expected_calls."
    )
    forbidden: list[Text] = []
    max_calls: Annotated[int, Field(ge=0)] | None = None
    ordered: Flag = False
    arguments: Literal["subset", "exact"] = "subset"

    def wanted(self, case: Case) -> list[Json]:
        calls = next(
            (c for c in (self.calls, self.value, case.metadata.get("expected_calls")) if not is_blank(c)),
            None,
        )
        if calls is None:
            if self.forbidden or self.max_calls is not None:
                return []
            raise ValueError("it has no `expected_calls`. Give it some, or give the scorer `calls`.")
        if isinstance(calls, str):
            calls = (
                json.loads(calls)
                if calls.lstrip()[0] in "[{"
                else [name.strip() for name in calls.split(",")]
            )
        return [tool_call(call) for call in (calls if isinstance(calls, list) else [calls])]

    def check_case(self, case: Case) -> None:
        self.wanted(case)

    def fits(self, wanted: Json, made: Json) -> bool:
        matches = _within if self.arguments == "subset" else same_json
        given = made.get("arguments", {})
        return bool(wanted["name"] == made["name"]) and matches(wanted.get("arguments", given), given)

    def check(self, context: ScoreContext) -> Score:
        made = context.trace.tool_calls
        made = trace_in_output(context.text).tool_calls if made is None else made
        if made is None:
            return unreadable("no tool calls were seen. Set target.record, or return {output, tool_calls}")
        if forbidden := [call["name"] for call in made if call["name"] in self.forbidden]:
            return Score(0.0, f"forbidden call: {listed(dict.fromkeys(forbidden))}")
        if self.max_calls is not None and len(made) > self.max_calls:
            return Score(0.0, f"{len(made)} calls, over max_calls of {self.max_calls}")
        wanted = self.wanted(context.case)
        options = [[index for index, call in enumerate(made) if self.fits(each, call)] for each in wanted]
        matched = _matched_in_order(options, len(made)) if self.ordered else _matched_in_any_order(options)
        if len(matched) == len(wanted):
            return Score(1.0)
        missing = [call for index, call in enumerate(wanted) if index not in matched]
        shown = "; ".join(
            call["name"] + (f" {to_json(call['arguments'])}" if "arguments" in call else "")
            for call in missing
        )
        verb = "not called in order" if self.ordered else "not called"
        return Score(len(matched) / len(wanted), f"{verb}: {clip(shown, 600)}")
