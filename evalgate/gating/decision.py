"""Where a verdict is decided: the rules measure, and the policy says what blocks."""

from collections.abc import Iterator
from dataclasses import replace

from evalgate.core.check import COMPLETE, GAPS, Check
from evalgate.core.verdict import Verdict
from evalgate.gating.comparison import comparison, regrading
from evalgate.gating.context import GateContext
from evalgate.gating.edits import edit_checks
from evalgate.gating.evidence import evidence_checks
from evalgate.gating.notes import notes
from evalgate.gating.policy import apply_policy
from evalgate.gating.provider_change import provider_drop
from evalgate.gating.rules import apply_rules, classes, pairwise
from evalgate.gating.rules.drift import drift_of


def _if_compared(check: Check, context: GateContext) -> Check:
    """The check, or an unchecked one where too little was compared for it to have passed."""
    if context.why_not_compared and check.rule.compares and not check.blocks:
        return replace(check, state="unchecked", actual=None, before=None, after=None)
    return check


def _measured(context: GateContext) -> list[Check]:
    checks = apply_rules(context)
    on_edits = [*edit_checks(context, checks)]
    # Where no case is as it was, the old ones are all that a rule can compare.
    inner = (each.inner for each in reversed(on_edits) if each.rule is GAPS and each.inner)
    on_old_cases = {
        each.name: replace(each, basis="on the old cases", in_doubt=False, suspects=())
        for each in inner
        if not each.is_missed
    }
    if context.alignment.old_pairs:
        checks = [on_old_cases.get(each.name, each) if each.state == "unchecked" else each for each in checks]
    return [_if_compared(check, context) for check in (*checks, *on_edits)]


def _when_cut_short(checks: list[Check], context: GateContext) -> Iterator[Check]:
    """The checks of a run that lacks its further trials. Only what settled cases alone fail has failed."""
    certain = {check.name for check in _measured(context.of_settled_cases) if check.fails}
    for check in checks:
        is_open = check.fails and (check.inner or check).rule.about == "quality" and check.name not in certain
        message = f"{check.message} This needs more trials to be sure."
        yield replace(check, state="undecided", message=message) if is_open else check
    if not context.report.stopped:
        why = context.run.stats.cut_short
        yield Check(
            COMPLETE, "undecided", f"The result needs further trials, which could not be taken. {why}"
        )


def evaluate_rules(context: GateContext) -> list[Check]:
    """Every check of a run: the suite's limits, the change's edits, and the evidence that a pass needs."""
    checks = _measured(context)
    if context.run.stats.cut_short:
        checks = [*_when_cut_short(checks, context)]
    return checks + evidence_checks(context, checks)


def decide(context: GateContext) -> Verdict:
    """The verdict, with all that people are shown beside it. No later stage changes it."""
    verdict = apply_policy(evaluate_rules(context), context)
    drop = None if context.why_not_compared else context.drop.value
    drop = next((check.actual for check in verdict.checks if check.name == "max_regression"), drop)
    compared = comparison(context.alignment, drop, context.noise) if context.old else None
    errored = [result for result in context.report.results if result.has_error]
    on_breaks = (check.inner or check for check in verdict.checks)
    preferences = pairwise.tally(context)
    return replace(
        verdict,
        notes=notes(context, verdict.checks, preferences),
        comparison=compared,
        weakenings=context.weakenings,
        errored=[each for each in errored if compared and each.id in compared.dropped_ids] or errored,
        confusions=classes.confusions(context),
        pairwise=preferences,
        gaps=context.alignment.gaps,
        drift=drift_of(context),
        provider_drop=provider_drop(context),
        broken=[
            *dict.fromkeys(each for check in on_breaks if check.name == "max_broken" for each in check.cases)
        ],
        regrading=regrading(context.alignment),
        base_trials=sum(len(pair.old.trials) for pair in context.alignment.pairs if pair.is_fresh),
    )
