"""The verdict on several suites: a row for each, and details for those that need them."""

from evalgate.core.check import figure
from evalgate.core.suite_set import SuiteEnding, SuiteSet
from evalgate.reporting import escaping, wording
from evalgate.reporting.markdown import MAX_BYTES, failure, summary
from evalgate.reporting.next_step import how_to_accept
from evalgate.util.errors import CouldNotRun
from evalgate.util.phrases import count, listed


def _finding(suite: SuiteEnding) -> tuple[str, str]:
    """The mark and the headline of a suite's verdict."""
    if suite.outcome and (verdict := suite.outcome.verdict) is not None:
        return wording.mark(verdict), wording.headline(verdict)
    return ("⚠️", "inconclusive") if isinstance(suite.ending, CouldNotRun) else ("❌", "could not run")


def _needs_details(suite: SuiteEnding) -> bool:
    verdict = suite.outcome.verdict if suite.outcome else None
    return verdict is None or not verdict.passed or verdict.accepted or bool(verdict.warnings)


def _headline(suites: SuiteSet) -> str:
    total = len(suites.suites) + len(suites.vanished) * suites.has_gap
    red = sum(bool(each.ending.exit_code) for each in suites.suites) + total - len(suites.suites)
    return f"{red:,} of {count(total, 'suite')} did not pass" if red else f"{count(total, 'suite')} passed"


def _about_vanished(suites: SuiteSet) -> str:
    if not suites.vanished:
        return ""
    said = f"The baseline has suites that were not run: {listed(suites.vanished, 20)}."
    advice = f" If that is meant, accept it with {how_to_accept(suites.trigger)}." if suites.has_gap else ""
    return said + advice


def _row(suite: SuiteEnding) -> list[str]:
    cells = [escaping.cell(suite.name), " ".join(_finding(suite))]
    if not (outcome := suite.outcome):
        return [*cells, "–", "–", "–", "–"]
    report, stats = outcome.run.report, outcome.run.stats
    drop = outcome.verdict.regression if outcome.verdict is not None else None
    cost = figure(stats.spend, "dollars") if stats.usage else "–"
    passed = f"{report.passed:,} of {report.total:,}"
    return [*cells, passed, figure(report.mean_score), wording.change_between(drop, 0.0), cost]


def _details(suite: SuiteEnding, room: int) -> str:
    if suite.outcome:
        text = summary(suite.outcome, room)
    else:
        text = failure(suite.name, str(suite.ending), inconclusive=isinstance(suite.ending, CouldNotRun))
    fits = len(text.encode()) <= room
    return f"#{text}" if fits else f"The details of {escaping.code(suite.name)} are in its `summary.md`.\n"


def markdown(suites: SuiteSet) -> str:
    gone = "❌ vanished" if suites.has_gap else "removed"
    rows = [
        *map(_row, sorted(suites.suites, key=lambda each: not each.ending.exit_code)),
        *([escaping.cell(name), gone, "–", "–", "–", "–"] for name in [*suites.vanished][:20]),
    ]
    lines = [
        f"### {wording.MARKS[suites.verdict or 'fail']} {_headline(suites)}\n",
        "| Suite | Verdict | Cases passed | Mean score | Change | Cost |",
        "|---|---|--:|--:|--:|--:|",
        *(f"| {' | '.join(row)} |" for row in rows),
        f"\n{escaping.prose(_about_vanished(suites))}\n" if suites.vanished else "",
    ]
    needy = sorted(filter(_needs_details, suites.suites), key=lambda each: not each.ending.exit_code)
    room = (MAX_BYTES - len("\n".join(lines).encode())) // max(1, len(needy))
    return "\n".join([*lines, *(_details(each, room) for each in needy)])


def plain(suites: SuiteSet) -> str:
    lines = [f"  {each.name}: {_finding(each)[1]}" for each in suites.suites]
    title = f"{(suites.verdict or 'error').upper()}  {_headline(suites)}"
    return "\n".join(filter(None, ["Suites:", *lines, _about_vanished(suites), title]))
