"""Spends further trials where the noise is. The baseline alone says where that is.

Trying again only what failed today would hide a change that makes every case a little flaky.
"""

from collections.abc import Iterator

from evalgate.gating.facts import Facts
from evalgate.model.result import CaseResult


def steps(repeats: int, max_repeats: int) -> Iterator[tuple[int, int]]:
    """The trials of a steady case and of a flaky one, after each step."""
    flaky = repeats
    while flaky < max_repeats:
        flaky = min(2 * flaky, max_repeats)
        yield repeats, flaky
    yield from ((steady, max_repeats) for steady in range(repeats + 1, max_repeats + 1))


def is_steady(result: CaseResult) -> bool:
    grades = result.grades
    return len(grades) > 1 and grades[0] is not None and all(grade == grades[0] for grade in grades)


def next_step(facts: Facts) -> dict[str, int]:
    """By id, the trials that a case should have after it, for those that have fewer."""
    settings = facts.report.settings
    steady = {pair.new.id for pair in facts.alignment.pairs if is_steady(pair.old)}
    for if_steady, otherwise in steps(settings.repeats, settings.max_repeats):
        owed = {
            result.id: trials
            for result in facts.report.results
            if len(result.trials) < (trials := if_steady if result.id in steady else otherwise)
        }
        if owed:
            return owed
    return {}
