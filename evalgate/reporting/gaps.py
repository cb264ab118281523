"""The change's edits to cases, and how it does on their old versions, as plain text."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from evalgate.core.check import GAPS
from evalgate.core.outcome import Outcome
from evalgate.core.result import CaseResult
from evalgate.core.verdict import Gap, Verdict
from evalgate.reporting.wording import why_in_a_line
from evalgate.util.phrases import count, listed
from evalgate.util.values import Json

_WORDS = {
    "removed": "Removed",
    "skipped": "Skipped on purpose",
    "quarantined": "Put in quarantine",
    "input edited": "Input edited",
    "expected edited": "Expected answer edited, and the output changed",
    "checks edited": "Test, rubric or own scorers edited, and the output may differ",
    "scorer removed": "Scorer removed, and the output changed",
    "scorer edited": "Scorer edited, and the output changed",
    "metadata edited": "Metadata edited, and the output changed",
    "helper edited": "A file beside the tests edited",
}


def gaps_in_question(outcome: Outcome) -> list[Gap]:
    """The gaps that block or have been accepted, the costliest first."""
    verdict = outcome.verdict
    checks = verdict.checks if verdict is not None else ()
    ids = {case_id for check in checks if check.rule is GAPS for case_id in check.cases}
    gaps = [gap for gap in (verdict.gaps if verdict is not None else ()) if gap.old.id in ids and gap.is_edit]
    return sorted(gaps, key=lambda gap: -(gap.old.score or 0.0))


def by_edit(gaps: Sequence[Gap], outcome: Outcome) -> dict[str, list[Gap]]:
    grouped: dict[str, list[Gap]] = defaultdict(list)
    for gap in gaps:
        names = outcome.run.stats.edited_helpers if gap.why == "helper edited" else gap.scorers
        grouped[_WORDS[gap.why] + (f" ({listed(names)})" if names else "")].append(gap)
    return grouped


def sides(gap: Gap) -> Iterator[tuple[str, Json]]:
    """What a reviewer needs to judge one edit."""
    old, new = gap.old, gap.new or gap.old
    for title, was, now in (
        ("Input", old.input, new.input),
        ("Expected", old.expected, new.expected),
        ("Output", old.output, (gap.measured or new).worst.output if gap.measured or gap.new else old.output),
    ):
        if was != now:
            yield from ((f"{title} before", was), (f"{title} now", now))
        elif was is not None and (title, was) != ("Input", old.id):
            yield title, was
    if gap.measured and (reason := why_in_a_line(gap.measured)):
        yield "On the old case", reason


def _state(result: CaseResult | None) -> str:
    if result is None:
        return "not run"
    return "lost" if result.has_lost else "crashed" if result.status == "error" else result.status


def are_measured(outcome: Outcome) -> bool:
    return all(gap.measured for gap in gaps_in_question(outcome))


def gap_title(edit: str, gaps: Sequence[Gap]) -> str:
    if any(gap.measured for gap in gaps):
        return f"{edit} (tried on this change as they were: {result_of(gaps)})"
    return f"{edit} (old cases: {result_of(gaps)})"


def is_supposed(outcome: Outcome) -> bool:
    """Whether it fails only on old cases of which some could not be run, and so count as 0."""
    worst = outcome.verdict.worst if outcome.verdict is not None else []
    return all(check.rule is GAPS for check in worst) and not are_measured(outcome)


def result_of(gaps: Sequence[Gap]) -> str:
    """How the change does on these old cases."""
    states = Counter(_state(gap.measured) for gap in gaps)
    return ", ".join(f"{cases:,} {state}" for state, cases in states.items())


def about_old_cases(verdict: Verdict) -> str:
    measured = [gap for gap in verdict.gaps if gap.measured]
    if not measured:
        return ""
    before = sum(gap.old.status == "passed" for gap in measured)
    cases = count(len(measured), "old case")
    return f"The change was also run on {cases}: {result_of(measured)}. The baseline passed {before:,}."
