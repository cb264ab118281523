"""`max_drift`: the mean drop from the cases' references, which many small steps can add up to."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalgate.core.check import Check, figure, regression_rule
from evalgate.core.history import Drift, History, Reference
from evalgate.core.report import Report
from evalgate.core.result import sample
from evalgate.core.trial import TOLERANCE, at_least, tidy
from evalgate.gating.baseline.references import CLEAR, churn, is_noisy, level_of, todays_references
from evalgate.gating.context import GateContext
from evalgate.gating.noise_test import CLEAR_FAIL, UNDECIDED, not_compared
from evalgate.gating.statistics import Estimate, estimate_drop, variance
from evalgate.util.phrases import listed

PLACE = 1.5
MAX_DRIFT = regression_rule(
    "max_drift", "quality has drifted", 2, "Drift", bound="drop", holds_on_main=True, is_of_a_mean=True
)
MAX_COMMITS = 8


def _variance(
    reference: Reference, values: Sequence[float], past: Sequence[float], first_trials: int
) -> float:
    """That of one case's drop, as far as its trials show."""
    if reference.stable is None:
        return (variance([*past, *values]) or 0.0) * (1 / reference.runs + 1 / len(values))
    spread = variance(values) or (variance(both) if is_noisy(both := [*past, *values]) else None)
    return (spread or 0.0) * (1 / first_trials + 1 / len(values))


def _own_drop(context: GateContext) -> Estimate:
    """The drop from the baseline's own trials, so that the drops of many runs add up."""
    if not any(pair.goes_by_history for pair in context.alignment.pairs):
        return context.drop
    return estimate_drop([pair.samples(as_stored=True) for pair in context.alignment.pairs])


def _measured(context: GateContext, history: History, baseline: Report) -> Drift:
    references, deleted = todays_references(
        history, baseline, context.run.report, context.alignment, is_merged=context.trigger.leaves_baseline
    )
    # What the base has lost since its stored run is the provider's doing, and shows on main.
    fresh = (pair.stored for pair in context.alignment.pairs if pair.is_fresh)
    moved = {each.id: (level_of(baseline.by_id[each.id]) or 0.0) - (level_of(each) or 0.0) for each in fresh}
    drops, lowest, variances, steps = {}, [], [], []
    for result in context.report.results:
        level = level_of(result)
        level = level_of(baseline.by_id.get(result.id)) if level is None else level
        if level is None or not (reference := references.get(result.id)):
            continue
        own = sample(result)
        drops[result.id] = reference.score - level - moved.get(result.id, 0.0)
        lowest.append(reference.score - own.filled(1.0) - moved.get(result.id, 0.0))
        past = history.trials.get(result.id, ())
        variances.append(_variance(reference, own.values or [level], past, history.reference.trials))
        steps += [drops[result.id]] if reference.stable is not None and len(own.values) == 1 else []
    added = sum(each.id not in references for each in context.report.results)
    total = max(1, len(drops) + len(deleted) + added)
    drop, least = (
        tidy(history.unexplained + math.fsum([*each, *deleted.values()]) / total)
        for each in (drops.values(), lowest)
    )
    error = math.sqrt(max(math.fsum(variances), churn(steps))) / total
    return Drift(drop, least, error, _own_drop(context).value or 0.0, drops, references, deleted, total)


def _noise(context: GateContext, drift: Drift) -> float:
    return CLEAR * drift.standard_error if context.allows_noise or context.run.stats.is_of_a_file else 0.0


def _is_news(context: GateContext, history: History, drift: Drift, limit: float) -> bool:
    """Whether main has not yet been red for this much drift."""
    step, further = context.gate.max_regression or limit / 2, drift.drop - history.failed_at
    return not history.failed_at or (at_least(further, step) and further > _noise(context, drift))


def drift_of(context: GateContext) -> Drift | None:
    history, limit = context.history, context.gate.drift_limit
    if not (history and context.old) or context.report.filtered:
        return None
    drift = _measured(context, history, context.old.report)
    if limit is None:
        return drift
    if not at_least(max(limit, _noise(context, drift)), drift.lowest) and _is_news(
        context, history, drift, limit
    ):
        return replace(drift, failed_at=min(1.0, drift.drop))
    # A lucky run does not make the same drop news again.
    at_most = drift.drop + _noise(context, drift) * CLEAR_FAIL / CLEAR
    return replace(drift, failed_at=0.0 if at_least(limit, at_most) else min(history.failed_at, at_most))


def _where_it_dropped(context: GateContext, history: History, own: float) -> str:
    drops = [*((run.commit, run.fall) for run in history.since_reference), (context.run.stats.commit, own)]
    known = [(drop, commit) for commit, drop in drops if commit and drop > 0]
    largest = sorted(known, key=lambda each: -each[0])
    named = listed((f"{commit[:7]} ({figure(drop)})" for drop, commit in largest), MAX_COMMITS)
    return f" It dropped at {named}." if named else ""


def checks(context: GateContext) -> Iterator[Check]:
    history, limit = context.history, context.gate.drift_limit
    drift = None if limit is None else drift_of(context)
    is_implied = context.gate.max_drift is None
    if limit is None or not (history and drift):
        yield from [not_compared(MAX_DRIFT, limit)] if limit is not None and not is_implied else ()
        return
    now = context.report.mean_score
    before = now + drift.drop if at_least(1.0, now + drift.drop) else None  # Some cases may be gone.
    check = Check(MAX_DRIFT, "passed", "", drift.drop, limit, before, now, is_implied=is_implied)
    check = replace(check, echoes="max_regression")
    noise = _noise(context, drift)
    if at_least(max(limit, noise), drift.drop):
        yield check
        return
    said = (
        f"The mean score has dropped by {figure(drift.drop, beside=limit)} since the run of "
        f"{history.reference.title}, more than the limit of {figure(limit, beside=drift.drop)}."
        + _where_it_dropped(context, history, drift.own)
    )
    down = sorted(
        (each for each in drift.drops if drift.drops[each] > TOLERANCE), key=lambda each: -drift.drops[each]
    )
    check, is_open = replace(check, cases=down), bool(context.dropped)
    is_early = context.is_first_look or context.fewest_trials < (4 if context.drop.standard_error else 2)
    if not (context.trigger.leaves_baseline or context.has_own_drop):
        message = f"{said} This change has no clear drop of its own."
        yield replace(check, state="noise", message=message, in_doubt=drift.own > 0 and is_open)
    elif context.trigger.leaves_baseline and not _is_news(context, history, drift, limit):
        yield replace(
            check, state="failed", message=f"{said} Main has been red for it already.", is_advisory=True
        )
    elif at_least(max(limit, noise), drift.lowest):
        yield replace(check, state="undecided", message=f"{UNDECIDED}. {said}")
    else:  # More trials may show that the change's own drop is chance.
        yield replace(check, state="failed", message=said, in_doubt=is_open and is_early)
