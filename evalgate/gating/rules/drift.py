"""`max_drift`: the fall from the reference, which many small steps can add up to."""

import math
from collections.abc import Iterator
from dataclasses import replace

from evalgate.core.history import Drift, History
from evalgate.core.trial import at_least, tidy
from evalgate.core.verdict import Check, Rule, figure
from evalgate.gating.context import Facts
from evalgate.gating.noise_test import not_compared
from evalgate.util.phrases import listed

PLACE = 1.5
MAX_DRIFT = Rule(
    "max_drift", "quality has drifted", 2, "Drift", bound="fall", compares=True, holds_on_main=True
)
CLEAR = 3.0  # Standard errors.
MOST_COMMITS = 8


def _standard_error(facts: Facts, history: History) -> float:
    """The reference may have had fewer trials than runs have now."""
    ratio = max(facts.report.trial_counts) / history.reference.trials
    return facts.fall.standard_error * math.sqrt(max(1.0, ratio / 2))


def _churn(facts: Facts) -> float:
    """The standard error of single trials: where cases have moved both ways, that may be chance."""
    changes = [(pair.new.score or 0.0) - (pair.old.score or 0.0) for pair in facts.alignment.pairs]
    both_ways = min(sum(change**2 for change in changes if change * sign > 0) for sign in (1, -1))
    return math.sqrt(2 * both_ways) / len(changes)


def drift_of(facts: Facts) -> Drift | None:
    history, own = facts.history, facts.fall.value
    if history is None or own is None or facts.report.filtered:
        return None
    fall = tidy(history.drift + own)
    is_gain = fall < 0 and -fall > CLEAR * (_standard_error(facts, history) or _churn(facts))
    return Drift(fall, own, is_gain)


def _where_it_fell(facts: Facts, history: History, own: float) -> str:
    falls = [*((run.commit, run.fall) for run in history.since_reference), (facts.run.stats.commit, own)]
    largest = sorted(
        ((fall, commit) for commit, fall in falls if commit and fall > 0), key=lambda each: -each[0]
    )
    named = listed((f"{commit[:7]} ({figure(fall)})" for fall, commit in largest), MOST_COMMITS)
    return f" It fell at {named}." if named else ""


def checks(facts: Facts) -> Iterator[Check]:
    history, drift, limit = facts.history, drift_of(facts), facts.gate.drift_limit
    is_implied = facts.gate.max_drift is None
    if limit is None or not (history and drift):
        yield from [not_compared(MAX_DRIFT, limit)] if limit is not None and not is_implied else ()
        return
    now = facts.report.mean_score
    check = Check(MAX_DRIFT, "held", "", drift.fall, limit, now + drift.fall, now, is_implied=is_implied)
    noise = CLEAR * _standard_error(facts, history) if facts.is_sequential else 0.0
    if at_least(max(limit, noise), drift.fall):
        yield check
        return
    said = (
        f"The mean score has fallen by {figure(drift.fall, beside=limit)} since the run of "
        f"{history.reference.title}, "
        f"more than the limit of "
        f"{figure(limit, beside=drift.fall)}.{_where_it_fell(facts, history, drift.own)}"
    )
    if facts.is_merged or facts.has_own_fall:
        # More trials may show that the change's own fall is chance.
        yield replace(check, state="broken", message=said, in_doubt=facts.is_first_look)
    else:
        yield replace(
            check,
            state="noise",
            message=f"{said} This change has no clear fall of its own.",
            in_doubt=drift.own > 0,
        )
