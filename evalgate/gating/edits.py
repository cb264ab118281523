"""Checks that a pass does not rest on the change's own edits to the suite and its rules.

The rules are applied again to the cases as the baseline counts them: with its scorers, weights, threshold
and tags. First come its own rules, and then those that compare, with each gap counted as 0.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evalgate.core.check import BASELINE_RULES, GAPS, Check, Rule
from evalgate.core.gate_settings import GateSettings
from evalgate.core.report import Report
from evalgate.core.result import CaseResult
from evalgate.core.trial import Trial, at_least
from evalgate.core.verdict import Gap
from evalgate.gating.baseline.alignment import Pair, todays_name
from evalgate.gating.context import GateContext
from evalgate.gating.noise_test import CLEAR_FAIL
from evalgate.gating.rules import apply_rules
from evalgate.gating.rules.drift import MAX_DRIFT
from evalgate.util.phrases import count


def _counted_as_before(pair: Pair, gaps: Mapping[str, Gap]) -> Pair:
    stored, old, new = pair.stored, pair.old, pair.new
    names = {name: todays_name(name, stored, new) for name in stored.scorers}
    # A `required` that is new may have spared a judge, so it stays on both sides.
    scorers = {name: replace(info, weight=0.0) for name, info in new.scorers.items()}
    for name, info in stored.scorers.items():
        today = new.scorers.get(names[name] or "", info)
        scorers[name] = replace(info, required=max(info.required or 0, today.required or 0))

    def with_old_names(trial: Trial, twin: Trial | None) -> Trial:
        """The trial with scores under the old names. A removed scorer scores the same answer as before."""
        lost = dict.fromkeys(names, 0.0) if new.id in gaps else stored.scores
        removed = {**lost, **(twin.scores if twin else {})}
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
    report = replace(report, settings=settings, results=[pair.new for pair in pairs])
    alignment = replace(alignment, pairs=pairs, scored_pairs=scored_pairs)
    return replace(context, report=report, alignment=alignment)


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


def _is_in_question(gap: Gap, latest: Report) -> bool:
    """Whether this change's edit made the gap. Removing a case that failed is allowed."""
    if gap.why == "removed" and gap.old.status == "failed":
        return False
    case = latest.by_id.get(gap.old.id)
    return bool(gap.is_edit and case and case.is_same_case(gap.old) and set(gap.scorers) <= set(case.scorers))


def _on_edits(rule: Rule, premise: str, inner: Check, context: GateContext, todays: Sequence[Check]) -> Check:
    """A check as the baseline would count it, as a check on the change's edits."""
    own = next((each for each in todays if each.name == inner.name and each.blocks), None)
    check = Check(rule, "passed", premise, inner.actual, inner.limit, is_implied=True, inner=inner)
    check = replace(check, in_doubt=inner.in_doubt and not own, suspects=() if own else inner.suspects)
    if not inner.blocks:
        return check
    # What no outage has left open, no rerun will settle.
    has_outage = not all(all(result.grades) for result in context.report.results)
    is_open = own.state == "undecided" if own else inner.state == "undecided" and has_outage
    return replace(check, state="undecided" if is_open else "failed", cases=inner.cases)


def edit_checks(context: GateContext, todays: Sequence[Check]) -> Iterator[Check]:
    """The checks under the baseline's rules, and with gaps counted as 0. `todays` are the change's own."""
    latest = context.baseline.latest
    if not (context.old and latest) or (old := latest.settings.gate).protect is False:
        return
    has_own_rules = not old.warn and _counts_otherwise(context, latest)
    if has_own_rules and context.alignment.pairs:
        noise = CLEAR_FAIL * context.drop.standard_error
        premise = "The change eases the gate, and would not pass the baseline's."
        for inner in apply_rules(_as_before(context, latest, old)):
            if _has_got_worse(inner, noise):
                yield _on_edits(BASELINE_RULES, premise, inner, context, todays)
    gaps = [gap for gap in context.alignment.gaps if _is_in_question(gap, latest)]
    premise = f"Edits leave {count(len(gaps), 'case')} without a comparison. Counted as 0, they fail a rule."
    for rules in [context.gate, old][: 1 + has_own_rules] if gaps else ():
        for inner in apply_rules(_as_before(context, latest, rules, gaps)):
            if inner.rule.compares and inner.rule.about == "quality" and inner.rule is not MAX_DRIFT:
                check = _on_edits(GAPS, premise, inner, context, todays)
                yield replace(check, cases=[gap.old.id for gap in gaps if gap.old.score and check.blocks])
