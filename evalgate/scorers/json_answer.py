"""The scorer of a structured answer."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import Field

from evalgate.core.case import Case, Label
from evalgate.core.score import Score
from evalgate.core.trial import ScorerInfo, mean
from evalgate.scorers.base import PlainScorer, ScoreContext, missing_expected, unreadable
from evalgate.scorers.json_comparison import ABSENT, FieldOptions, JsonComparison, Mismatch, paths_in
from evalgate.scorers.structured import NO_JSON, json_in
from evalgate.util import limits
from evalgate.util.files.json_reader import too_deep
from evalgate.util.files.json_scanner import json_values
from evalgate.util.phrases import clip, suggest
from evalgate.util.redaction import redact
from evalgate.util.sections import Flag, Text
from evalgate.util.values import Json, as_text, parsed, to_json

MAX_MISMATCHES, LONGEST_SIDE = 50, 300
_IGNORED = FieldOptions.model_construct(ignore=True)


def _shown(value: Json) -> str:
    return clip(redact(to_json(value)), LONGEST_SIDE)


def _rows(mismatch: Mismatch) -> list[dict[str, str]]:
    place = clip(mismatch.place, 200) or "the answer"
    both = {"expected": mismatch.expected, "given": mismatch.given}
    sides = {name: _shown(value) for name, value in both.items() if value is not ABSENT}
    if not mismatch.is_of_items:
        return [{"field": place} | sides]
    words = {"expected": "missing", "given": "extra"}
    return [{"field": f"{place}, {words[side]}", side: text} for side, text in sides.items()]


def _answer_among(values: list[Json], *, is_fenced: bool) -> Json:
    """Picks the answer: of unfenced lists the last, as prose may list options first. "[1]" is a footnote."""
    if values and isinstance(values[0], list) and not is_fenced:
        values = [each for each in reversed(values) if not re.fullmatch(r"\[\d+\]", to_json(each))] or values
    return values[0] if values else ABSENT


def _rivals(given: Json, wanted: Json, text: str) -> list[Json]:
    """The further answers of an output: records with the expected fields, or lists on lines of their own."""
    fenced = "\n".join(text.split("```")[1::2])
    text = fenced if json_values(fenced) else text
    found: list[Json]
    if isinstance(wanted, dict):
        found = [
            each
            for each in json_values(text)
            if isinstance(each, dict) and 2 * len(each.keys() & wanted.keys()) >= max(1, len(wanted))
        ]
    else:
        found = [each for each in map(parsed, text.splitlines()) if isinstance(each, list)]
        found = found if given in found else []
    return [*{to_json(each): each for each in found if each != given and not too_deep(each)}.values()]


def _complaint(mismatch: Mismatch) -> str:
    place, wanted, given = mismatch.place or "the answer", mismatch.expected, mismatch.given
    if mismatch.is_of_items:
        sides = (("missing", wanted), ("extra", given))
        lists = (f"{word}: {_shown(items)}" for word, items in sides if items is not ABSENT)
        return f"in {place}, {' and '.join(lists)}"
    if given is ABSENT or wanted is ABSENT:
        return f"{place} is {'missing' if given is ABSENT else 'not expected'}"
    return f"{place} is {_shown(given)}, not {_shown(wanted)}"


class JsonAnswer(PlainScorer):
    revision: ClassVar[int] = 1

    type: Literal["json"]
    fields: dict[Text, FieldOptions] = Field(
        {}, description="Options by path. All fields of `expected` count."
    )
    ordered: Flag = Field(False, description="Where the whole answer is a list.")
    key: Text | None = Field(None, description="Where the whole answer is a list of objects.")

    def wanted(self, case: Case) -> Json:
        return parsed(self.expected(case))

    def check_case(self, case: Case) -> None:
        if self.expected(case) is None:
            raise missing_expected(case)
        if not isinstance(wanted := self.wanted(case), dict | list):
            raise ValueError(
                f'its `expected` should be JSON, such as {{"total": 12}} or ["a", "b"], '
                f"not {clip(as_text(wanted), 40)!r}."
            )
        if isinstance(wanted, dict) and len(wanted) > limits.FIELDS:
            raise ValueError(
                f"its `expected` has more than the limit of {limits.FIELDS} fields. Put them in a list."
            )

    def check_cases(self, cases: Sequence[Case]) -> None:
        named = [path for path, options in self.fields.items() if not options.ignore]
        named += [f"{path}.{options.key}" for path, options in self.fields.items() if options.key]
        named += [self.key] if self.key else []
        known = {path for case in cases for path in paths_in(self.wanted(case))} if named else set()
        for path in (path for path in named if path not in known):
            raise ValueError(f"no case expects the field '{path}'. {suggest(path, sorted(known))}")

    def may_give(self, part: str, cases: Sequence[Case]) -> bool:
        objects = (each for each in map(self.wanted, cases) if isinstance(each, dict))
        return part in self._required or any(part in each for each in objects)

    @property
    def _required(self) -> tuple[str, ...]:
        return tuple(path for path, options in self.fields.items() if options.required)

    def info(self, root: Path, corrections: Sequence[Label]) -> ScorerInfo:
        return replace(super().info(root, corrections), required_parts=() if self.negate else self._required)

    def check(self, context: ScoreContext) -> Score:
        wanted, found = self.wanted(context.case), [each for each in json_in(context) if not too_deep(each)]
        alike = [each for each in found if isinstance(each, type(wanted))]
        given = _answer_among(alike, is_fenced="```" in context.text)
        whole = FieldOptions.model_construct(ordered=self.ordered, key=self.key)
        comparison = JsonComparison(
            {"": whole} | self.fields | dict.fromkeys(context.case.new_fields, _IGNORED)
        )
        if isinstance(wanted, dict):
            scores = comparison.fields(wanted, {} if given is ABSENT else given)
            value = mean([*scores.values()] or [1.0])
            parts = {name: scores[name] for name in wanted if name in scores}
        else:
            value, parts = comparison.score(wanted, given), {}
        expected_paths = {*paths_in(wanted), *paths_in(given)} if self._required else set()
        parts |= {path: comparison.lowest.get(path, 1.0) for path in self._required if path in expected_paths}
        if given is ABSENT:
            kind = "object" if isinstance(wanted, dict) else "list"
            return replace(unreadable(f"the output has no JSON {kind}" if found else NO_JSON), parts=parts)
        if len(alike) > 1 and (rivals := _rivals(given, wanted, context.text)):
            value *= 2 / (2 + len(rivals))  # As for a list of one.
            comparison.mismatches.insert(0, Mismatch("", ABSENT, rivals, is_of_items=True))
        if not (mismatches := comparison.mismatches[:MAX_MISMATCHES]):
            return Score(value, parts=parts)
        reason = clip("; ".join(map(_complaint, mismatches)), 1000)
        return Score(value, reason, {"fields": [row for each in mismatches for row in _rows(each)]}, parts)
