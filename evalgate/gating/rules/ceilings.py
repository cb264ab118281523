"""`max_cost` and `max_latency_p95`."""

from collections.abc import Iterator
from dataclasses import replace

from evalgate.core.check import Check, Rule, State, figure
from evalgate.core.stats import RunStats
from evalgate.core.trial import at_least
from evalgate.core.usage import UNSEEN_CALLS
from evalgate.gating.context import GateContext
from evalgate.util.phrases import listed

PLACE = 5
MAX_COST = Rule("max_cost", "it costs too much", 5, "Cost of the suite", "dollars", about="effort")
MAX_LATENCY = Rule("max_latency_p95", "it is too slow", 6, "Latency (p95)", "seconds", about="effort")


def _ceiling(rule: Rule, limit: float, actual: float | None, before: float | None, why: str) -> Check:
    state: State = "passed"
    label, unit, message = rule.label, rule.unit, ""
    if actual is None:
        state, message = "undecided", f"{label} is unknown: {why}."
    elif not at_least(limit, actual):
        shown, allowed = figure(actual, unit, limit), figure(limit, unit, actual)
        state, message = "failed", f"{label} is {shown}, over the limit of {allowed}."
    return Check(rule, state, message, actual, limit, before, actual)


def known_cost(stats: RunStats) -> float | None:
    """The cost per trial, or None if none of the target's calls was seen."""
    return stats.cost_per_trial if stats.target_models else None


def why_no_cost(stats: RunStats) -> str:
    if stats.unpriced_models:
        return f"no price is known for {listed(stats.unpriced_models)}. Give it under `providers`"
    return UNSEEN_CALLS if stats.started else "run.json is missing"


def checks(context: GateContext) -> Iterator[Check]:
    report, stats, rules = context.report, context.run.stats, context.gate
    old = context.old.stats if context.old else RunStats()
    if rules.max_cost is not None:
        check = _ceiling(MAX_COST, rules.max_cost, known_cost(stats), known_cost(old), why_no_cost(stats))
        ran = 1 - report.skipped / max(1, report.total)
        if check.state == "passed" and not at_least(rules.max_cost * ran, check.actual or 0.0):
            message = "With the skipped cases, the cost may be over the limit."
            check = replace(check, state="undecided", message=message)
        yield check
    if rules.max_latency_p95 is not None:
        why = "no answer was timed. Stored outputs have no latency, nor has a report without its run.json"
        why = "every answer came from the flex tier" if stats.flex_calls else why
        check = _ceiling(MAX_LATENCY, rules.max_latency_p95, stats.latency_p95, old.latency_p95, why)
        yield replace(check, state="unchecked") if check.actual is None and stats.flex_calls else check
