"""Checks that a pass does not rest on the change's own edits to the suite and its rules.

The rules are applied again to the cases as the baseline counts them: with its scorers, weights, threshold
and tags. First come its own rules. Then each gap is filled with the change's result on the old case, or
with 0 where that could not be run.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evalgate.core.check import BASELINE_RULES, GAPS, Check, Rule
from evalgate.core.gate_settings import GateSettings
from evalgate.core.report import Report
from evalgate.core.result import CaseResult
from evalgate.core.trial import Trial, at_least, scorer_of
from evalgate.core.verdict import Gap
from evalgate.gating.baseline.alignment import Pair
from evalgate.gating.baseline.old_scoring import scored_as_before, todays_name
from evalgate.gating.context import GateContext
from evalgate.gating.noise_test import CLEAR_FAIL
from evalgate.gating.rules import apply_rules
from evalgate.gating.rules.drift import MAX_DRIFT
from evalgate.util.phrases import count


def _counted_as_before(pair: Pair) -> Pair:
    stored, old, new = pair.stored, pair.old, pair.new
    names = {name: todays_name(name, stored, new) for name in stored.scorers}
    # A `required` that is new may have spared a judge, so it stays on both sides.
    scorers = {name: replace(info, weight=0.0) for name, info in new.scorers.items()}
    for name, info in stored.scorers.items():
        today = new.scorers.get(names[name] or "", info)
        scorers[name] = replace(info, required=max(info.required or 0, today.required or 0))

    def with_old_names(trial: Trial, twin: Trial | None) -> Trial:
        """The trial with scores under the old names. A removed scorer scores the same answer as before."""
        removed = {**stored.scores, **(twin.scores if twin else {})}
        scores = {
            name: trial.scores.get(today or "", removed.get(name, 0.0)) for name, today in names.items()
        }
        return replace(trial, scores=trial.scores | scores)

    def todays(trials: Sequence[Trial]) -> list[Trial]:
        has_all = all(names.values())
        return [with_old_names(each, None if has_all else stored.twin_of(each)) for each in trials]

    counting: dict[str, Any] = {"scorers": scorers, "threshold": stored.threshold, "tags": stored.tags}
    return replace(
        pair,
        old=replace(old, trials=[*map(with_old_names, old.trials, stored.trials)], **counting),
        new=replace(new, trials=todays(new.trials), retrials=todays(new.retrials), **counting),
    )


def _supposed(gap: Gap) -> Pair:
    """The old case, with 0 for each score that is not known."""
    if gap.new and gap.scorers:
        return Pair(gap.old, gap.old, scored_as_before(gap.old, gap.new, gap.scorers, {}), False)
    return Pair(gap.old, gap.old, replace(gap.old, trials=[Trial(fault="target")], retrials=()), False)


def _as_before(
    context: GateContext, latest: Report, rules: GateSettings, gaps: Sequence[Gap] = ()
) -> GateContext:
    report, alignment, ids = context.report, context.alignment, {gap.old.id for gap in gaps}
    measured = [pair for pair in alignment.old_pairs if pair.new.id in ids]
    supposed = [_supposed(gap) for gap in gaps if not gap.measured]
    pairs, scored_pairs = (
        [*(_counted_as_before(pair) for pair in each if pair.new.id not in ids), *measured, *supposed]
        for each in (alignment.pairs, alignment.scored_pairs)
    )
    settings = replace(report.settings, gate=rules, threshold=latest.settings.threshold)
    stats = context.run.stats
    settled = [
        *(each for each in context.run.stats.replayed_cases if each not in ids),
        *(pair.new.id for pair in measured if pair.same_draws),
    ]
    costs = (stats.case_costs or {}) | stats.old_case_costs
    return replace(
        context,
        run=context.run.with_stats(replayed_cases=settled, case_costs=costs),
        report=replace(report, settings=settings, results=[pair.new for pair in pairs]),
        alignment=replace(alignment, pairs=pairs, scored_pairs=scored_pairs),
        supposed={pair.new.id for pair in supposed},
    )


def _counts_otherwise(context: GateContext, latest: Report) -> bool:
    def counting(result: CaseResult) -> tuple[object, ...]:
        return result.threshold, [*result.tags], result.scorers

    differences = (counting(each.stored) != counting(each.new) for each in context.alignment.pairs)
    return context.gate != latest.settings.gate or any(differences)


def _has_got_worse(check: Check, noise: float) -> bool:
    """Whether the change is to blame. A floor or a ceiling that the baseline misses as well may be eased."""
    if check.rule.about == "effort" and not check.rule.compares:
        return check.before is not None and at_least(check.limit or 0.0, check.before)
    if check.rule.bound == "floor" and check.before is not None and check.after is not None:
        return at_least(check.before, check.limit or 0.0) or not at_least(check.after + noise, check.before)
    return True


def _may_go(gap: Gap) -> bool:
    return gap.why == "removed" and gap.old.status == "failed"


def gaps_to_measure(gaps: Sequence[Gap], latest: Report | None) -> list[Gap]:
    """The gaps that this change's edits have made, if any of them could hide a drop."""
    if latest is None or latest.settings.gate.protect is False:
        return []
    cases = ((gap, latest.by_id.get(gap.old.id)) for gap in gaps if gap.is_edit)
    own = [
        gap
        for gap, case in cases
        if case and case.is_same_case(gap.old) and all(scorer_of(name, case.scorers) for name in gap.scorers)
    ]
    # Those that failed are run too, or luck could only count against the change.
    return own if any(gap.old.score and not _may_go(gap) for gap in own) else []


def _gaps_that_count(context: GateContext) -> list[Gap]:
    gaps = gaps_to_measure(context.alignment.gaps, context.baseline.latest)
    return [gap for gap in gaps if gap.measured or not (_may_go(gap) or gap.why == "metadata edited")]


def with_old_cases(context: GateContext) -> GateContext | None:
    """The context in which `gaps` is checked. None unless some old case has been run."""
    latest, gaps = context.baseline.latest, _gaps_that_count(context)
    is_measured = any(gap.measured for gap in gaps)
    return _as_before(context, latest, context.gate, gaps) if latest and is_measured else None


def _premise(gaps: Sequence[Gap]) -> str:
    measured = sum(bool(gap.measured) for gap in gaps)
    run = f"On the old {'version' if measured == 1 else 'versions'} of {count(measured, 'case')}"
    if not (unknown := sum(bool(gap.old.score) for gap in gaps if not gap.measured)):
        return f"{run}, the change fails a rule."
    supposition = (
        f"{count(unknown, 'old case')} could not be run. Supposing a score of 0 there, a rule would fail."
    )
    return f"{supposition} {count(measured, 'other')} could be run." if measured else supposition


def _lacks_a_judgement(result: CaseResult) -> bool:
    return not all(result.grades) or bool(result.preference and result.preference.result == "unjudged")


def _on_edits(rule: Rule, premise: str, inner: Check, context: GateContext, todays: Sequence[Check]) -> Check:
    """A check as the baseline would count it, as a check on the change's edits."""
    own = next((each for each in todays if each.name == inner.name and each.blocks), None)
    check = Check(rule, "passed", premise, inner.actual, inner.limit, is_implied=True, inner=inner)
    check = replace(check, in_doubt=inner.in_doubt and not own, suspects=() if own else inner.suspects)
    if not inner.blocks:
        return check
    # What no outage has left open, no rerun will settle.
    results = (*context.report.results, *(pair.new for pair in context.alignment.old_pairs))
    has_outage = context.run.stats.cut_short or any(map(_lacks_a_judgement, results))
    may_settle = own or has_outage or inner.rule.about == "effort"
    is_open = may_settle and (own or inner).state == "undecided"
    return replace(check, state="undecided" if is_open else "failed", cases=inner.cases)


def edit_checks(context: GateContext, todays: Sequence[Check]) -> Iterator[Check]:
    """The checks under the baseline's rules, and with the old cases. `todays` are the change's own."""
    latest = context.baseline.latest
    if not (context.old and latest) or (old := latest.settings.gate).protect is False:
        return
    has_own_rules = not old.warn and _counts_otherwise(context, latest)
    if has_own_rules and context.alignment.pairs:
        noise = CLEAR_FAIL * context.drop.standard_error
        premise = "It would fail the baseline's rules."
        for inner in apply_rules(_as_before(context, latest, old)):
            if _has_got_worse(inner, noise):
                yield _on_edits(BASELINE_RULES, premise, inner, context, todays)
    gaps = _gaps_that_count(context)
    lost = [gap.old.id for gap in gaps if gap.has_dropped]
    is_measured = all(gap.measured or not gap.old.score for gap in gaps)
    for rules in [context.gate, old][: 1 + has_own_rules] if gaps else ():
        before = _as_before(context, latest, rules, gaps)
        for inner in apply_rules(before):
            # A supposition would fail a floor that any deletion comes near.
            counts = inner.rule.compares or (
                is_measured and lost and _has_got_worse(inner, CLEAR_FAIL * before.drop.standard_error)
            )
            is_of_cost = inner.rule.compares and is_measured and context.run.stats.old_case_costs
            if counts and (inner.rule.about == "quality" or is_of_cost) and inner.rule is not MAX_DRIFT:
                check = _on_edits(GAPS, _premise(gaps), inner, context, todays)
                yield replace(check, cases=lost if check.blocks else ())
