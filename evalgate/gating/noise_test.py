"""Checks a noisy figure against its limit. docs/statistics.md gives the method."""

from dataclasses import dataclass, replace

from evalgate.core.check import Check, Rule, State, figure
from evalgate.core.trial import at_least
from evalgate.gating.context import GateContext
from evalgate.gating.statistics import Estimate, critical_value

# In standard errors: how clear a result must be to end the run before max_repeats.
CLEAR_PASS, CLEAR_FAIL = 1.2, 2.0
UNDECIDED = "The result depends on cases that were skipped or unjudged"
_SEVERITY = ("unchecked", "passed", "noise", "undecided", "failed")


@dataclass(frozen=True)
class Measured:
    name: str  # As it stands within a sentence.
    estimate: Estimate
    error: float  # The standard error that false alarms are reckoned with.
    among: int = 1  # The slices that share the false alarms.
    is_implied: bool = False  # Nobody has set its limit, so noise is always allowed for.


def not_compared(rule: Rule, limit: float) -> Check:
    return Check(rule, "unchecked", "It shares no case with the baseline.", limit=limit)


def _in_doubt(context: GateContext, measured: Measured, excess: float, clear_fail: float) -> bool:
    """Whether more trials could change the check. `excess` is how far the figure is beyond its limit."""
    estimate, margin = measured.estimate, 0.0 if measured.is_implied or context.is_first_look else CLEAR_PASS
    if at_least(-excess, margin * estimate.doubt(estimate.standard_error)):
        return False
    return context.is_first_look or context.fewest_trials < 2 or not excess > clear_fail


def check_drop(context: GateContext, rule: Rule, measured: Measured, limit: float) -> Check:
    estimate, critical = measured.estimate, critical_value(measured.among)
    allows_noise, unit = context.allows_noise or measured.is_implied, rule.unit
    chance = critical * measured.error + (context.continuity if measured.error else 0.0)
    drop, bar = estimate.value, max(limit, chance if allows_noise else 0.0)
    dropped = f"The {measured.name} dropped by {figure(drop, unit, limit)}"
    state: State = "passed"
    message = ""
    if not at_least(bar, estimate.lowest):
        state, message = "failed", f"{dropped}, more than the limit of {figure(limit, unit, drop)}."
    elif not at_least(bar, estimate.highest):
        state = "undecided"
        message = f"{UNDECIDED}: the drop could be up to {figure(estimate.highest, unit)}."
    elif drop is not None and not at_least(limit, drop):
        state, message = "noise", f"{dropped}, which is over the limit but within the noise between trials."
    clear_fail = max(CLEAR_FAIL, critical) * measured.error
    in_doubt = drop is not None and _in_doubt(context, measured, drop - limit, clear_fail)
    if context.is_first_look:
        in_doubt = bool(context.dropped) and (in_doubt or context.stable_cases_dropped)
    return Check(rule, state, message, drop, limit, in_doubt=in_doubt)


def with_and_without_errors(check: Check, scored: Check, *, has_errors_now: bool) -> Check:
    """The worse of a drop's checks with errors and without, so that the baseline's errors never help."""
    in_doubt = check.in_doubt or scored.in_doubt
    if _SEVERITY.index(scored.state) > _SEVERITY.index(check.state):
        message = f"{scored.message} This is against each case's last result without an error."
        return replace(scored, message=message, in_doubt=in_doubt)
    is_from_errors = check.state == "failed" and scored.state != "failed" and has_errors_now
    return replace(check, is_from_errors=is_from_errors, in_doubt=in_doubt)


def allowance(context: GateContext, measured: Measured) -> float:
    """The room below a floor: none for a single one, and for many enough to keep false alarms as rare."""
    extra = critical_value(measured.among) - critical_value()
    return extra * measured.error if context.allows_noise else 0.0


def check_floor(
    context: GateContext, rule: Rule, measured: Measured, actual: float | None, limit: float
) -> Check:
    """Checks an estimate against a floor. `actual` is the figure as the report has it."""
    estimate, name, unit, room = measured.estimate, measured.name, rule.unit, allowance(context, measured)
    below = f"The {name} is {figure(actual, unit, limit)}, below the floor of {figure(limit, unit, actual)}"
    state: State = "passed"
    message = ""
    if not at_least(estimate.highest + room, limit):
        state, message = "failed", f"{below}."
    elif not at_least(estimate.lowest + room, limit):
        state = "undecided"
        message = (
            f"{UNDECIDED}: the {name} lies between {figure(estimate.lowest, unit, limit)} and "
            f"{figure(estimate.highest, unit, limit)}, and the floor is {figure(limit, unit)}."
        )
    elif not at_least(estimate.lowest, limit):
        state, message = "noise", f"{below}, but within the noise between trials."
    clear_fail = CLEAR_FAIL * estimate.standard_error + room
    # At a floor of 1, no further trial undoes a miss.
    excess = None if estimate.value is None or limit >= 1 else limit - estimate.value
    in_doubt = excess is not None and _in_doubt(context, measured, excess, clear_fail)
    return Check(rule, state, message, actual, limit, after=actual, in_doubt=in_doubt)


def against_main(context: GateContext, check: Check, before: float | None, drop: Estimate) -> Check:
    """A failed floor, marked if the baseline misses it too and the change is no worse on the shared cases."""
    if before is None or context.trigger.leaves_baseline or at_least(before, check.limit or 0.0):
        return check
    if not at_least(CLEAR_FAIL * drop.standard_error, drop.highest):
        return replace(check, in_doubt=check.in_doubt or (context.is_first_look and bool(context.dropped)))
    level = figure(before, check.rule.unit, check.limit)
    message = f"{check.message} Main is at fault: it has {level} itself, and this change is no worse."
    return replace(check, message=message, is_mains_fault=True)
