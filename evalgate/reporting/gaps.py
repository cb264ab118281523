"""The edits that leave cases without a comparison, as plain text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from evalgate.core.check import GAPS
from evalgate.core.outcome import Outcome
from evalgate.core.verdict import Gap
from evalgate.util.phrases import listed
from evalgate.util.values import Json

_WORDS = {
    "removed": "Removed",
    "skipped": "Skipped on purpose",
    "quarantined": "Put in quarantine, and not known to be flaky",
    "input edited": "Input edited",
    "expected edited": "Expected answer edited, and the output changed",
    "checks edited": "Test, rubric or own scorers edited, and the output may differ",
    "scorer removed": "Scorer removed, and the output changed",
}


def gaps_in_question(outcome: Outcome) -> list[Gap]:
    """The gaps that block or have been accepted, the costliest first."""
    verdict = outcome.verdict
    checks = verdict.checks if verdict is not None else ()
    ids = {case_id for check in checks if check.rule is GAPS for case_id in check.cases}
    gaps = [gap for gap in (verdict.gaps if verdict is not None else ()) if gap.old.id in ids and gap.is_edit]
    return sorted(gaps, key=lambda gap: -(gap.old.score or 0.0))


def by_edit(gaps: Sequence[Gap]) -> dict[str, list[Gap]]:
    grouped: dict[str, list[Gap]] = defaultdict(list)
    for gap in gaps:
        grouped[_WORDS[gap.why] + (f" ({listed(gap.scorers)})" if gap.scorers else "")].append(gap)
    return grouped


def sides(gap: Gap) -> Iterator[tuple[str, Json]]:
    """What a reviewer needs to judge one edit."""
    old, new = gap.old, gap.new or gap.old
    for title, was, now in (
        ("Input", old.input, new.input),
        ("Expected", old.expected, new.expected),
        ("Output", old.output, new.worst.output if gap.new else old.output),
    ):
        if was != now:
            yield from ((f"{title} before", was), (f"{title} now", now))
        elif was is not None and (title, was) != ("Input", old.id):
            yield title, was


def gap_lines(outcome: Outcome) -> list[str]:
    grouped = by_edit(gaps_in_question(outcome))
    return [f"{edit}: {listed((gap.old.id for gap in gaps), 10)}" for edit, gaps in grouped.items()]
