"""`max_cost_increase`: the cost of the cases that both runs have, as a share of the baseline's."""

import math
from collections.abc import Iterator
from dataclasses import replace

from evalgate.gate.facts import Facts
from evalgate.gate.noise_test import not_compared
from evalgate.gate.rules.ceilings import why_no_cost
from evalgate.model.run import RunRecord
from evalgate.model.trial import at_least
from evalgate.model.verdict import Check, Rule, figure

MAX_COST_INCREASE = Rule(
    "max_cost_increase",
    "the cost rose",
    5,
    "Cost change",
    "dollars",
    "rise",
    can_be_accepted=True,
    compares=True,
)


def _costs(run: RunRecord) -> dict[str, float]:
    """By case. A run of 1.0 has only their sum, which is then shared out evenly."""
    if run.stats.case_costs is not None:
        return run.stats.case_costs
    ids = [result.id for result in run.report.results if result.is_sound]
    return {case_id: (run.stats.cost_per_trial or 0.0) / len(ids) for case_id in ids}


def _increase(before: float, after: float) -> float:
    return after / before - 1 if before else math.inf if after else 0.0


def _check(facts: Facts, baseline: RunRecord, limit: float) -> Check:
    rule = MAX_COST_INCREASE
    for whose, stats in (("The cost", facts.run.stats), ("The baseline's cost", baseline.stats)):
        if stats.cost_per_trial is None:
            return Check(rule, "undecided", f"{whose} is unknown: {why_no_cost(stats)}.", limit=limit)
    old, new = _costs(baseline), _costs(facts.run)
    shared = [pair.new.id for pair in facts.alignment.pairs if pair.new.id in old]
    rises = {case_id: new[case_id] - old[case_id] for case_id in shared if case_id in new}
    if not rises:
        return Check(
            rule,
            "undecided",
            "No case has a cost in both runs. Set `record`, or return `usage`.",
            limit=limit,
        )
    before, after = (math.fsum(side[case_id] for case_id in rises) for side in (old, new))
    increase = _increase(before, after)
    check = Check(rule, "held", "", increase if before else None, limit, before, after)
    check = replace(check, basis=facts.basis(len(rises), facts.report.total, is_floor=False))
    if at_least(limit, increase):
        return check
    was, now = figure(before, "dollars", after), figure(after, "dollars", before)
    rose = f"The cost per trial rose from {was} to {now}"
    if at_least(limit, _increase(math.fsum(old[case_id] for case_id in shared), after)):
        return replace(
            check,
            state="undecided",
            message=f"The result depends on cases that have no cost in this run. {rose} on the others.",
        )
    dearer = sorted((case_id for case_id in rises if rises[case_id] > 0), key=lambda each: -rises[each])
    message = f"{rose}, by more than the limit of {figure(limit, 'share')}."
    return replace(check, state="broken", message=message, cases=dearer)


def checks(facts: Facts) -> Iterator[Check]:
    if (limit := facts.gate.max_cost_increase) is None:
        return
    if facts.baseline and facts.alignment.pairs:
        yield _check(facts, facts.baseline, limit)
    else:
        yield not_compared(MAX_COST_INCREASE, limit)
