"""Compares two JSON values, field by field. A path names a field, and passes through lists: `items.price`."""

import itertools
import math
import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, Self

from pydantic import Field, model_validator

from evalgate.core.trial import mean
from evalgate.scorers.dates import DateOrder, date_in
from evalgate.scorers.numerals import expected_number
from evalgate.util.normal_text import case_blind, normal_text
from evalgate.util.phrases import clip
from evalgate.util.sections import Flag, NotNegative, Strict, Text, key_error
from evalgate.util.values import Json, as_items, as_text, is_number, to_json

ABSENT = object()
MAX_NEIGHBOURS = 200  # That an item is tried against, among those that differ from it only in numbers.

# All of a value that has to be equal, and each number in it that may be off, with its tolerance.
Form = tuple[str, tuple[tuple[Fraction, Fraction], ...]]


class FieldOptions(Strict):
    tolerance: NotNegative | None = Field(None, description="How far a number may be off.")
    as_: Literal["date", "number"] | None = Field(None, alias="as", description="However it is written.")
    order: DateOrder | None = Field(None, description="Of a date such as 03/04/2026.")
    case_sensitive: Flag = False
    ordered: Flag = Field(False, description="A list is compared by position.")
    key: Text | None = Field(None, description="The field that pairs the objects of a list.")
    required: Flag = Field(False, description="The case fails unless this field is right.")
    ignore: Flag = False

    @model_validator(mode="after")
    def _go_together(self) -> Self:
        if self.order and self.as_ != "date":
            raise key_error("order", "is that of a date. Add `as: date`.")
        for one, other in (("ordered", "key"), ("ignore", "required")):
            if getattr(self, one) and getattr(self, other):
                raise key_error(one, f"does not go with `{other}`. Keep one of them.")
        return self


@dataclass(frozen=True)
class Mismatch:
    """A place where the answer differs from what was expected. Either side may be ABSENT."""

    place: str
    expected: Json
    given: Json
    is_of_items: bool = False  # The sides are those items of a list that the other lacks.


def _joined(path: str, name: str) -> str:
    return f"{path}.{name}" if path else name


def paths_in(value: Json, path: str = "") -> Iterator[str]:
    for item in as_items(value):
        for name, inner in item.items() if isinstance(item, dict) else ():
            yield _joined(path, name)
            yield from paths_in(inner, _joined(path, name))


def _amount_in(text: str) -> Fraction | None:
    """Parses a number, which may have a currency code after it or stand in an accountant's brackets."""
    text = re.sub(r" ?[A-Z]{3}$", "", text.strip())
    return expected_number(re.sub(r"^\((.*)\)$", r"-\1", text))


def _are_near(one: Form, other: Form) -> bool:
    return one[0] == other[0] and all(
        abs(a - b) <= room for (a, room), (b, _) in zip(one[1], other[1], strict=True)
    )


def _unpaired(wanted: list[Form], given: list[Form]) -> tuple[list[int], list[int]]:
    """Pairs equal items in sorted order, and returns the positions left over on each side."""
    waiting: dict[str, deque[int]] = defaultdict(deque)
    for at in sorted(range(len(given)), key=given.__getitem__):
        waiting[given[at][0]].append(at)
    missing, extra = [], []
    for at in sorted(range(len(wanted)), key=wanted.__getitem__):
        (shape, numbers), alike = wanted[at], waiting[wanted[at][0]]
        while alike and numbers and given[alike[0]][1][0][0] < numbers[0][0] - numbers[0][1]:
            extra.append(alike.popleft())
        tried = itertools.islice(alike, MAX_NEIGHBOURS)
        if (twin := next((each for each in tried if _are_near((shape, numbers), given[each])), None)) is None:
            missing.append(at)
        else:
            alike.remove(twin)
    return sorted(missing), sorted([*extra, *itertools.chain(*waiting.values())])


class JsonComparison:
    def __init__(self, options: Mapping[str, FieldOptions]) -> None:
        usual = FieldOptions()
        self._options: Mapping[str, FieldOptions] = defaultdict(lambda: usual, options)
        self.mismatches: list[Mismatch] = []
        self.lowest: dict[str, float] = {}  # By path, the lowest score that a field there has had.

    def _scalar_form(self, value: Json, options: FieldOptions) -> Form:
        is_date = options.as_ == "date" and isinstance(value, str)
        if is_date and (day := date_in(value.strip(), options.order)):
            return f"<{day}>", ()
        is_read = options.as_ == "number" or options.tolerance is not None
        number = Fraction(repr(value + 0)) if is_number(value) and math.isfinite(value) else None
        if isinstance(value, str) and is_read:
            number = _amount_in(value)
        if number is not None and options.tolerance:
            return "#", ((number, Fraction(repr(options.tolerance))),)
        if number is not None:
            return str(number), ()
        if isinstance(value, str):
            value = normal_text(value).strip()
            value = value if options.case_sensitive else case_blind(value)
        return to_json(value), ()

    def _names(self, path: str, *mappings: dict[str, Json]) -> list[str]:
        names = dict.fromkeys(itertools.chain(*mappings))
        return [name for name in names if not self._options[_joined(path, name)].ignore]

    def _form(self, value: Json, path: str) -> Form:
        if isinstance(value, dict):
            names = sorted(self._names(path, value))
            lead, forms = to_json(names), [self._form(value[name], _joined(path, name)) for name in names]
        elif isinstance(value, list):
            lead, forms = "", [self._form(item, path) for item in value]
            forms = forms if self._options[path].ordered else sorted(forms)
        else:
            return self._scalar_form(value, self._options[path])
        numbers = tuple(each for _, own in forms for each in own)
        return f"{lead}({','.join(shape for shape, _ in forms)})", numbers

    def _pairs_by_key(
        self, missing: list[Json], extra: list[Json], path: str, key: str
    ) -> list[tuple[Json, Json]]:
        """Pairs the objects that have the same `key`, and removes them from both lists."""
        wanted, given = defaultdict[str, list[Json]](list), defaultdict[str, list[Json]](list)
        for items, by_key in ((missing, wanted), (extra, given)):
            keyed = (each for each in items if isinstance(each, dict) and key in each)
            for item in sorted(keyed, key=lambda each: self._form(each, path)):
                by_key[str(self._form(item[key], _joined(path, key)))].append(item)
        pairs = [pair for name in wanted for pair in zip(wanted[name], given[name], strict=False)]
        paired = {id(item) for pair in pairs for item in pair}
        for items in (missing, extra):
            items[:] = [item for item in items if id(item) not in paired]
        return pairs

    def _lists(self, wanted: list[Json], given: list[Json], path: str, place: str) -> float:
        options = self._options[path]
        if options.ordered:
            pairs = enumerate(itertools.zip_longest(wanted, given, fillvalue=ABSENT))
            return mean([self.score(*pair, path, f"{place}[{at}]") for at, pair in pairs])
        lost, added = _unpaired(*([self._form(item, path) for item in side] for side in (wanted, given)))
        missing, extra = [wanted[at] for at in lost], [given[at] for at in added]
        credit = [float(len(wanted) - len(missing))]
        for ours, theirs in self._pairs_by_key(missing, extra, path, options.key) if options.key else ():
            credit.append(self.score(ours, theirs, path, f"{place}[{clip(as_text(ours[options.key]), 40)}]"))
        if missing or extra:
            self.mismatches.append(Mismatch(place, missing or ABSENT, extra or ABSENT, is_of_items=True))
            self.lowest |= dict.fromkeys(paths_in([*missing, *extra], path), 0.0)
        return 2 * math.fsum(credit) / (len(wanted) + len(given))

    def fields(
        self, wanted: dict[str, Json], given: dict[str, Json], path: str = "", place: str = ""
    ) -> dict[str, float]:
        scores = {}
        for name in self._names(path, wanted, given):
            sides, own = (wanted.get(name, ABSENT), given.get(name, ABSENT)), _joined(path, name)
            scores[name] = self.score(*sides, own, _joined(place, name))
            self.lowest[own] = min(scores[name], self.lowest.get(own, 1.0))
        return scores

    def score(self, wanted: Json, given: Json, path: str = "", place: str = "") -> float:
        """Scores a value and notes its mismatches. `place` is the path as shown, with its list items."""
        if isinstance(wanted, dict) and isinstance(given, dict):
            return mean([*self.fields(wanted, given, path, place).values()] or [1.0])
        if isinstance(wanted, list) and isinstance(given, list):
            return self._lists(wanted, given, path, place) if wanted or given else 1.0
        has_both = wanted is not ABSENT and given is not ABSENT
        if has_both and _are_near(self._form(wanted, path), self._form(given, path)):
            return 1.0
        self.mismatches.append(Mismatch(place, wanted, given))
        self.lowest |= dict.fromkeys(paths_in([*as_items(wanted), *as_items(given)], path), 0.0)
        return 0.0
