"""The checks that no limit asks for: a pass needs a baseline, a score, and a suite that was not weakened."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalgate.core.check import GAPS, RERUN, Check, Rule
from evalgate.core.trial import at_least
from evalgate.gating.context import GateContext
from evalgate.util.phrases import count, listed

PROTECT = Rule("protect", "the suite was weakened", 4, about="change")
PROTECT_EDITS = replace(PROTECT, headline="a protected suite was edited")
MISSING_BASELINE = Rule("missing_baseline", "there is no baseline", 4, about="change")
NEWLY_SKIPPED = Rule("max_skipped", about="change")
NO_SCORE = Rule("no_score", "every case scores 0", 2, is_last_resort=True)


def _of_the_run(context: GateContext) -> Iterator[Check]:
    latest, alignment, earlier = context.baseline.latest, context.alignment, context.trigger.earlier_failure
    if context.weakenings and latest and latest.settings.gate.protect:
        said = listed((each.message for each in context.weakenings), 3)
        if any(each.kind == "rules" for each in context.weakenings):
            yield Check(PROTECT, "failed", f"The change weakens a protected suite: {said}.")
        else:
            yield Check(PROTECT_EDITS, "failed", f"The change edits a protected suite: {said}.")
    # A test may skip itself for want of a key, and then no floor would see it.
    ids = [gap.old.id for gap in alignment.gaps if gap.new and gap.new.is_set_aside]
    if not at_least(context.gate.max_skipped * context.run.report.total, len(ids)):
        message = f"The runner skipped {count(len(ids), 'test')} that it ran for the baseline."
        yield Check(NEWLY_SKIPPED, "undecided", message, cases=ids)
    if context.run.stats.lookup_failed and (alignment.left_out_scorers or alignment.not_rescored):
        message = "A shard's baseline look-up failed, so it could not score the baseline again. Run it again."
        yield Check(MISSING_BASELINE, "undecided", message)
    if not context.report.mean_score:
        yield Check(NO_SCORE, "failed", "Every case scores 0, which no rule can call a pass.")
    # An earlier attempt's trials have counted, unless they are lost or the baseline is new too.
    if earlier == "lost" or (earlier and context.baseline.was_evaluated):
        message = "An earlier attempt at this commit did not pass, and a rerun is no second chance."
        yield Check(RERUN, "undecided", f"{message} Push a new commit.")


def _missing_baseline(context: GateContext, others: Sequence[Check]) -> Check | None:
    """The check on a run that was not compared, unless nothing asks for a comparison."""
    rules, baseline, needs_one = context.gate, context.baseline, context.trigger.needs_baseline
    check = Check(MISSING_BASELINE, "undecided", context.why_not_compared or "", echoes=GAPS.key)
    is_unchecked = (baseline.run or needs_one) and all(each.state == "unchecked" for each in others)
    if is_unchecked:
        check = replace(check, message=f"No rule could be checked. {check.message}")
    # Without the baseline nobody can tell whether the change has dropped the rules that needed it.
    if not baseline.run and (baseline.lookup_failed or (needs_one and rules.missing_baseline == "run")):
        return check
    if not (rules.protect or rules.missing_baseline == "fail" or any(each.rule.compares for each in others)):
        return None
    if baseline.passed_over:
        advice = "Faults kept the latest run from serving. Run that one again."
        return replace(check, message=f"{context.why_not_compared} {advice}")
    if rules.missing_baseline == "fail":
        return replace(check, state="failed", message=context.why_not_compared or "")
    return replace(check, is_advisory=not is_unchecked)


def evidence_checks(context: GateContext, of_limits: Sequence[Check]) -> list[Check]:
    checks = [*_of_the_run(context)]
    others = [each for each in (*of_limits, *checks) if not (each.is_silent or each.rule.is_last_resort)]
    missing = _missing_baseline(context, others) if context.why_not_compared else None
    return [*checks, missing] if missing else checks
