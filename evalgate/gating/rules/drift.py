"""`max_drift`: the drop from the reference, which many small steps can add up to."""

import math
from collections.abc import Iterator
from dataclasses import replace

from evalgate.core.check import Check, figure, regression_rule
from evalgate.core.history import Drift, History
from evalgate.core.trial import at_least, tidy
from evalgate.gating.context import GateContext
from evalgate.gating.noise_test import UNDECIDED, not_compared
from evalgate.gating.statistics import Estimate, estimate_drop
from evalgate.util.phrases import listed

PLACE = 1.5
MAX_DRIFT = regression_rule("max_drift", "quality has drifted", 2, "Drift", bound="drop", holds_on_main=True)
CLEAR = 3.0  # Standard errors.
MAX_COMMITS = 8


def _standard_error(context: GateContext, history: History) -> float:
    """The standard error of the drift, widened if the reference had fewer trials than runs have now."""
    ratio = max(context.report.trial_counts) / history.reference.trials
    return context.drop.standard_error * math.sqrt(max(1.0, ratio / 2))


def _churn(context: GateContext) -> float:
    """The standard error of single trials: where cases have moved both ways, that may be chance."""
    changes = [(pair.new.score or 0.0) - (pair.old.score or 0.0) for pair in context.alignment.pairs]
    both_ways = min(sum(change**2 for change in changes if change * sign > 0) for sign in (1, -1))
    return math.sqrt(2 * both_ways) / len(changes)


def _own_drop(context: GateContext) -> Estimate:
    """The drop from the baseline's own trials, so that the drops of many runs add up."""
    if not any(pair.goes_by_history for pair in context.alignment.pairs):
        return context.drop
    return estimate_drop([pair.samples(as_stored=True) for pair in context.alignment.pairs])


def drift_of(context: GateContext) -> Drift | None:
    history, own = context.history, _own_drop(context).value
    if history is None or own is None or context.report.filtered:
        return None
    drop = tidy(history.drift + own)
    is_gain = drop < 0 and -drop > CLEAR * (_standard_error(context, history) or _churn(context))
    return Drift(drop, own, is_gain)


def _where_it_dropped(context: GateContext, history: History, own: float) -> str:
    drops = [*((run.commit, run.fall) for run in history.since_reference), (context.run.stats.commit, own)]
    known = [(drop, commit) for commit, drop in drops if commit and drop > 0]
    largest = sorted(known, key=lambda each: -each[0])
    named = listed((f"{commit[:7]} ({figure(drop)})" for drop, commit in largest), MAX_COMMITS)
    return f" It dropped at {named}." if named else ""


def checks(context: GateContext) -> Iterator[Check]:
    history, drift, limit = context.history, drift_of(context), context.gate.drift_limit
    is_implied = context.gate.max_drift is None
    if limit is None or not (history and drift):
        yield from [not_compared(MAX_DRIFT, limit)] if limit is not None and not is_implied else ()
        return
    now = context.report.mean_score
    check = Check(MAX_DRIFT, "passed", "", drift.drop, limit, now + drift.drop, now, is_implied=is_implied)
    check = replace(check, echoes="max_regression")
    noise = CLEAR * _standard_error(context, history) if context.allows_noise else 0.0
    if at_least(max(limit, noise), drift.drop):
        yield check
        return
    said = (
        f"The mean score has dropped by {figure(drift.drop, beside=limit)} since the run of "
        f"{history.reference.title}, more than the limit of {figure(limit, beside=drift.drop)}."
        + _where_it_dropped(context, history, drift.own)
    )
    is_open = bool(context.dropped)
    is_early = context.is_first_look or context.fewest_trials < (4 if context.drop.standard_error else 2)
    if not (context.trigger.leaves_baseline or context.has_own_drop):
        message = f"{said} This change has no clear drop of its own."
        yield replace(check, state="noise", message=message, in_doubt=drift.own > 0 and is_open)
    elif at_least(max(limit, noise), history.drift + _own_drop(context).lowest):
        yield replace(check, state="undecided", message=f"{UNDECIDED}. {said}")
    else:  # More trials may show that the change's own drop is chance.
        yield replace(check, state="failed", message=said, in_doubt=is_open and is_early)
