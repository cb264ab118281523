"""The result on standard output: a table for a terminal, plain lines for a log."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalgate.core.check import figure
from evalgate.core.outcome import Outcome
from evalgate.core.result import CaseResult
from evalgate.replay.differences import shared_start
from evalgate.reporting import lead, wording
from evalgate.reporting.cause_wording import (
    about_cause,
    about_experiments,
    about_provider,
    cause_diff,
    cause_place,
)
from evalgate.reporting.escaping import for_log, one_line
from evalgate.reporting.next_step import about_acceptance, next_step
from evalgate.reporting.remarks import remarks
from evalgate.reporting.rule_rows import rows
from evalgate.util.phrases import count, listed
from evalgate.util.values import as_text

if TYPE_CHECKING:
    from rich.console import RenderableType

MAX_CASES, MAX_ROWS, MAX_CAUSES, LONGEST_ID = 10, 30, 5, 40
_COLOURS = {"pass": "green", "fail": "red", "inconclusive": "yellow", "passed": "green", "failed": "red"}


def _title(outcome: Outcome) -> str:
    report, verdict = outcome.run.report, outcome.verdict
    if verdict is None:
        assert report.shard
        return f"{report.suite}: shard {report.shard.index} of {report.shard.count}; no rule was applied"
    return f"{verdict.verdict.upper()}  {report.suite}: {wording.headline(verdict)}"


def _why(result: CaseResult) -> str:
    reason, trial = wording.why_in_a_line(result), result.worst
    is_judged = any(trial.detail(name, "grades") for name, score in trial.scores.items() if score < 1)
    if trial.error or trial.output is None or is_judged:
        return reason
    return f"{reason}, got '{one_line(as_text(trial.output), 80)}'"


def _shortened(ids: list[str]) -> list[str]:
    """The ids within a column's width. What they share goes first, and then their middle."""
    ids = [one_line(each, 1000) for each in ids]
    if max(map(len, ids), default=0) <= LONGEST_ID:
        return ids
    shared = re.match(r".*(::|/)", ids[0][: shared_start(ids)])
    ids = [f"…{each[shared.end() :]}" for each in ids] if shared else ids
    half = LONGEST_ID // 2
    short = [each if len(each) <= LONGEST_ID else f"{each[: half - 1]}…{each[-half:]}" for each in ids]
    return short if len({*short}) == len({*ids}) else ids


def _cases(outcome: Outcome) -> list[tuple[str, str, str]]:
    """Id, what happened and why, for the cases that most deserve a look."""
    dropped = wording.dropped(outcome)
    states = {c.new.id: (c.new, f"{figure(c.before)} → {figure(c.after)}") for c in dropped[:MAX_CASES]}
    reasons = {new.id: reason for new, _, reason in wording.lost_pairs(outcome)[:MAX_CASES]}
    lost = [(each, "lost", one_line(reasons[each], 240)) for each in reasons if each not in states]
    for status in ("error", "failed", "skipped"):
        for result in outcome.run.report.results:
            if result.status == status and len(states) < MAX_CASES:
                states.setdefault(result.id, (result, status))
    rows = lost + [(result.id, state, one_line(_why(result), 240)) for result, state in states.values()]
    names = _shortened([row[0] for row in rows])
    return [(name, *row[1:]) for name, row in zip(names, rows, strict=True)]


def _closing_lines(outcome: Outcome) -> Iterator[str]:
    report, verdict = outcome.run.report, outcome.verdict
    floors = {check.name: check.limit for check in (verdict.checks if verdict is not None else ())}
    rate = figure(report.pass_rate, "share", floors.get("min_pass_rate")) + " of trials" * report.has_repeats
    figures = f"pass rate {rate}, mean score {figure(report.mean_score, beside=floors.get('min_mean_score'))}"
    figures = figures if report.scorer_names and report.skipped < report.total else ""
    parts = [wording.tally(outcome), figures, wording.spending(outcome), wording.waiting(outcome)]
    yield "; ".join(filter(None, parts))
    if verdict is None:
        yield from (f"Warning: {warning}" for warning in [*report.warnings, *outcome.run.stats.warnings])
        return
    yield from filter(None, [wording.change_of_model(outcome), *remarks(outcome)])
    for each in verdict.confusions[:MAX_CAUSES]:
        before = "" if each.before is None else f"{wording.case_count(each.before)} → "
        given = one_line(each.given, 60) or "no label"
        yield f"Confusion: {each.expected} taken for {given}: {before}{wording.case_count(each.after)}"
    yield from (f"Warning: {warning}" for warning in verdict.warnings[:MAX_ROWS])
    yield from (f"{group.title}: {listed(group.ids, MAX_CASES)}" for group in lead.groups(outcome))
    for cause in (verdict.causes or ())[:MAX_CAUSES]:
        yield f"What changed: {cause_place(cause)}. {about_cause(cause)}"
        yield from cause_diff(cause, 4, 200)
        if cause.ignore:
            yield f"If it is new in each run, put this under `target`: {cause.ignore}"
    if more := (verdict.causes or [])[MAX_CAUSES:]:
        yield f"… and {count(len(more), 'more edit')}, which verdict.json lists"
    yield from about_experiments(verdict)
    yield from (f"Reason: {reason}" for reason in verdict.reasons[:MAX_ROWS])
    said = [wording.about_crashes(verdict), about_provider(verdict), wording.about_regrading(verdict)]
    said += [*lead.effort(outcome), about_acceptance(outcome), wording.warn_only(verdict)]
    yield from filter(None, [*said, (step := next_step(outcome)) and f"Next: {step}"])


def plain(outcome: Outcome) -> str:
    lines = [f"  {case_id} [{state}] {reason}" for case_id, state, reason in _cases(outcome)]
    for row in rows(outcome)[:MAX_ROWS]:
        before = "" if row.before == "–" else f"{row.before} → "
        says_state = row.state == "noise" or row.state in row.note
        result = row.note if says_state else ", ".join(filter(None, [row.state, row.note]))
        lines.append(f"{one_line(row.title, 100)}: {before}{row.after} (limit {row.limit}) {result}")
    lines += [one_line(line, 1000) for line in _closing_lines(outcome)]
    return for_log("\n".join([*lines, _title(outcome)]))


def rich_parts(outcome: Outcome) -> Iterator["RenderableType"]:
    from rich import box
    from rich.table import Column, Table
    from rich.text import Text

    if cases := _cases(outcome):
        table = Table(
            Column("Case", overflow="fold"), Column("Result", no_wrap=True), "Why", box=box.SIMPLE_HEAD
        )
        for case in cases:
            table.add_row(*map(Text, case))
        yield table
    if shown := rows(outcome)[:MAX_ROWS]:
        figures = [Column(name, justify="right") for name in ("Baseline", "This run", "Limit")]
        table = Table("Rule", *figures, "", box=box.SIMPLE_HEAD)
        for row in shown:
            state = Text(row.note or row.state, _COLOURS.get(row.state, "yellow"))
            table.add_row(Text(one_line(row.title, 100)), row.before, row.after, row.limit, state)
        yield table
    yield from (Text(one_line(line, 1000)) for line in _closing_lines(outcome))
    colour = _COLOURS[outcome.verdict.verdict] if outcome.verdict is not None else ""
    yield Text(_title(outcome), f"bold {colour}")
