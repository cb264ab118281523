"""What a report keeps of cases and scorers, so that a later change can be run on them as they were."""

import operator
from collections.abc import Mapping
from dataclasses import replace

from evalgate.core.case import Case
from evalgate.scorers.base import Scorer
from evalgate.suite.cases.promptfoo import Assertion
from evalgate.util.redaction import redact_json
from evalgate.util.values import Cell, Json, to_json

LONGEST = 20_000  # Characters. A longer case is taken from the base commit.
_FIELDS = ("metadata", "rubric", "scorers", "turns", "simulated_user")
_NAMES = ("withheld", "passed_on")
_MAY_BE_CELLS = ("input", "expected")
_all_of = operator.attrgetter(*_FIELDS, *_NAMES)


def options_of(scorer: Scorer) -> Json:
    return redact_json(scorer.model_dump(mode="json", by_alias=True, exclude_defaults=True, warnings=False))


def definition_of(case: Case) -> dict[str, Json] | None:
    """All of the case that its result does not show, apart from its files."""
    if not any(_all_of(case)) and not (isinstance(case.input, Cell) or isinstance(case.expected, Cell)):
        return None
    definition = {name: value for name in _FIELDS if (value := getattr(case, name))}
    definition |= {name: sorted(names) for name in _NAMES if (names := getattr(case, name))}
    if cells := [name for name in _MAY_BE_CELLS if isinstance(getattr(case, name), Cell)]:
        definition["cells"] = cells
    if any(isinstance(each, Assertion) for each in case.scorers):
        definition["has_assertions"] = True
    return redact_json(definition) if definition and len(to_json(definition)) <= LONGEST else None


def defined(case: Case, definition: Mapping[str, Json]) -> Case:
    """The case, of which only the input and the expected answer were known, with the rest of it."""
    given = {name: getattr(case, name) for name in _MAY_BE_CELLS}
    given |= {name: Cell(given[name]) for name in _MAY_BE_CELLS if name in definition.get("cells", ())}
    given |= {name: definition[name] for name in (*_FIELDS, *_NAMES) if name in definition}
    if definition.get("has_assertions"):
        given["scorers"] = [Assertion(each) if isinstance(each, dict) else each for each in given["scorers"]]
    return replace(case, **given)
