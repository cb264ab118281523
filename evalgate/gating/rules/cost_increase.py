"""`max_cost_increase`: the target's cost on the cases that both runs have, as a share of the baseline's."""

import math
from collections.abc import Iterator
from dataclasses import replace

from evalgate.core.check import Check, Rule, figure
from evalgate.core.run import RunRecord
from evalgate.core.trial import at_least
from evalgate.gating.context import GateContext
from evalgate.gating.noise_test import not_compared
from evalgate.gating.rules.ceilings import why_no_cost

PLACE = 6
MAX_COST_INCREASE = Rule(
    "max_cost_increase", "the cost rose", 5, "Product's cost", "dollars", "rise", "effort", compares=True
)


def _increase(before: float, after: float) -> float:
    return after / before - 1 if before else math.inf if after else 0.0


def _check(context: GateContext, baseline: RunRecord, limit: float) -> Check:
    rule = MAX_COST_INCREASE
    if context.report.skipped == context.report.total:
        return Check(rule, "undecided", "The cost is unknown, since every case was skipped.", limit=limit)
    for whose, stats in (("The cost", context.run.stats), ("The baseline's cost", baseline.stats)):
        if not stats.target_models or not {*stats.target_models}.isdisjoint(stats.unpriced_models):
            return Check(rule, "undecided", f"{whose} is unknown: {why_no_cost(stats)}.", limit=limit)
    old, new = baseline.stats.case_costs or {}, context.run.stats.case_costs or {}
    shared = [pair.new.id for pair in context.alignment.pairs if pair.new.id in old]
    rises = {case_id: new[case_id] - old[case_id] for case_id in shared if case_id in new}
    if not rises:
        message = "No case has a cost in both runs. Set `record`, or return `usage`."
        return Check(rule, "undecided", message, limit=limit)
    before, after = (math.fsum(side[case_id] for case_id in rises) for side in (old, new))
    increase = _increase(before, after)
    check = Check(rule, "passed", "", increase if before else None, limit, before, after)
    check = replace(check, basis=context.basis(len(rises), context.report.total, is_floor=False))
    if at_least(limit, increase):
        return check
    was, now = figure(before, "dollars", after), figure(after, "dollars", before)
    rose = f"The cost of running each case once rose from {was} to {now}"
    if at_least(limit, _increase(math.fsum(old[case_id] for case_id in shared), after)):
        message = f"The result depends on cases that have no cost in this run. {rose} on the others."
        return replace(check, state="undecided", message=message)
    dearer = sorted((case_id for case_id in rises if rises[case_id] > 0), key=lambda each: -rises[each])
    message = f"{rose}, by more than the limit of {figure(limit, 'share')}."
    return replace(check, state="failed", message=message, cases=dearer)


def checks(context: GateContext) -> Iterator[Check]:
    if (limit := context.gate.max_cost_increase) is None:
        return
    if context.old and context.alignment.pairs:
        yield _check(context, context.old, limit)
    else:
        yield not_compared(MAX_COST_INCREASE, limit)
