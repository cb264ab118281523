"""Compares two JSON values, field by field. A path names a field, and passes through lists: `items.price`."""

import itertools
import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import time
from fractions import Fraction
from typing import Literal, NamedTuple, Self, TypeVar

from pydantic import Field, model_validator

from evalgate.core.trial import mean
from evalgate.scorers.amounts import Amount, amount_in
from evalgate.scorers.dates import DateOrder, is_same_time, moment_in
from evalgate.util.assignment import best_pairs
from evalgate.util.normal_text import case_blind, normal_text
from evalgate.util.phrases import clip
from evalgate.util.sections import Flag, NotNegative, Strict, Text, key_error
from evalgate.util.values import Json, as_items, as_text, is_number, to_json

ABSENT = object()
MAX_NEIGHBOURS = 200  # That an item is tried against, among those that differ from it only in numbers.
MAX_ASSIGNED = 60  # Items a side, of those that could be each other's twins.
T = TypeVar("T")


class Measure(NamedTuple):
    """What may differ in two values that are the same: a number within its tolerance, a unit or a time."""

    value: Fraction = Fraction(0)
    tolerance: Fraction = Fraction(0)
    unit: str = ""
    clock: str = ""


# All of a value that has to be equal, and the rest.
Form = tuple[str, tuple[Measure, ...]]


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


_USUAL = FieldOptions.model_construct()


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


def _fits(one: Measure, other: Measure) -> bool:
    if one.clock and other.clock:
        return is_same_time(time.fromisoformat(one.clock), time.fromisoformat(other.clock))
    return Amount(one.value, one.unit).is_near(Amount(other.value, other.unit), one.tolerance)


def _are_near(one: Form, other: Form) -> bool:
    return one[0] == other[0] and all(map(_fits, one[1], other[1]))


def _best_pairs(wanted: Sequence[T], given: Sequence[T], worth: Callable[[T, T], float]) -> list[tuple[T, T]]:
    """Pairs as many items as can be, each with its likest. Long lists are taken in blocks."""
    pairs = []
    for start in range(0, min(len(wanted), len(given)), MAX_ASSIGNED):
        ours, theirs = wanted[start : start + MAX_ASSIGNED], given[start : start + MAX_ASSIGNED]
        table = [[worth(a, b) for b in theirs] for a in ours] if len(ours) * len(theirs) > 1 else [[1.0]]
        pairs += [(ours[row], theirs[column]) for row, column in best_pairs(table)]
    return pairs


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
    extra += itertools.chain(*waiting.values())
    by_shape: list[dict[str, list[int]]] = [defaultdict(list), defaultdict(list)]
    for places, side in zip(by_shape, (wanted, given), strict=True):
        for at, (shape, _) in enumerate(side):
            places[shape].append(at)
    lost, added = {*missing}, {*extra}
    # An item that has taken another's only twin could have had a different one.
    for shape in {wanted[at][0] for at in missing} & {given[at][0] for at in extra}:
        ours, theirs = by_shape[0][shape], by_shape[1][shape]
        if max(len(ours), len(theirs)) <= MAX_ASSIGNED:
            pairs = _best_pairs(ours, theirs, lambda a, b: _are_near(wanted[a], given[b]))
            twins = {a: b for a, b in pairs if _are_near(wanted[a], given[b])}
            lost.update(ours)
            added.update(theirs)
            lost.difference_update(twins)
            added.difference_update(twins.values())
    return sorted(lost), sorted(added)


class JsonComparison:
    def __init__(self, options: Mapping[str, FieldOptions]) -> None:
        self._options: Mapping[str, FieldOptions] = defaultdict(lambda: _USUAL, options)
        self.mismatches: list[Mismatch] = []
        self.lowest: dict[str, float] = {}  # By path, the lowest score that a field there has had.

    def _scalar_form(self, value: Json, options: FieldOptions) -> Form:
        is_date = options.as_ == "date" and isinstance(value, str)
        if is_date and (moment := moment_in(value.strip(), options.order)):
            return f"<{moment.day}>", (Measure(clock=moment.clock.isoformat() if moment.clock else ""),)
        is_read = options.as_ == "number" or options.tolerance is not None
        amount = Amount(Fraction(repr(value + 0))) if is_number(value) and math.isfinite(value) else None
        if isinstance(value, str) and is_read:
            amount = amount_in(value)
        if amount and options.tolerance:
            return "#", (Measure(amount.value, Fraction(repr(options.tolerance)), amount.unit),)
        if amount:
            return str(amount.value), (Measure(unit=amount.unit),) if is_read else ()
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
                shape, measures = self._form(item[key], _joined(path, key))
                by_key[f"{shape}{[each.value for each in measures]}"].append(item)

        def likeness(ours: Json, theirs: Json) -> float:
            return JsonComparison(self._options).score(ours, theirs, path)

        pairs = [pair for name in wanted for pair in _best_pairs(wanted[name], given[name], likeness)]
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
