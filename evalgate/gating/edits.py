"""Checks that a pass does not rest on the change's own edits to the suite and its rules.

The rules are applied again to the cases as the baseline counts them: with its scorers, weights, threshold
and tags. First come its own rules, and then those that compare, with each gap counted as 0.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evalgate.core.gate_settings import GateSettings
from evalgate.core.report import Report
from evalgate.core.result import CaseResult
from evalgate.core.trial import Trial, at_least
from evalgate.core.verdict import BASELINE_RULES, GAPS, Check, Gap, Rule, State
from evalgate.gating.baseline.alignment import Pair, todays_name
from evalgate.gating.context import GateContext
from evalgate.gating.noise_test import CLEAR_FAIL
from evalgate.gating.rules import apply_rules
from evalgate.gating.rules.drift import MAX_DRIFT
from evalgate.util.phrases import count

MAX_REASONS = 3


def _counted_as_before(pair: Pair, gaps: Mapping[str, Gap]) -> Pair:
    stored, old, new = pair.stored, pair.old, pair.new
    names = {name: todays_name(name, stored, new) for name in stored.scorers}
    # A `required` that is new may have spared a judge, so it stays on both sides.
    scorers = {name: replace(info, weight=0.0) for name, info in new.scorers.items()}
    for name, info in stored.scorers.items():
        today = new.scorers.get(names[name] or "", info)
        scorers[name] = replace(info, required=max(info.required or 0, today.required or 0))

    def with_old_names(trial: Trial, twin: Trial | None) -> Trial:
        """A removed scorer gives the same answer the same score."""
        lost = dict.fromkeys(names, 0.0) if new.id in gaps else stored.scores
        removed = {**lost, **(twin.scores if twin else {})}
        scores = {
            name: trial.scores.get(today or "", removed.get(name, 0.0)) for name, today in names.items()
        }
        return replace(trial, scores=trial.scores | scores)

    def todays(trials: Sequence[Trial]) -> list[Trial]:
        return [
            with_old_names(each, None if all(names.values()) else stored.twin_of(each)) for each in trials
        ]

    counting: dict[str, Any] = {"scorers": scorers, "threshold": stored.threshold, "tags": stored.tags}
    return replace(
        pair,
        old=replace(old, trials=[*map(with_old_names, old.trials, stored.trials)], **counting),
        new=replace(new, trials=todays(new.trials), retrials=todays(new.retrials), **counting),
    )


def _as_before(
    context: GateContext, latest: Report, rules: GateSettings, gaps: Sequence[Gap] = ()
) -> GateContext:
    report, alignment = context.report, context.alignment
    failed = [Trial(fault="target")] * report.settings.max_repeats
    zeros = [
        Pair(gap.old, gap.old, replace(gap.old, trials=failed), False) for gap in gaps if not gap.scorers
    ]
    by_id = {gap.old.id: gap for gap in gaps}
    pairs, scored_pairs = (
        [*(_counted_as_before(pair, by_id) for pair in each), *zeros]
        for each in (alignment.pairs, alignment.scored_pairs)
    )
    settings = replace(report.settings, gate=rules, threshold=latest.settings.threshold)
    run = replace(
        context.run, report=replace(report, settings=settings, results=[pair.new for pair in pairs])
    )
    return replace(context, run=run, alignment=replace(alignment, pairs=pairs, scored_pairs=scored_pairs))


def _counts_otherwise(context: GateContext, latest: Report) -> bool:
    def counting(result: CaseResult) -> tuple[object, ...]:
        return result.threshold, [*result.tags], result.scorers

    pairs = context.alignment.pairs
    return context.gate != latest.settings.gate or any(
        counting(each.stored) != counting(each.new) for each in pairs
    )


def _has_got_worse(check: Check, noise: float) -> bool:
    """A floor or a ceiling that the baseline misses as well may be eased."""
    if check.rule.unit in ("dollars", "seconds") and not check.rule.compares:
        return check.before is not None and at_least(check.limit or 0.0, check.before)
    if check.rule.bound == "floor" and check.before is not None and check.after is not None:
        return at_least(check.before, check.limit or 0.0) or not at_least(check.after + noise, check.before)
    return True


def _is_in_question(gap: Gap, latest: Report) -> bool:
    """A case that failed may go. And a run that could not be the baseline may have brought the edit."""
    if gap.why == "removed" and gap.old.status == "failed":
        return False
    case = latest.by_id.get(gap.old.id)
    return bool(gap.is_edit and case and case.is_same_case(gap.old) and set(gap.scorers) <= set(case.scorers))


def _summed_up(
    rule: Rule, checks: list[Check], known: Collection[str], premise: str, context: GateContext
) -> Check:
    """`known` are the names of those that block as it is."""
    said_twice = {*known, *(check.name for check in checks if check.blocks)} & {"max_regression"}
    checks = [
        each
        for each in checks
        if each.name not in known and not (said_twice and (each.rule is MAX_DRIFT or each.is_implied))
    ]
    blocking = sorted((check for check in checks if check.blocks), key=lambda check: check.state != "failed")
    suspects = [case_id for check in checks for case_id in check.suspects]
    summary = Check(
        rule, "passed", is_implied=True, in_doubt=any(each.in_doubt for each in checks), suspects=suspects
    )
    if not blocking:
        return summary
    # What no outage has left open, no rerun will settle.
    has_outage = not all(all(result.grades) for result in context.report.results)
    state: State = "undecided" if blocking[0].state == "undecided" and has_outage else "failed"
    said = {check.name: check.message for check in reversed(blocking)}
    reasons = " ".join(
        f"{name}: {said[name]}" for name in [*dict.fromkeys(each.name for each in blocking)][:MAX_REASONS]
    )
    first = blocking[0]
    return replace(
        summary,
        state=state,
        message=f"{premise} {reasons}",
        actual=first.actual,
        limit=first.limit,
        cases=first.cases,
    )


def edit_checks(context: GateContext, latest: Report, todays: Sequence[Check]) -> Iterator[Check]:
    """`latest` has the baseline's rules, and `todays` are the checks of the change's own."""
    old, new = latest.settings.gate, context.gate
    if old.protect is False:
        return
    known = set() if new.warn and not old.warn else {check.name for check in todays if check.blocks}
    has_own_rules = not old.warn and _counts_otherwise(context, latest)
    if has_own_rules and context.alignment.pairs:
        noise = CLEAR_FAIL * context.drop.standard_error
        checks = [
            each for each in apply_rules(_as_before(context, latest, old)) if _has_got_worse(each, noise)
        ]
        premise = "The change eases the gate, and would not pass the baseline's."
        yield _summed_up(BASELINE_RULES, checks, known, premise, context)
        known |= {check.name for check in checks if check.blocks}
    if gaps := [gap for gap in context.alignment.gaps if _is_in_question(gap, latest)]:
        views = [_as_before(context, latest, rules, gaps) for rules in [new, old][: 1 + has_own_rules]]
        checks = [
            each
            for view in views
            for each in apply_rules(view)
            if each.rule.compares and each.rule.rates_outputs and each.rule is not MAX_DRIFT
        ]
        premise = (
            f"Edits leave {count(len(gaps), 'case')} without a comparison. Counted as 0, they fail a rule."
        )
        check = _summed_up(GAPS, checks, known, premise, context)
        yield replace(check, cases=[gap.old.id for gap in gaps if gap.old.score]) if check.blocks else check
