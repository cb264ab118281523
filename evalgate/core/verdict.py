"""What the gate decided, and the evidence that people are shown."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self, TypeAlias

from evalgate.core.cause import Cause, Experiments
from evalgate.core.classes import Confusion
from evalgate.core.gate_settings import SliceKind
from evalgate.core.history import Drift
from evalgate.core.preference import PairwiseTally
from evalgate.core.result import CaseResult
from evalgate.core.trial import TOLERANCE
from evalgate.util.phrases import listed
from evalgate.util.values import Json

ACCEPT_LABEL = "evalgate-accept"
MAX_OLD_OUTPUTS = 100
EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}

Unit: TypeAlias = Literal["score", "share", "dollars", "seconds", "cases"]
State: TypeAlias = Literal["passed", "failed", "undecided", "noise", "warned", "accepted", "unchecked"]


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
    """A kind of check: its key under `gate`, and how it is shown."""

    key: str
    headline: str = ""  # For a run that breaks it.
    rank: int = 9  # Of several broken rules, the lowest gives the headline.
    label: str = ""  # A rule without one is no row of the table.
    unit: Unit = "score"
    bound: Literal["floor", "ceiling", "drop", "rise"] = "ceiling"
    compares: bool = False  # It says nothing without a baseline, and what breaks it can be accepted.
    is_about_the_change: bool = False  # Such as a weakening. That can be accepted too.
    holds_on_main: bool = False  # Other rules that compare only warn once a change is merged.
    is_of_a_mean: bool = False  # Its cases are simply all that dropped or failed.

    @property
    def can_be_accepted(self) -> bool:
        return self.compares or self.is_about_the_change

    @property
    def rates_outputs(self) -> bool:
        """So the same outputs break it again in a rerun."""
        return bool(self.headline and self.label) and self.unit not in ("dollars", "seconds")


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
    is_from_errors: bool = False  # It is broken, and would not be without this run's errors.
    cases: Sequence[str] = ()  # The ids of those behind it.
    basis: str = ""  # Which cases its figures are of, where the two runs differ in that.
    is_implied: bool = False  # By the suite's `max_regression`. While it holds, nothing is said of it.
    is_against_stale_baseline: bool = False  # It is undecided for that alone.
    in_doubt: bool = False  # More trials could change it.
    suspects: Sequence[str] = ()  # The ids of cases that are to be tried again by themselves.

    @property
    def name(self) -> str:
        return f"{self.section}.{self.subject}.{self.rule.key}" if self.section else self.rule.key

    @property
    def blocks(self) -> bool:
        return self.state in ("failed", "undecided")

    @property
    def singles_out_cases(self) -> bool:
        return bool(self.cases) and not self.rule.is_of_a_mean

    @property
    def warns(self) -> bool:
        return self.state in ("warned", "noise")

    @property
    def explanation(self) -> str:
        return f"{self.message} Cases: {listed(self.cases, 10)}." if self.cases else self.message

    def __str__(self) -> str:
        return f"{self.name}: {self.explanation}"


COMPLETE = Rule("complete")
GAPS = Rule("gaps", "needs a look", 3, is_about_the_change=True)
BASELINE_RULES = replace(GAPS, key="baseline_rules")
RERUN = Rule("rerun", is_about_the_change=True)


class Reason(str):
    """Why the gate did not pass: a sentence that also carries the rule and its figures."""

    rule: str
    message: str
    actual: float | None
    limit: float | None

    @classmethod
    def of(cls, check: Check) -> Self:
        reason = cls(check)
        reason.rule, reason.message = check.name, check.explanation
        reason.actual, reason.limit = check.actual, check.limit
        return reason


@dataclass(frozen=True)
class FurtherTrials:
    """What the gate wants before it decides."""

    pending: Mapping[str, int] = field(default_factory=dict)  # By id, the trials that a case should have.
    suspects: Collection[str] = ()  # The ids of cases that get a retrial, which stays out of the mean.

    def __bool__(self) -> bool:
        return bool(self.pending or self.suspects)


@dataclass(frozen=True, slots=True)
class Change:
    """One case in both reports, scored alike."""

    old: CaseResult
    new: CaseResult
    before: float
    after: float
    is_noise: bool  # The difference is within what the case's own trials vary by.


@dataclass(frozen=True, slots=True)
class Gap:
    """A score of the baseline that has no counterpart today."""

    why: Literal[
        "removed",
        "input edited",
        "expected edited",
        "checks edited",
        "scorer removed",
        "skipped",
        "unjudged",
        "quarantined",
    ]
    old: CaseResult
    new: CaseResult | None = None
    scorers: Sequence[str] = ()  # Where only their scores are lost.

    @property
    def is_edit(self) -> bool:
        return self.why not in ("skipped", "unjudged") or bool(self.new and self.new.is_set_aside)


@dataclass(frozen=True)
class Noise:
    standard_error: float
    detectable: float  # The smallest drop that the gate catches four times in five.
    margin: float  # Half the width of the 95% interval.
    false_alarms: float | None  # Their share, where the limit is within the noise and no trials are added.


@dataclass(frozen=True)
class Comparison:
    changes: Sequence[Change] = field(default=(), repr=False)
    added: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    drop: float | None = None
    noise: Noise | None = None
    by_scorer: dict[str, tuple[float, float]] = field(default_factory=dict)
    by_tag: dict[str, tuple[float, float]] = field(default_factory=dict)

    @property
    def regressed(self) -> list[Change]:
        return [change for change in self.changes if change.after < change.before - TOLERANCE]

    @property
    def improved(self) -> list[Change]:
        return [change for change in self.changes if change.after > change.before + TOLERANCE]

    @cached_property
    def dropped_ids(self) -> set[str]:
        return {change.new.id for change in self.regressed}

    @cached_property
    def moved_ids(self) -> set[str]:
        """By more than their own noise."""
        return {change.new.id for change in (*self.regressed, *self.improved) if not change.is_noise}


@dataclass(frozen=True)
class Verdict:
    checks: list[Check]
    notes: list[str]
    comparison: Comparison | None = field(default=None, repr=False)
    weakened: list[str] = field(default_factory=list)
    accepted: bool = False
    crashed: list[CaseResult] = field(default_factory=list, repr=False)  # Where errors are why it fails.
    causes: list[Cause] | None = field(default=None, repr=False)  # None where the requests are not known.
    confusions: list[Confusion] = field(default_factory=list, repr=False)
    pairwise: PairwiseTally | None = field(default=None, repr=False)
    gaps: Sequence[Gap] = field(default=(), repr=False)
    drift: Drift | None = None
    experiments: Experiments | None = None
    only_warns: bool = False  # In a trial period.

    @property
    def verdict(self) -> str:
        states = {check.state for check in self.checks}
        return "fail" if "failed" in states else "inconclusive" if "undecided" in states else "pass"

    @property
    def warnings(self) -> list[str]:
        weakenings = (f"The suite was weakened: {weakening}." for weakening in self.weakened)
        return [*dict.fromkeys(str(check) for check in self.checks if check.warns), *self.notes, *weakenings]

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def regresses(self) -> bool:
        return any(check.blocks and check.rule.compares for check in self.checks)

    @property
    def ok(self) -> bool:
        """Whether the change may go ahead."""
        return self.passed or self.only_warns

    def __bool__(self) -> bool:
        return self.ok

    @property
    def reasons(self) -> list[Reason]:
        blocking = [check for check in self.checks if check.blocks]
        return [Reason.of(check) for check in sorted(blocking, key=lambda check: check.state != "failed")]

    @property
    def worst(self) -> list[Check]:
        """The broken checks of the rule that gives the headline."""
        broken = [check for check in self.checks if check.state == "failed"]
        rank = min((check.rule.rank for check in broken), default=0)
        return [check for check in broken if check.rule.rank == rank]

    @property
    def edits_in_question(self) -> list[Check]:
        """What passes only because the change has edited the suite or its rules."""
        return [
            check for check in self.checks if check.rule in (GAPS, BASELINE_RULES) and check.state == "failed"
        ]

    @property
    def has_news(self) -> bool:
        """False for a plain pass in which nothing has moved."""
        compared, pairwise = self.comparison, self.pairwise
        moved = compared and (
            any(not change.is_noise for change in (*compared.regressed, *compared.improved))
            or any((compared.added, compared.removed, compared.changed))
        )
        is_plain = all(check.state in ("passed", "unchecked") for check in self.checks)
        return bool(
            moved
            or self.weakened
            or self.experiments
            or (pairwise and pairwise.wins + pairwise.losses)
            or not is_plain
        )

    @property
    def regression(self) -> float | None:
        return self.comparison.drop if self.comparison else None

    def as_json(self) -> dict[str, Json]:
        compared = self.comparison or Comparison()
        return {
            "verdict": self.verdict,
            "reasons": [vars(reason) for reason in self.reasons],
            "warnings": self.warnings,
            "regression": self.regression,
            "drift": self.drift and self.drift.drop,
            "regressed": [change.new.id for change in compared.regressed],
            "baseline_outputs": {
                each.new.id: each.old.output for each in compared.regressed[:MAX_OLD_OUTPUTS]
            },
            "improved": [change.new.id for change in compared.improved],
            "added": compared.added,
            "removed": compared.removed,
            "changed": compared.changed,
            "gaps": [{"id": gap.old.id, "why": gap.why} for gap in self.gaps],
            "causes": [cause.as_json() for cause in self.causes or ()],
            "provider_drift": bool(self.experiments and self.experiments.provider_drift),
            "experiments": self.experiments and vars(self.experiments),
            "pairwise": self.pairwise and self.pairwise.as_json(),
            "weakened": self.weakened,
            "accepted": self.accepted,
        }
