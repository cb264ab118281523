"""What to do about a verdict."""

import shlex

from evalgate.core.check import RERUN
from evalgate.core.outcome import Outcome, Trigger
from evalgate.core.verdict import ACCEPT_LABEL, Verdict
from evalgate.reporting import wording
from evalgate.reporting.gaps import is_supposed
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
    if has_regressed and all(check.rule.about == "effort" for check in failed):
        return f"If that is intended, accept it with {how}."
    if has_regressed:
        return f"If the regression is intended, accept it with {how}."
    if verdict.verdict == "fail" and (verdict.rests_on_edits or verdict.weakenings):
        return f"If these edits are meant, accept them with {how}."
    return f"To go ahead without a comparison, accept the change with {how}."


def _again(outcome: Outcome) -> str:
    return "run it again" if outcome.trigger.kind == "local" else "run the job again"


def _for_a_baseline(outcome: Outcome) -> str:
    baseline = outcome.baseline
    if baseline.run and not (baseline.passed_over or outcome.run.stats.lookup_failed):
        return "Read this run's answers in `report.html`, since the baseline's cannot vouch for them."
    remedy = "Let the base commit run, or push to the base branch so that it leaves a baseline."
    return f"{remedy} Then {_again(outcome)}."


def _after_no_verdict(outcome: Outcome, verdict: Verdict) -> str:
    report, again = outcome.run.report, _again(outcome)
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
    if report.stopped_by == "lock" or has_skips or (verdict.pairwise and verdict.pairwise.ids("unjudged")):
        return f"Wait out the outage or fix the error that is named, and {again}. Recorded calls are free."
    if "missing_baseline" in rules:
        return _for_a_baseline(outcome)
    return f"Remove the obstacle that is named above, and {again}."


def _after_a_failure(outcome: Outcome, verdict: Verdict) -> str:
    check, found = verdict.worst[0], verdict.experiments
    key = f"`gate.{check.name}`"
    if wording.needs_a_look(outcome):
        if is_supposed(outcome):
            return "If these edits hide a break, undo them and fix it."
        return "Undo the edits to the suite, and fix what they hide."
    if verdict.is_mains_fault:
        return f"Fix the failing cases on main, or lower {key} there."
    if verdict.crashed:
        return f"Fix the crash, starting with the case `{verdict.crashed[0].id}`."
    if causes := [each for each in verdict.causes or () if each.finding == "cause"]:
        places = (f"`{each.file}:{each.line}`" if each.file else each.where for each in causes)
        named = listed(dict.fromkeys(places), 3, 200)
        return f"Undo or rework the edit {'at' if causes[0].file else 'to'} {named}."
    if found and found.in_code:
        first = next((it.new.id for it in wording.dropped(outcome) if it.new.id in found.in_code), None)
        return f"Fix what your code does with the reply, starting with `{first or min(found.in_code)}`."
    if check.rule.about == "effort":
        worse = "slower" if check.rule.unit == "seconds" else "cost more"
        edits = [each for each in verdict.causes or () if each.file and not each.ignore]
        start = f", starting with `{edits[0].file}:{edits[0].line}`" if len(edits) == 1 else ""
        label = f", and accept that with {how_to_accept(outcome.trigger)}" if outcome.baseline.run else ""
        other_way = "" if check.can_be_accepted else f" Or raise {key} in `{outcome.config}`{label}."
        return f"Undo what makes the product {worse}{start}.{other_way}"
    behind = set(check.cases)
    dropped = [each.new.id for each in wording.dropped(outcome) if each.new.id in behind]
    if dropped and check.rule.compares:
        return f"Compare the old and new answers of `{dropped[0]}`, and undo what made it worse."
    if check.cases:
        return f"Read why `{check.cases[0]}` fails, and fix the product or the case."
    if check.rule.key == "missing_baseline":
        return _for_a_baseline(outcome)
    if check.rule.about == "change":
        return "Undo the edits to the suite."
    if failing := wording.failing(outcome):
        return f"Read why `{failing[0].id}` fails, and fix the product or the case."
    return f"Bring the figure back within {key}, or change that limit in eval.yml."


def _for_an_untested_edit(outcome: Outcome, verdict: Verdict) -> str:
    untested = (each for each in verdict.causes or () if each.finding == "untested" and not each.ignore)
    if not (edit := next((each for each in untested if each.is_of_lines and each.after.strip()), None)):
        return ""
    place = f"`{edit.file}:{edit.line}`" if edit.file else f"the edit to {edit.where}"
    config = [] if outcome.config == "eval.yml" else [outcome.config]
    baseline = outcome.baseline
    base = (baseline.commit or (baseline.run and baseline.run.stats.commit) or "main")[:7]
    command = shlex.join(["evalgate", "generate", *config, "--base", base])
    return f"No case shows the effect of {place}. To draft cases, run `{command}`."


def next_step(outcome: Outcome) -> str:
    """What to do about the verdict. For a pass, there is seldom anything."""
    if (verdict := outcome.verdict) is None:
        return ""
    if verdict.passed:
        return _for_an_untested_edit(outcome, verdict)
    fix = (_after_a_failure if verdict.verdict == "fail" else _after_no_verdict)(outcome, verdict)
    return f"{fix} {_acceptance(verdict, outcome.trigger)}".strip()


def about_acceptance(outcome: Outcome) -> str:
    """Says that a passing change was accepted, since a pass has no next step to say it."""
    verdict = outcome.verdict
    return _acceptance(verdict, outcome.trigger) if verdict is not None and verdict.passed else ""
