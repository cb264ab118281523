"""What the gate decided, and the evidence that people are shown."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, Self

from evalgate.core.cause import Cause, Experiments
from evalgate.core.check import BASELINE_RULES, GAPS, Check
from evalgate.core.classes import Confusion
from evalgate.core.history import Drift
from evalgate.core.preference import PairwiseTally
from evalgate.core.result import CaseResult
from evalgate.core.trial import TOLERANCE, at_least
from evalgate.util.values import Json

ACCEPT_LABEL = "evalgate-accept"  # With a colon and a name after it, it accepts that suite alone.
MAX_OLD_OUTPUTS = 100
EXIT_CODES = {"pass": 0, "fail": 1, "inconclusive": 3}
GapKind = Literal[
    "removed",
    "input edited",
    "expected edited",
    "checks edited",
    "scorer removed",
    "scorer edited",
    "helper edited",
    "metadata edited",
    "skipped",
    "unjudged",
    "quarantined",
]
WeakeningKind = Literal["rules", "scorers", "removed", "edited", "skipped", "quarantined", "untagged"]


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
    of_base: Mapping[str, int] = field(default_factory=dict)  # The trials that the base commit should have.
    of_old_cases: "FurtherTrials | None" = None  # The change's, on the old versions of cases.

    def __bool__(self) -> bool:
        return bool(self.pending or self.suspects or self.of_base or self.of_old_cases)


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

    why: GapKind
    old: CaseResult
    new: CaseResult | None = None
    scorers: Sequence[str] = ()  # Where only the scores of these scorers or fields are lost.
    measured: CaseResult | None = None  # The change's result on the old case, scored as the baseline was.

    @property
    def is_edit(self) -> bool:
        return self.why not in ("skipped", "unjudged") or bool(self.new and self.new.is_set_aside)

    @property
    def has_dropped(self) -> bool:
        """Whether the change does worse on the old case. One that could not be run counts as 0."""
        now = self.measured
        return bool(now and now.has_lost) or not at_least((now and now.score) or 0.0, self.old.score or 0.0)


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
        """The ids of the cases whose score moved by more than their own noise."""
        return {change.new.id for change in (*self.regressed, *self.improved) if not change.is_noise}


@dataclass(frozen=True)
class Regrading:
    """What an edit of scorers, rubrics or judges does to the baseline's own outputs."""

    before: float
    after: float
    now_failing: list[str]
    now_passing: list[str]


@dataclass(frozen=True)
class Weakening:
    """An edit that may make the suite easier to pass. Only a looser rule is sure to."""

    kind: WeakeningKind
    message: str


@dataclass(frozen=True)
class Verdict:
    """The gate's decision. `verdict`, `accepted` and `only_warns` come from gating/policy.py alone."""

    verdict: Literal["pass", "fail", "inconclusive"]
    checks: list[Check]
    accepted: bool = False
    only_warns: bool = False  # `gate.warn` lets the change go ahead, whatever the verdict.
    notes: list[str] = field(default_factory=list)
    comparison: Comparison | None = field(default=None, repr=False)
    weakenings: list[Weakening] = field(default_factory=list)
    errored: list[CaseResult] = field(default_factory=list, repr=False)  # Those that dropped, if any did.
    causes: list[Cause] | None = field(default=None, repr=False)  # None where the requests are not known.
    confusions: list[Confusion] = field(default_factory=list, repr=False)
    pairwise: PairwiseTally | None = field(default=None, repr=False)
    gaps: Sequence[Gap] = field(default=(), repr=False)
    drift: Drift | None = None
    experiments: Experiments | None = None
    provider_drop: float | None = None  # Of the base commit from its stored run, if that is clear.
    broken: Sequence[str] = ()  # The ids of the cases that always passed, and now always fail.
    regrading: Regrading | None = None
    base_trials: int = 0  # The fresh ones that the change was compared with.

    @property
    def weakened(self) -> list[str]:
        is_stricter = self.regrading and self.regrading.after < self.regrading.before
        return [each.message for each in self.weakenings if not (is_stricter and each.kind == "scorers")]

    @property
    def crashed(self) -> list[CaseResult]:
        """The cases with errors, where those are why the run fails."""
        return self.errored if self.worst and all(check.is_from_errors for check in self.worst) else []

    @property
    def warnings(self) -> list[str]:
        weakenings = (
            f"The suite was {'weakened' if each.kind == 'rules' else 'edited'}: {each.message}."
            for each in self.weakenings
        )
        return [*dict.fromkeys(str(check) for check in self.checks if check.warns), *self.notes, *weakenings]

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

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
        """The failed checks of the rule that gives the headline."""
        rank = min((check.rule.rank for check in self.checks if check.fails), default=0)
        return [check for check in self.checks if check.fails and check.rule.rank == rank]

    @property
    def is_mains_fault(self) -> bool:
        """Whether it fails only floors that the baseline misses as well."""
        return bool(self.worst) and all(check.is_mains_fault for check in self.checks if check.fails)

    @property
    def rests_on_edits(self) -> bool:
        """Whether some rule passes only because the change has edited the suite or its rules."""
        return any(check.fails and check.rule in (GAPS, BASELINE_RULES) for check in self.checks)

    @property
    def has_news(self) -> bool:
        """Whether there is anything to report beyond a plain pass in which nothing has moved."""
        compared = self.comparison or Comparison()
        moved = self.moved_ids or compared.added or compared.removed or compared.changed
        is_plain = all(check.state in ("passed", "unchecked") for check in self.checks)
        return bool(moved or self.weakenings or self.experiments or self.provider_drop or not is_plain)

    @cached_property
    def dropped_ids(self) -> set[str]:
        """Those of the cases whose score dropped, or whose output lost to the baseline's."""
        lost = self.pairwise.ids("loss") if self.pairwise else ()
        old = (gap.old.id for gap in self.gaps if gap.measured and gap.has_dropped)
        return {*(self.comparison.dropped_ids if self.comparison else ()), *lost, *old}

    @cached_property
    def moved_ids(self) -> set[str]:
        """Those of the cases whose score moved beyond its noise, or that a judge found better or worse."""
        judged = (*self.pairwise.ids("loss"), *self.pairwise.ids("win")) if self.pairwise else ()
        return {*(self.comparison.moved_ids if self.comparison else ()), *judged}

    @cached_property
    def has_moved_old_cases(self) -> bool:
        return any(
            it.measured and (it.measured.has_lost or it.measured.score != it.old.score) for it in self.gaps
        )

    @property
    def regression(self) -> float | None:
        return self.comparison.drop if self.comparison else None

    def as_json(self) -> dict[str, Json]:
        compared = self.comparison or Comparison()
        regressed = compared.regressed
        return {
            "verdict": self.verdict,
            "reasons": [vars(reason) for reason in self.reasons],
            "warnings": self.warnings,
            "regression": self.regression,
            "drift": self.drift and self.drift.drop,
            "regressed": [change.new.id for change in regressed],
            "baseline_outputs": {each.new.id: each.old.output for each in regressed[:MAX_OLD_OUTPUTS]},
            "broken": list(self.broken),
            "improved": [change.new.id for change in compared.improved],
            "added": compared.added,
            "removed": compared.removed,
            "changed": compared.changed,
            "gaps": [{"id": gap.old.id, "why": gap.why} for gap in self.gaps],
            "old_cases": {gap.old.id: gap.measured.score for gap in self.gaps if gap.measured},
            "causes": [cause.as_json() for cause in self.causes or ()],
            "provider_drift": self.provider_drop is not None,
            "provider_fall": self.provider_drop,
            "experiments": self.experiments and vars(self.experiments),
            "pairwise": self.pairwise and self.pairwise.as_json(),
            "weakened": self.weakened,
            "regrading": self.regrading and vars(self.regrading),
            "accepted": self.accepted,
        }
