"""The policy: which of the checks that a run has missed block it, given acceptance, a push and `warn`."""

from collections.abc import Sequence
from dataclasses import replace

from evalgate.core.baseline import CANNOT_RUN_BASE
from evalgate.core.check import Check
from evalgate.core.outcome import Trigger
from evalgate.core.verdict import Verdict
from evalgate.gating.context import GateContext
from evalgate.gating.evidence import MISSING_BASELINE
from evalgate.util.phrases import count


def _weighed(check: Check, context: GateContext, *, is_blocked: bool) -> Check:
    """A missed check, with the waiver that it gets. `is_blocked` says whether an earlier one blocks."""
    rule, trigger, baseline = check.rule, context.trigger, context.baseline
    if rule.is_last_resort and is_blocked:
        return replace(check, waiver="superseded")
    if check.is_advisory:
        return replace(check, waiver="warned")
    if not check.can_be_accepted:
        return check
    if trigger.accepted:
        return replace(check, waiver="accepted")
    if check.is_mains_fault:
        return check
    if trigger.kind == "push" and not rule.holds_on_main:  # The change is merged, and past help.
        return replace(check, waiver="warned")
    if check.fails and baseline.behind and trigger.needs_baseline and context.gate.missing_baseline == "run":
        message = (
            f"{check.message} But the baseline is {count(baseline.behind, 'commit')} behind, "
            f"so this may not be the change's doing. {baseline.problem or CANNOT_RUN_BASE}"
        )
        return replace(check, state="undecided", message=message, is_against_stale_baseline=True)
    return check


def _may_only_warn(blocking: Sequence[Check], context: GateContext) -> bool:
    """Whether `gate.warn` counts. The change that turns it on must still pass the baseline's rules."""
    if latest := context.baseline.latest:
        return latest.settings.gate.warn or not any(check.rule.about == "change" for check in blocking)
    # Without a baseline, nobody can tell whether this is that change.
    return not (context.trigger.needs_baseline and any(each.rule is MISSING_BASELINE for each in blocking))


def apply_policy(measured: Sequence[Check], context: GateContext) -> Verdict:
    """The verdict that follows from the checks. It keeps every one of them."""
    checks: list[Check] = []
    blocking: list[Check] = []
    for check in sorted(measured, key=lambda check: check.rule.is_last_resort):
        weighed = _weighed(check, context, is_blocked=bool(blocking)) if check.is_missed else check
        checks.append(weighed)
        if weighed.blocks:
            blocking.append(weighed)
    return Verdict(
        "fail" if any(check.fails for check in blocking) else "inconclusive" if blocking else "pass",
        checks,
        accepted=any(check.waiver == "accepted" for check in checks),
        only_warns=context.gate.warn and _may_only_warn(blocking, context),
    )


def blocks_a_vanished_suite(trigger: Trigger) -> bool:
    """Whether a suite that the baseline has, and this run lacks, blocks the change."""
    return not (trigger.accepted or trigger.leaves_baseline)
