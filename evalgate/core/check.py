"""A rule, and the check that it gives when it is applied to a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal, TypeAlias

from evalgate.core.gate_settings import SliceKind
from evalgate.core.trial import TOLERANCE
from evalgate.util.phrases import listed

Unit: TypeAlias = Literal["score", "share", "dollars", "seconds", "cases"]
# `noise` is a limit that was missed by no more than chance explains.
State: TypeAlias = Literal["passed", "failed", "undecided", "noise", "unchecked"]
# Why a check that failed, or is undecided, does not block. gating/policy.py gives these.
Waiver: TypeAlias = Literal["accepted", "warned", "superseded"]


def figure(value: float | None, unit: Unit = "score", beside: float | None = None) -> str:
    """A figure with enough digits to tell it from the limit that it stands beside."""
    if value is None:
        return "–"
    scale, digits, pattern = {
        "score": (1, 3, "{}"),
        "share": (100, 1, "{}%"),
        "dollars": (1, 4 if 0 < value < 0.01 else 2, "${}"),
        "seconds": (1, 2, "{} s"),
        "cases": (1, 0, "{}"),
    }[unit]
    while beside is not None and abs(value - beside) > TOLERANCE and digits < 9:
        if f"{value * scale:.{digits}f}" != f"{beside * scale:.{digits}f}":
            break
        digits += 1
    return pattern.format(f"{value * scale:.{digits}f}")


def signed(change: float, beside: float | None = None) -> str:
    return ("−" if change < 0 else "+" if change else "") + figure(abs(change), beside=beside)


@dataclass(frozen=True)
class Rule:
    """A kind of check: its key under `gate`, what it is about, and how it is shown."""

    key: str
    headline: str = ""  # For a run that fails it.
    rank: int = 9  # The lowest failed one gives the headline: 1 a regression, 2 a floor, 3 edits, 5 cost.
    label: str = ""  # A rule without one is no row of the table.
    unit: Unit = "score"  # How `figure` writes its values.
    # What its limit is on: the value itself, the drop from the baseline's, or the rise as a share of that.
    bound: Literal["floor", "ceiling", "drop", "rise"] = "ceiling"
    # The outputs' quality, their cost or time, what the change did to the suite, or anything else.
    about: Literal["quality", "effort", "change", "run"] = "run"
    compares: bool = False  # It says nothing without a baseline.
    holds_on_main: bool = False  # Other rules that compare only warn once a change is merged.
    is_of_a_mean: bool = False  # Its cases are simply all that dropped or failed.
    is_last_resort: bool = False  # It blocks only a run that nothing else blocks.


@dataclass(frozen=True)
class Check:
    """One rule, applied. For a drop or a rise, `actual` is that from `before` to `after`."""

    rule: Rule
    state: State
    message: str = ""
    actual: float | None = None
    limit: float | None = None
    before: float | None = None
    after: float | None = None
    section: SliceKind | None = None  # For a slice, where its limits stand.
    subject: str = ""  # For a slice, the tag, scorer or class.
    cases: Sequence[str] = ()  # The ids of those behind it.
    basis: str = ""  # Which cases its figures are of, where the two runs differ in that.
    is_from_errors: bool = False  # It failed, and would not have without this run's errors.
    is_mains_fault: bool = False  # A floor that the baseline misses too, while the change is no worse.
    is_advisory: bool = False  # The suite asks only to be warned of it.
    waiver: Waiver | None = None
    is_against_stale_baseline: bool = False  # It is undecided for that alone.
    # For further trials.
    in_doubt: bool = False  # More of them could change it.
    suspects: Sequence[str] = ()  # The ids of cases that are to be tried again by themselves.
    # For rendering.
    is_implied: bool = False  # Nobody has set its limit, so nothing is said of it while it passes.
    echoes: str = ""  # The name of a check that says much the same, if that is missed too.
    inner: "Check | None" = None  # For a check on the change's edits, the one that they would fail.

    @property
    def name(self) -> str:
        return f"{self.section}.{self.subject}.{self.rule.key}" if self.section else self.rule.key

    @property
    def can_be_accepted(self) -> bool:
        return self.rule.compares or self.rule.about == "change" or self.is_mains_fault

    @property
    def is_missed(self) -> bool:
        return self.state in ("failed", "undecided")

    @property
    def blocks(self) -> bool:
        return self.is_missed and not (self.is_advisory or self.waiver)

    @property
    def fails(self) -> bool:
        """Whether it makes the verdict a failure."""
        return self.blocks and self.state == "failed"

    @property
    def warns(self) -> bool:
        return self.waiver == "warned" or self.state == "noise"

    @property
    def is_silent(self) -> bool:
        return self.is_implied and self.state in ("passed", "unchecked")

    @property
    def singles_out_cases(self) -> bool:
        return bool(self.cases) and not self.rule.is_of_a_mean

    @property
    def explanation(self) -> str:
        return f"{self.message} Cases: {listed(self.cases, 10)}." if self.cases else self.message

    def __str__(self) -> str:
        return f"{self.name}: {self.explanation}"


# Makes a rule that compares the outputs' quality with the baseline's.
regression_rule = partial(Rule, about="quality", compares=True)

COMPLETE = Rule("complete")
GAPS = Rule("gaps", "needs a look", 3, about="change")
BASELINE_RULES = replace(GAPS, key="baseline_rules")
RERUN = Rule("rerun", about="change", is_last_resort=True)
