"""A rule is a function from the facts to its checks. Its key under `gate` is in core/rules.py."""

from collections.abc import Callable, Iterator

from evalgate.gate.facts import Facts
from evalgate.gate.rules import broken_cases, ceilings, classes, cost_increase, means, pairwise
from evalgate.model.verdict import Check

RULES: tuple[Callable[[Facts], Iterator[Check]], ...] = (
    means.checks,
    broken_cases.checks,
    classes.checks,
    pairwise.checks,
    ceilings.checks,
    cost_increase.checks,
)
