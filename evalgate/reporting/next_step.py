"""What to do about a verdict that is not a pass."""

from evalgate.core.check import RERUN
from evalgate.core.outcome import Outcome, Trigger
from evalgate.core.verdict import ACCEPT_LABEL, Verdict
from evalgate.reporting import wording
from evalgate.util.phrases import listed


def how_to_accept(trigger: Trigger) -> str:
    on_main = f"the input `accept`, or the label `{ACCEPT_LABEL}` on the merged pull request"
    return {"pull_request": f"the label `{ACCEPT_LABEL}`", "local": "`--accept`"}.get(trigger.kind, on_main)


def _acceptance(verdict: Verdict, trigger: Trigger) -> str:
    how = how_to_accept(trigger)
    if verdict.accepted:
        return f"This change was accepted with {how}."
    failed = [check for check in verdict.checks if check.fails]
    has_regressed = not verdict.crashed and any(check.rule.compares for check in failed)
    about_the_change = [check for check in verdict.checks if check.blocks and check.rule.about == "change"]
    is_stale = any(check.is_against_stale_baseline for check in verdict.checks)
    if failed and all(check.is_mains_fault for check in failed):
        return f"To go ahead all the same, accept this change with {how}."
    if not (has_regressed or about_the_change or is_stale):
        return ""
    what = "regression" if has_regressed else "change"
    if firm := [check.name for check in failed if not check.can_be_accepted]:
        return f"Accepting the {what} would not make this pass, since it also fails {listed(firm, 3)}."
    if has_regressed:
        return f"If the regression is intended, accept it with {how}."
    if verdict.verdict == "fail" and (verdict.rests_on_edits or verdict.weakenings):
        return f"If these edits are meant, accept them with {how}."
    return f"To go ahead without a comparison, accept the change with {how}."


def _after_no_verdict(outcome: Outcome, verdict: Verdict) -> str:
    report = outcome.run.report
    again = "run it again" if outcome.trigger.kind == "local" else "run the job again"
    rules = {check.rule.key for check in verdict.checks if check.blocks}
    if report.stopped_by == "budget":
        return f"Raise `budget`, or lower `max_repeats`, and {again}."
    if report.stopped_by == "interrupt" and outcome.trigger.kind == "local":
        return "Go on with `--resume`."
    if RERUN.key in rules:
        return "Push a new commit."
    has_unjudged = any(trial.fault == "unjudged" for each in report.results for trial in each.trials)
    if report.has_too_many_errors or has_unjudged:
        return f"Fix the cause of the errors, and {again}."
    has_skips = any(each.status == "skipped" and not each.is_set_aside for each in report.results)
    if report.stopped_by == "lock" or has_skips:
        return f"Once the cause of the skipped cases is gone, {again}. Recorded calls are free."
    return f"Fix what is said above, and {again}."


def next_step(outcome: Outcome) -> str:
    """What to do about the verdict. Empty for a pass."""
    verdict = outcome.verdict
    if verdict is None or verdict.passed:
        return ""
    if verdict.verdict == "inconclusive":
        fix = _after_no_verdict(outcome, verdict)
    elif wording.needs_a_look(outcome):
        fix = "Review the edits."
    elif verdict.is_mains_fault:
        fix = "Fix the failing cases on main."
    elif verdict.crashed:
        fix = "Fix the crash."
    elif any(cause.finding == "cause" for cause in verdict.causes or ()):
        fix = "Undo or rework the edit that is the cause."
    elif any(check.cases for check in verdict.worst):
        fix = "Look at the cases behind the failed rule, and fix what makes them fail."
    else:
        fix = "Fix what fails the rule."
    return f"{fix} {_acceptance(verdict, outcome.trigger)}".strip()


def about_acceptance(outcome: Outcome) -> str:
    """Says that a passing change was accepted, since a pass has no next step to say it."""
    verdict = outcome.verdict
    return _acceptance(verdict, outcome.trigger) if verdict is not None and verdict.passed else ""
