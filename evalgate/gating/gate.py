"""The one gate: every rule, applied to a report and its baseline."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from evalgate.core.baseline import Baseline, NoBaseline
from evalgate.core.outcome import Trigger
from evalgate.core.run import RunRecord
from evalgate.core.stats import RunStats
from evalgate.core.trial import at_least
from evalgate.core.values import clip, count, listed
from evalgate.core.verdict import ACCEPT_LABEL, COMPLETE, Check, Rule, State, Verdict, figure
from evalgate.gating.limits import Findings
from evalgate.gating.pairing import Pairing
from evalgate.gating.weakening import weakenings

PROTECT = Rule("protect", "the suite was weakened", 3, can_be_accepted=True)
MISSING_BASELINE = Rule("missing_baseline", "there is no baseline", 4)
MAX_COST = Rule("max_cost", "it costs too much", 5, "Cost per trial", "dollars")
MAX_LATENCY = Rule("max_latency_p95", "it is too slow", 6, "Latency (p95)", "seconds")
MAX_SKIPPED = Rule("max_skipped", label="Skipped", unit="share")
BUDGET = Rule("budget")


class Gate:
    def __init__(self, run: RunRecord, baseline: Baseline | NoBaseline, trigger: Trigger) -> None:
        report, stats = run.report, run.stats
        self._report, self._stats, self._baseline, self._trigger = report, stats, baseline, trigger
        self._rules = report.settings.gate
        self._pairing = (
            Pairing.of(baseline.run.report, report, stats) if isinstance(baseline, Baseline) else None
        )
        self._findings = Findings(report, self._rules, self._pairing)

    @property
    def in_doubt(self) -> bool:
        """Whether another trial of every case could change a rule's result."""
        doubts = self._findings.doubts
        return any(not (self._trigger.accepted and rule.can_be_accepted) for rule in doubts)

    def verdict(self) -> Verdict:
        pairing, findings, weakened = self._pairing, self._findings, []
        if pairing and isinstance(self._baseline, Baseline):
            weakened = weakenings(self._baseline.run.report, self._report, self._rules, pairing)
        checks = [self._excused(check) if check.rule.can_be_accepted else check for check in findings.checks]
        checks += [*self._ceilings(), *self._completeness(), *self._protection(weakened)]
        checks += self._missing_baseline(checks)
        warnings = [
            *(
                f"{check.name} was not checked: {check.message}"
                for check in checks
                if check.state == "unchecked" and pairing and pairing.pairs
            ),
            *self._report.warnings,
            *self._stats.warnings,
            *self._about_judges(),
            *self._about_baseline(),
        ]
        comparison = pairing.comparison(findings.fall.value, findings.noise) if pairing else None
        accepted = any(check.state == "accepted" for check in checks)
        return Verdict(checks, list(dict.fromkeys(warnings)), comparison, weakened, accepted)

    def _excused(self, check: Check) -> Check:
        if check.blocks and self._trigger.accepted:
            return replace(check, state="accepted")
        return replace(check, state="warned") if check.blocks and self._trigger.kind == "push" else check

    def _ceilings(self) -> Iterator[Check]:
        stats, rules = self._stats, self._rules
        old = self._baseline.run.stats if isinstance(self._baseline, Baseline) else RunStats()
        if rules.max_cost is not None:
            why = f"no price is known for {listed(stats.unpriced_models)}. Give it under `providers`"
            why = why if stats.unpriced_models else "run.json is missing"
            yield _ceiling(MAX_COST, rules.max_cost, stats.cost_per_trial, old.cost_per_trial, why)
        if rules.max_latency_p95 is not None:
            why = "recorded outputs have none, and a report has it only beside its run.json"
            limit = rules.max_latency_p95
            yield _ceiling(MAX_LATENCY, limit, stats.latency_p95, old.latency_p95, why)

    def _completeness(self) -> Iterator[Check]:
        report, limit = self._report, self._rules.max_skipped
        if self._stats.lookup_failed and self._pairing and self._pairing.left_out_scorers:
            message = (
                "A shard's baseline look-up failed, so it could not score the baseline again. Run it again."
            )
            yield self._excused(Check(MISSING_BASELINE, "undecided", message))
        if report.stopped:
            rule = BUDGET if report.stopped_by == "budget" else COMPLETE
            yield Check(rule, "undecided", f"The run ended early: {report.stopped}.")
        elif not at_least(limit * report.total, report.skipped):
            causes = Counter(result.error for result in report.results if result.status == "skipped")
            cause = next((f" {clip(text, 300)}" for text, _ in causes.most_common(1) if text), "")
            message = (
                f"Skipped: {report.skipped:,} of {count(report.total, 'case')}; "
                f"the limit is {figure(limit, 'share')}.{cause}"
            )
            share = report.skipped / max(1, report.total)
            yield Check(MAX_SKIPPED, "undecided", message, share, limit, after=share)
        elif not any(grade for result in report.results for grade in result.grades):
            cause = next((clip(result.error or "", 300) for result in report.results), "")
            yield Check(COMPLETE, "undecided", f"No case got a score. {cause}")

    def _protection(self, weakened: list[str]) -> Iterator[Check]:
        if (
            weakened
            and isinstance(self._baseline, Baseline)
            and self._baseline.run.report.settings.gate.protect
        ):
            how = f"add the label {ACCEPT_LABEL}" if self._trigger.kind == "pull_request" else "pass --accept"
            message = f"The change weakens a protected suite: {listed(weakened, 3)}. If that is meant, {how}."
            yield self._excused(Check(PROTECT, "broken", message))

    def _missing_baseline(self, checks: list[Check]) -> Iterator[Check]:
        rules, baseline = self._rules, self._baseline
        if (self._pairing and self._pairing.pairs) or not rules.needs_baseline:
            return
        state: State = "warned"
        if isinstance(baseline, NoBaseline):
            message = baseline.reason
            state = "undecided" if baseline.lookup_failed else state
        elif self._pairing and (self._pairing.left_out_scorers or self._pairing.unscored_before):
            message = "The baseline has no score that today's scorers would give, so nothing can be compared."
        else:
            message = "The baseline shares no case with this run, so nothing can be compared."
        if state == "warned" and rules.missing_baseline == "fail":
            state = "broken"
        elif self._trigger.kind == "pull_request" and all(check.state == "unchecked" for check in checks):
            state, message = "undecided", f"No rule could be checked. {message}"
        check = Check(MISSING_BASELINE, state, message)
        # An accepted rewrite of the whole suite has a baseline, but nothing in common with it.
        is_excusable = isinstance(baseline, Baseline) or self._trigger.kind == "push"
        yield self._excused(check) if is_excusable else check

    def _about_judges(self) -> Iterator[str]:
        clamped: dict[str, dict[str, None]] = {}
        unjudged = []
        for result in self._report.results:
            for trial in result.trials:
                for name, score in trial.scores.items():
                    if score.warning:
                        clamped.setdefault(f"{name}: {score.warning}", {})[result.id] = None
            if any(trial.fault == "unjudged" for trial in result.trials):
                unjudged.append(result.id)
        for warning, ids in list(clamped.items())[:10]:
            yield f"{warning} in {count(len(ids), 'case')}: {listed(ids)}."
        if unjudged:
            yield f"The judge gave no usable verdict on {count(len(unjudged), 'case')}: {listed(unjudged)}."

    def _about_baseline(self) -> Iterator[str]:
        pairing, baseline = self._pairing, self._baseline
        if isinstance(baseline, NoBaseline):
            if baseline.lookup_failed and not self._rules.needs_baseline:
                yield baseline.reason
            return
        assert pairing
        if baseline.run.report.suite != self._report.suite:
            yield f"The baseline is of the suite '{baseline.run.report.suite}', not '{self._report.suite}'."
        if ids := pairing.unscored_before:
            yield (
                f"The comparison leaves out {count(len(ids), 'case')} that the baseline skipped or could not "
                f"judge: {listed(ids)}. Run the baseline again."
            )
        if pairing.left_out_scorers:
            yield (
                f"The baseline could not be scored again with {listed(pairing.left_out_scorers)}, "
                "so the comparison leaves that out on both sides."
            )
        elif pairing.reformatted:
            yield (
                f"`extract` of {listed(pairing.reformatted)} changed. Where an output changed too, "
                "the baseline keeps the better of its scores under the old and the new one."
            )
        elif pairing.rescored:
            yield "The scorers changed, so the baseline's outputs were scored again with today's."
        elif pairing.recomputed:
            yield "The baseline's scores were recomputed with today's scorers, weights and threshold."


def _ceiling(rule: Rule, limit: float, actual: float | None, before: float | None, why: str) -> Check:
    state: State = "held"
    label, unit, message = rule.label, rule.unit, ""
    if actual is None:
        state, message = "undecided", f"{label} is unknown: {why}."
    elif not at_least(limit, actual):
        state = "broken"
        message = (
            f"{label} is {figure(actual, unit, limit)}, over the limit of {figure(limit, unit, actual)}."
        )
    return Check(rule, state, message, actual, limit, before, actual)
