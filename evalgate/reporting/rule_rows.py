"""The table of rules, as plain text."""

from dataclasses import dataclass, replace

from evalgate.core.check import GAPS, Check, figure
from evalgate.core.outcome import Outcome
from evalgate.core.verdict import Verdict
from evalgate.reporting.gaps import are_measured
from evalgate.util.phrases import count

_STATE_MARKS = {"passed": "✅", "failed": "❌", "noise": "✅", "accepted": "✅", "unchecked": "➖"}
_STATE_NOTES = {
    "undecided": "undecided",
    "noise": "within noise",
    "warned": "warning only",
    "accepted": "accepted",
    "unchecked": "not compared",
}


@dataclass(frozen=True)
class Row:
    """A rule as a line of the table."""

    check: Check
    before: str
    after: str
    limit: str
    note: str

    @property
    def state(self) -> str:
        return self.check.waiver or self.check.state

    @property
    def mark(self) -> str:
        return _STATE_MARKS.get(self.state, "⚠️")

    @property
    def title(self) -> str:
        return ": ".join(filter(None, [self.check.rule.label, self.check.subject]))


def _row(check: Check, has_repeats: bool) -> Row:
    notes = [_STATE_NOTES.get(check.waiver or check.state, "")]
    limit = figure(check.limit, check.rule.unit, check.actual)
    if check.rule.holds_on_main and check.state == "noise":
        notes = ["not this change's doing"]
    if check.rule.bound == "drop":
        limit, after = f"drop ≤ {limit}" if check.limit else "no drop", figure(check.after, check.rule.unit)
        if check.actual:
            size = figure(abs(check.actual), check.rule.unit, check.limit if check.actual > 0 else None)
            notes.insert(0, f"{'dropped' if check.actual > 0 else 'rose'} by {size}")
    elif check.rule.bound == "rise":
        limit, after = f"rise ≤ {figure(check.limit, 'share')}", figure(check.after, check.rule.unit)
        if check.actual:
            size = figure(abs(check.actual), "share", check.limit)
            notes.insert(0, f"{'rose' if check.actual > 0 else 'dropped'} by {size}")
    else:
        limit = f"{'≥' if check.rule.bound == 'floor' else '≤'} {limit}"
        after = figure(check.after, check.rule.unit, check.limit)
    if has_repeats and check.rule.key == "min_pass_rate":
        notes.append("as a share of trials")
    note = ", ".join(filter(None, [*notes, check.basis]))
    return Row(check, figure(check.before, check.rule.unit), after, limit, note)


def _as_tabled(check: Check, outcome: Outcome) -> Check:
    """A check on the change's edits stands in the table as the rule that they would hide."""
    if not (check.inner and check.is_missed):
        return check
    with_old_cases = (
        "with the old cases" if are_measured(outcome) else "if old cases that were not run score 0"
    )
    basis = with_old_cases if check.rule is GAPS else "under the baseline's rules"
    return replace(check.inner, state=check.state, waiver=check.waiver, basis=basis, cases=())


def rows(outcome: Outcome) -> list[Row]:
    """The suite's rules, then the slices that did not simply pass, the blocking ones first."""
    checks = outcome.verdict.checks if outcome.verdict is not None else ()
    shown = [
        check
        for check in (_as_tabled(each, outcome) for each in checks)
        if check.rule.label and not (check.subject and check.state in ("passed", "unchecked"))
    ]
    shown.sort(key=lambda check: (bool(check.subject), check.subject and not check.blocks))
    return [_row(check, outcome.run.report.has_repeats) for check in shown]


def slices_passed(verdict: Verdict) -> str:
    passed = sum(bool(check.subject) and check.state == "passed" for check in verdict.checks)
    kinds = " and ".join(sorted({check.section for check in verdict.checks if check.section}, reverse=True))
    return f"{count(passed, 'limit')} on {kinds} passed." if passed else ""
