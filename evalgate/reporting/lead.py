"""What is read first, in the comment, on the page and in the terminal: which cases moved, and why."""

import statistics
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from evalgate.core.check import GAPS, Check, figure
from evalgate.core.outcome import Outcome
from evalgate.core.verdict import Verdict
from evalgate.reporting import wording
from evalgate.reporting.cause_wording import about_provider
from evalgate.reporting.gaps import by_edit, gap_title, gaps_in_question, is_supposed
from evalgate.reporting.next_step import about_acceptance
from evalgate.util.phrases import count

NOTABLE, NOTABLE_SECONDS = 0.1, 0.1  # A smaller move of the cost or the latency is not told.


@dataclass(frozen=True)
class Group:
    """Cases that the same thing has happened to."""

    title: str
    ids: Sequence[str]
    tone: str  # good, bad or plain.


def _moved(outcome: Outcome, verdict: Verdict) -> Iterator[Group]:
    dropped = wording.dropped(outcome)
    clear = [change.new.id for change in dropped if not change.is_noise]
    if verdict.verdict == "fail" and not wording.needs_a_look(outcome):
        spread = [] if clear else [change.new.id for change in dropped]
        yield Group(f"{count(len(clear), 'case')} regressed", clear, "bad")
        yield Group(f"{count(len(spread), 'case')} dropped a little", spread, "bad")
    else:
        broken = set(verdict.broken)
        others = [each for each in clear if each not in broken]
        yield Group(f"{count(len(verdict.broken), 'case')} broke", verdict.broken, "bad")
        yield Group(f"{count(len(others), 'case')} dropped", others, "plain")
    gains = verdict.comparison.improved if verdict.comparison else ()
    passing = (each for each in gains if each.new.status == "passed" != each.old.status)
    fixed = [each.new.id for each in passing if not each.is_noise]
    yield Group(f"{count(len(fixed), 'case')} fixed", fixed, "good")


def _new(outcome: Outcome, verdict: Verdict) -> Iterator[Group]:
    results, fixed = outcome.run.report.by_id, outcome.run.stats.fixed_new_cases
    added = verdict.comparison.added if verdict.comparison else []
    passing = [each for each in added if results[each].status == "passed" and each not in fixed]
    failing = [each for each in added if results[each].status in ("failed", "error")]
    for ids, state, tone in (
        (fixed, "fixed by this change", "good"),
        (passing, "passing", "plain"),
        (failing, "failing", "bad"),
    ):
        yield Group(f"{count(len(ids), 'new case')}, {state}", ids, tone)


def groups(outcome: Outcome) -> list[Group]:
    if (verdict := outcome.verdict) is None:
        return []
    found = [
        Group(gap_title(edit, gaps), [gap.old.id for gap in gaps], "bad")
        for edit, gaps in by_edit(gaps_in_question(outcome), outcome).items()
    ]
    lost = [new.id for new, _, _ in wording.lost_pairs(outcome)]
    found += [
        *_moved(outcome, verdict),
        Group(f"{count(len(lost), 'case')} lost to the baseline", lost, "plain"),
    ]
    found += _new(outcome, verdict)
    named = {case_id for group in found for case_id in group.ids}
    blocking = (check for check in verdict.checks if check.blocks and check.rule.about != "effort")
    behind = {case_id: None for check in blocking for case_id in check.cases}
    results = outcome.run.report.by_id
    others = [each for each in behind if each not in named and each in results]
    for states, verb in ((("failed", "error"), "failing"), (("skipped",), "skipped")):
        ids = [each for each in others if results[each].status in states]
        found.append(Group(f"{count(len(ids), 'other case' if named else 'case')} {verb}", ids, "bad"))
    return [group for group in found if group.ids]


def _sums(before: Mapping[str, float], now: Mapping[str, float]) -> tuple[list[float], list[float]]:
    shared = before.keys() & now.keys()
    return [before[each] for each in shared], [now[each] for each in shared]


def effort(outcome: Outcome) -> Iterator[str]:
    """The product's cost and latency on the shared cases, where they have moved."""
    if not outcome.baseline.run:
        return
    old, new = outcome.baseline.run.stats, outcome.run.stats
    is_priced = old.case_costs_of == new.case_costs_of and not (old.unpriced_models or new.unpriced_models)
    was, now = map(sum, _sums(old.case_costs or {}, new.case_costs or {}))
    if is_priced and was and abs(now / was - 1) > NOTABLE:
        yield f"The product's cost {'rose' if now > was else 'dropped'} by {abs(now / was - 1):.0%}."
    medians = (
        {key: statistics.median(each) for key, each in it.latencies.items() if each} for it in (old, new)
    )
    was, now = (statistics.median(side or [0.0]) for side in _sums(*medians))
    if abs(now - was) > max(NOTABLE * was, NOTABLE_SECONDS):
        yield f"Its median latency went from {figure(was, 'seconds')} to {figure(now, 'seconds')}."


def standing(outcome: Outcome, quote: str = "") -> str:
    """One line on the whole suite."""
    comparison, report = outcome.comparison, outcome.run.report
    failing = {each.id for each in report.results if each.status in ("failed", "error")}
    changes = comparison.changes if comparison else ()
    old = failing.intersection(each.new.id for each in changes if each.old.status != "passed")
    as_before = " as before" if old == failing else f" ({len(old):,} as before)"
    parts = [wording.tally(outcome) + (as_before if old and not report.skipped else "")]
    if comparison and comparison.changes and comparison.drop is not None and report.scorer_names:
        after = statistics.fmean(each.after for each in comparison.changes)
        before = statistics.fmean(each.before for each in comparison.changes)
        was, now = figure(before), figure(after)
        move = f"still {now}" if was == now else f"{was} → {now}"
        shared = len(comparison.changes)
        basis = f" of the {count(shared, 'shared case')}" if shared < report.total else ""
        parts.append(f"mean score{basis} {move} {wording.against(outcome, quote)}")
    else:
        parts.append(wording.against(outcome, quote))
    return " · ".join(filter(None, [*parts, wording.change_of_model(outcome), wording.spending(outcome)]))


def _said(check: Check) -> str:
    return f"{check.name}: {check.message}" if check.section else check.message


def reasons(outcome: Outcome) -> list[str]:
    """Why it did not pass, or what a pass must not hide. The weightiest come first."""
    if (verdict := outcome.verdict) is None:
        return []
    blocking = sorted(
        (each for each in verdict.checks if each.blocks),
        key=lambda each: (not each.fails, each.rule.compares and not each.fails, each.rule.rank),
    )
    said = [wording.warn_only(verdict), about_acceptance(outcome), wording.about_crashes(verdict)]
    is_all = all(each.rule.about == "change" for each in blocking)
    is_shown = is_all and wording.needs_a_look(outcome) and not is_supposed(outcome)
    said += ["This change would pass only because it edits the suite."] * is_shown
    loosened = [
        f"This change weakens the suite: {it.message}." for it in verdict.weakenings if it.kind == "rules"
    ]
    said += loosened * wording.needs_a_look(outcome)
    said += [
        _said(each)
        for each in blocking
        if is_supposed(outcome) or not (each.rule is GAPS and each.fails and gaps_in_question(outcome))
    ]
    said += [about_provider(verdict), *(_said(each) for each in verdict.checks if each.warns)]
    said += loosened
    said += [wording.about_regrading(verdict)]
    said += [] if any(each.rule.about == "effort" for each in blocking) else effort(outcome)
    return [*dict.fromkeys(filter(None, said))]
