"""The one gate: every rule, applied to a run and its baseline."""

from collections.abc import Iterator
from dataclasses import replace

from evalgate.core.baseline import CANNOT_RUN_BASE, Baseline, NoBaseline
from evalgate.core.outcome import Trigger
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import at_least
from evalgate.core.verdict import (
    GAPS,
    RERUN,
    Check,
    FurtherTrials,
    Rule,
    State,
    Verdict,
)
from evalgate.gating.baseline.alignment import Alignment, align
from evalgate.gating.baseline.comparability import why_not_compared
from evalgate.gating.baseline.history import with_history
from evalgate.gating.comparison import comparison
from evalgate.gating.context import GateContext
from evalgate.gating.edits import edit_checks
from evalgate.gating.notes import (
    about_answers,
    about_baseline,
    about_history,
    about_judges,
    about_pairwise,
    about_quarantine,
)
from evalgate.gating.rules import apply_rules, classes, pairwise
from evalgate.gating.rules.drift import MAX_DRIFT, drift_of
from evalgate.gating.steps import next_step
from evalgate.gating.weakening import weakenings
from evalgate.util.phrases import count, listed

PROTECT = Rule("protect", "the suite was weakened", 4, is_about_the_change=True)
MISSING_BASELINE = Rule("missing_baseline", "there is no baseline", 4, is_about_the_change=True)
NEWLY_SKIPPED = Rule("max_skipped", is_about_the_change=True)
NO_SCORE = Rule("no_score", "every case scores 0", 2)


class Gate:
    """`decide` is its verdict. A run that may take further trials asks it before that."""

    def __init__(self, run: RunRecord, baseline: Baseline | NoBaseline, trigger: Trigger) -> None:
        self._run, self._baseline, self._trigger = run, baseline, trigger
        self._report = run.report.counting
        self._rules = run.report.settings.gate
        self._why_not_compared: str | None
        if isinstance(baseline := with_history(baseline), Baseline):
            self._old: RunRecord | None = baseline.run
            self._alignment = align(run, baseline.run)
            self._why_not_compared = why_not_compared(
                baseline.run.report.counting, self._report, self._alignment
            )
        else:
            self._old, self._alignment, self._why_not_compared = None, Alignment(), baseline.reason
        self._latest = baseline.passed_over or (self._old.report if self._old else None)
        self._context = GateContext(
            replace(run, report=self._report), self._old, self._alignment, trigger.leaves_baseline
        )
        self._checks = apply_rules(self._context)
        self._checks += (
            [*edit_checks(self._context, self._latest, self._checks)] if self._latest and self._old else []
        )

    @property
    def _open_checks(self) -> list[Check]:
        return [
            check for check in self._checks if not (self._trigger.accepted and check.rule.can_be_accepted)
        ]

    @property
    def in_doubt(self) -> bool:
        """Whether more trials could change a rule's result."""
        return any(check.in_doubt for check in self._open_checks)

    def further_trials(self) -> FurtherTrials:
        """What to take next. Nothing, once the run may end."""
        if self.in_doubt and (pending := next_step(self._context)):
            return FurtherTrials(pending)
        return FurtherTrials(suspects={case_id for check in self._open_checks for case_id in check.suspects})

    def verdict(self) -> Verdict:
        report, old, alignment = self._report, self._old, self._alignment
        weakened = weakenings(self._latest, self._run.report, set(alignment.changed)) if self._latest else []
        checks = [*map(self._if_compared, self._checks), *self._protection(weakened), *self._newly_skipped()]
        is_open = any(check.state == "undecided" and not check.is_implied for check in checks)
        unsaid = ("passed", "unchecked", "undecided" if is_open else None)
        checks = [check for check in checks if not (check.is_implied and check.state in unsaid)]
        checks = [self._excused(check) for check in (*checks, *self._missing_baseline(checks))]
        if any(check.name == "max_regression" and check.blocks for check in checks):
            checks = [check for check in checks if check.rule is not MAX_DRIFT]  # It would say the same.
        for last_resort in (self._no_score, self._second_chance):
            checks += [] if any(check.blocks for check in checks) else map(self._excused, last_resort())
        preferences = pairwise.tally(self._context)
        unchecked = [check for check in checks if check.state == "unchecked" and not self._why_not_compared]
        notes = [f"{check.name} was not checked: {check.message}" for check in unchecked]
        notes += [*report.warnings, *self._run.stats.warnings, *about_answers(report), *about_judges(report)]
        notes += [
            *about_pairwise(preferences),
            *(about_baseline(old.report, report, alignment) if old else ()),
        ]
        notes += [*about_quarantine(self._run.report, old, checks), *about_history(old)]
        compared = comparison(alignment, self._drop(checks), self._context.noise) if old else None
        accepted = any(check.state == "accepted" for check in checks)
        verdict = Verdict(
            checks,
            list(dict.fromkeys(notes)),
            compared,
            weakened,
            accepted,
            confusions=classes.confusions(self._context),
            pairwise=preferences,
            gaps=alignment.gaps,
            drift=drift_of(self._context),
            only_warns=self._only_warns(checks),
        )
        return replace(verdict, crashed=self._crashed(verdict))

    def _only_warns(self, checks: list[Check]) -> bool:
        """The change that begins a trial period is still held to the baseline's rules."""
        if not self._latest:  # So nobody can tell whether this is that change.
            is_refused = self._trigger.needs_baseline and any(
                c.rule is MISSING_BASELINE and c.blocks for c in checks
            )
        else:
            is_refused = not self._latest.settings.gate.warn and any(
                c.rule.is_about_the_change and c.blocks for c in checks
            )
        return self._rules.warn and not is_refused

    def _if_compared(self, check: Check) -> Check:
        if self._why_not_compared and check.rule.compares and not check.blocks:
            return replace(check, state="unchecked", actual=None, before=None, after=None)
        return check

    def _drop(self, checks: list[Check]) -> float | None:
        """That which the suite's own rule was held to."""
        own = (check for check in checks if check.name == "max_regression")
        return next(
            (check.actual for check in own), None if self._why_not_compared else self._context.drop.value
        )

    def _crashed(self, verdict: Verdict) -> list[CaseResult]:
        if not (verdict.worst and all(check.is_from_errors for check in verdict.worst)):
            return []
        crashed = [result for result in self._report.results if result.has_error]
        dropped = {change.new.id for change in verdict.comparison.regressed} if verdict.comparison else set()
        return [result for result in crashed if result.id in dropped] or crashed

    def _excused(self, check: Check) -> Check:
        """What a change may be blamed for can be accepted, and is past help once it is merged."""
        if not (check.blocks and check.rule.can_be_accepted):
            return check
        if self._trigger.accepted or (self._trigger.kind == "push" and not check.rule.holds_on_main):
            return replace(check, state="accepted" if self._trigger.accepted else "warned")
        baseline, runs_base = (
            self._baseline,
            self._trigger.needs_baseline and self._rules.missing_baseline == "run",
        )
        if check.state == "failed" and runs_base and isinstance(baseline, Baseline) and baseline.behind:
            message = (
                f"{check.message} But the baseline is {count(baseline.behind, 'commit')} behind, "
                f"so this may not be the change's doing. {baseline.why_behind or CANNOT_RUN_BASE}"
            )
            return replace(check, state="undecided", message=message, is_against_stale_baseline=True)
        return check

    def _newly_skipped(self) -> Iterator[Check]:
        """A test may skip itself for want of a key, and then no floor would see it."""
        ids = [gap.old.id for gap in self._alignment.gaps if gap.new and gap.new.is_set_aside]
        if not at_least(self._rules.max_skipped * self._run.report.total, len(ids)):
            message = f"The runner skipped {count(len(ids), 'test')} that it ran for the baseline."
            yield Check(NEWLY_SKIPPED, "undecided", message, cases=ids)

    def _protection(self, weakened: list[str]) -> Iterator[Check]:
        if weakened and self._latest and self._latest.settings.gate.protect:
            yield Check(PROTECT, "failed", f"The change weakens a protected suite: {listed(weakened, 3)}.")

    def _missing_baseline(self, checks: list[Check]) -> Iterator[Check]:
        rules, baseline, message, alignment = (
            self._rules,
            self._baseline,
            self._why_not_compared,
            self._alignment,
        )
        if self._run.stats.lookup_failed and (alignment.left_out_scorers or alignment.not_rescored):
            said = (
                "A shard's baseline look-up failed, so it could not score the baseline again. Run it again."
            )
            yield Check(MISSING_BASELINE, "undecided", said)
        if not message or any(check.rule is GAPS and check.blocks for check in checks):
            return
        # Without the baseline nobody can tell whether the change has dropped the rules that needed it.
        is_required = isinstance(baseline, NoBaseline) and (
            baseline.lookup_failed or (self._trigger.needs_baseline and rules.missing_baseline == "run")
        )
        if not (
            is_required
            or rules.protect
            or rules.missing_baseline == "fail"
            or any(c.rule.compares for c in checks)
        ):
            return
        state: State = "undecided"
        if baseline.passed_over and not is_required:
            message += " Faults kept the latest run from serving. Run that one again."
        elif rules.missing_baseline == "fail" and not is_required:
            state = "failed"
        elif (self._old or self._trigger.needs_baseline) and all(
            check.state == "unchecked" for check in checks
        ):
            message = f"No rule could be checked. {message}"
        elif not is_required:
            state = "warned"
        yield Check(MISSING_BASELINE, state, message)

    def _no_score(self) -> Iterator[Check]:
        if not self._report.mean_score:
            yield Check(NO_SCORE, "failed", "Every case scores 0, which no rule can call a pass.")

    def _second_chance(self) -> Iterator[Check]:
        """An earlier attempt's trials have counted, unless they are lost or the baseline is new too."""
        earlier, is_redrawn = self._trigger.earlier_failure, getattr(self._baseline, "was_evaluated", False)
        if earlier == "lost" or (earlier and is_redrawn):
            message = "An earlier attempt at this commit did not pass, and a rerun is no second chance."
            yield Check(RERUN, "undecided", f"{message} Push a new commit.")


def decide(run: RunRecord, baseline: Baseline | NoBaseline, trigger: Trigger) -> Verdict:
    return Gate(run, baseline, trigger).verdict()
