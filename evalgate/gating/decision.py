"""The one gate: every rule, applied to a run and its baseline."""

from collections.abc import Iterator
from dataclasses import replace

from evalgate.baselines.alignment import Alignment, align
from evalgate.baselines.comparability import why_not_compared
from evalgate.gating.comparison import comparison
from evalgate.gating.facts import Facts
from evalgate.gating.notes import about_answers, about_baseline, about_judges, about_pairwise
from evalgate.gating.rules import RULES, classes, pairwise
from evalgate.gating.steps import next_step
from evalgate.gating.weakening import weakenings
from evalgate.model.baseline import Baseline, NoBaseline
from evalgate.model.outcome import Trigger
from evalgate.model.result import CaseResult, commonest_error
from evalgate.model.run import RunRecord
from evalgate.model.verdict import ACCEPT_LABEL, COMPLETE, Check, FurtherTrials, Rule, State, Verdict, figure
from evalgate.support.values import count, listed

PROTECT = Rule("protect", "the suite was weakened", 3, is_about_the_change=True)
MISSING_BASELINE = Rule("missing_baseline", "there is no baseline", 4)
MAX_SKIPPED = Rule("max_skipped", label="Skipped", unit="share")
MAX_ERRORS = Rule("max_errors", label="Errors", unit="share")
BUDGET = Rule("budget")
RERUN = Rule("rerun", is_about_the_change=True)


class Gate:
    """`decide` is its verdict. A run that may take further trials asks it before that."""

    def __init__(self, run: RunRecord, baseline: Baseline | NoBaseline, trigger: Trigger) -> None:
        self._run, self._report, self._baseline, self._trigger = run, run.report, baseline, trigger
        self._rules = run.report.settings.gate
        self._why_not_compared: str | None
        if isinstance(baseline, Baseline):
            self._old: RunRecord | None = baseline.run
            self._alignment = align(run, baseline.run)
            self._why_not_compared = why_not_compared(baseline.run.report, run.report, self._alignment)
        else:
            self._old, self._alignment, self._why_not_compared = None, Alignment(), baseline.reason
        self._latest = baseline.passed_over or (self._old.report if self._old else None)
        self._facts = Facts(run, self._old, self._alignment)
        self._checks = [check for rule in RULES for check in rule(self._facts)]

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
        if self.in_doubt and (owed := next_step(self._facts)):
            return FurtherTrials(owed)
        return FurtherTrials(suspects={case_id for check in self._open_checks for case_id in check.suspects})

    def verdict(self) -> Verdict:
        report, old, alignment = self._report, self._old, self._alignment
        weakened = weakenings(self._latest, report) if self._latest else []
        checks = [*map(self._if_compared, self._checks)]
        checks += [*self._completeness(), *self._protection(weakened)]
        checks = [self._excused(check) if check.rule.can_be_accepted else check for check in checks]
        checks += self._missing_baseline(checks)
        checks += self._second_chance(checks)
        preferences = pairwise.tally(self._facts)
        unchecked = [check for check in checks if check.state == "unchecked" and not self._why_not_compared]
        notes = [f"{check.name} was not checked: {check.message}" for check in unchecked]
        notes += [*report.warnings, *self._run.stats.warnings, *about_answers(report), *about_judges(report)]
        notes += [
            *about_pairwise(preferences),
            *(about_baseline(old.report, report, alignment) if old else ()),
        ]
        compared = comparison(alignment, self._fall(checks), self._facts.noise) if old else None
        accepted = any(check.state == "accepted" for check in checks)
        verdict = Verdict(
            checks,
            list(dict.fromkeys(notes)),
            compared,
            weakened,
            accepted,
            confusions=classes.confusions(self._facts),
            pairwise=preferences,
            only_warns=self._only_warns(checks),
        )
        return replace(verdict, crashed=self._crashed(verdict))

    def _only_warns(self, checks: list[Check]) -> bool:
        """`protect` must get its say on the change that begins a trial period."""
        if isinstance(self._baseline, NoBaseline) and self._baseline.lookup_failed and not self._latest:
            return self._rules.warn and self._trigger.kind != "pull_request"
        was_warning = bool(self._latest and self._latest.settings.gate.warn)
        is_refused = any(check.rule is PROTECT and check.blocks for check in checks)
        return self._rules.warn and (was_warning or not is_refused)

    def _if_compared(self, check: Check) -> Check:
        if self._why_not_compared and check.rule.compares and not check.blocks:
            return replace(check, state="unchecked", actual=None, before=None, after=None)
        return check

    def _fall(self, checks: list[Check]) -> float | None:
        """That which the suite's own rule was held to."""
        own = (check for check in checks if check.rule.bound == "fall" and not check.section)
        return next(
            (check.actual for check in own), None if self._why_not_compared else self._facts.fall.value
        )

    def _crashed(self, verdict: Verdict) -> list[CaseResult]:
        if not (verdict.worst and all(check.is_from_errors for check in verdict.worst)):
            return []
        crashed = [result for result in self._report.results if result.has_error]
        fallen = {change.new.id for change in verdict.comparison.regressed} if verdict.comparison else set()
        return [result for result in crashed if result.id in fallen] or crashed

    def _excused(self, check: Check) -> Check:
        if check.blocks and self._trigger.accepted:
            return replace(check, state="accepted")
        return replace(check, state="warned") if check.blocks and self._trigger.kind == "push" else check

    def _completeness(self) -> Iterator[Check]:
        report, rules = self._report, self._rules
        if self._run.stats.lookup_failed and self._alignment.left_out_scorers:
            message = (
                "A shard's baseline look-up failed, so it could not score the baseline again. Run it again."
            )
            yield self._excused(Check(MISSING_BASELINE, "undecided", message))
        if report.stopped:
            rule = BUDGET if report.stopped_by == "budget" else COMPLETE
            yield Check(rule, "undecided", f"The run ended early: {report.stopped}.")
        elif report.has_too_many_skips:
            share, limit = report.skipped / report.total, rules.max_skipped
            message = (
                f"Skipped: {report.skipped:,} of {count(report.total, 'case')}; the limit is "
                f"{figure(limit, 'share')}. {commonest_error(report.results, skipped=True)}"
            )
            yield Check(MAX_SKIPPED, "undecided", message.strip(), share, limit, after=share)
        elif report.has_too_many_errors:
            share, limit = report.error_share, rules.max_errors
            message = (
                f"{figure(share, 'share', limit)} of the trials were errors or unjudged; the limit is "
                f"{figure(limit, 'share', share)}. The commonest: {commonest_error(report.results)}"
            )
            yield Check(MAX_ERRORS, "undecided", message, share, limit, after=share)
        elif not any(grade for result in report.results for grade in result.grades):
            cause = commonest_error(report.results) or commonest_error(report.results, skipped=True)
            yield Check(COMPLETE, "undecided", f"No case got a score. {cause}")

    def _protection(self, weakened: list[str]) -> Iterator[Check]:
        if weakened and self._latest and self._latest.settings.gate.protect:
            how = f"add the label {ACCEPT_LABEL}" if self._trigger.kind == "pull_request" else "pass --accept"
            message = f"The change weakens a protected suite: {listed(weakened, 3)}. If that is meant, {how}."
            yield Check(PROTECT, "broken", message)

    def _missing_baseline(self, checks: list[Check]) -> Iterator[Check]:
        rules, baseline, kind = self._rules, self._baseline, self._trigger.kind
        # Without the baseline nobody can tell whether the change has dropped the rules that needed it.
        lookup_failed = isinstance(baseline, NoBaseline) and baseline.lookup_failed
        message = self._why_not_compared
        is_needed = (
            rules.protect or rules.missing_baseline != "warn" or any(check.rule.compares for check in checks)
        )
        if not (message and (is_needed or lookup_failed)):
            return
        state: State = "warned"
        if lookup_failed:
            state = "undecided"
        elif baseline.passed_over:
            state, message = (
                "undecided",
                f"{message} Faults kept the latest run from serving. Run that one again.",
            )
        elif rules.missing_baseline == "fail":
            state = "broken"
        elif (self._old or kind == "pull_request") and all(check.state == "unchecked" for check in checks):
            state, message = "undecided", f"No rule could be checked. {message}"
        check = Check(MISSING_BASELINE, state, message)
        # What no rerun of this job can mend may be accepted, such as a rewrite of the whole suite.
        is_lasting = (
            isinstance(baseline, Baseline)
            or baseline.passed_over
            or (lookup_failed and not baseline.is_outage)
        )
        yield self._excused(check) if is_lasting or kind == "push" else check

    def _second_chance(self, checks: list[Check]) -> Iterator[Check]:
        """GitHub can delete a run's artifact, and its recordings with it, when the run is started again."""
        commit = self._baseline.commit if isinstance(self._baseline, Baseline) else None
        is_recorded = self._run.recordings and self._run.stats.target_models
        if (
            is_recorded
            and self._trigger.failed_against == (commit or "")
            and not any(c.blocks for c in checks)
        ):
            message = "This commit has failed against the same baseline, and a rerun is no second chance."
            yield self._excused(Check(RERUN, "undecided", f"{message} Push a new commit."))


def decide(run: RunRecord, baseline: Baseline | NoBaseline, trigger: Trigger) -> Verdict:
    return Gate(run, baseline, trigger).verdict()
