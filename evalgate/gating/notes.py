"""What people should know about a verdict, besides its rules."""

from collections.abc import Iterator, Sequence
from datetime import date, timedelta

from evalgate.core.check import Check
from evalgate.core.preference import PairwiseTally
from evalgate.core.report import Report
from evalgate.core.run import RunRecord
from evalgate.gating.baseline.alignment import Alignment
from evalgate.gating.baseline.matching import NUMBER_IN_ID
from evalgate.gating.context import GateContext
from evalgate.util.phrases import count, listed
from evalgate.util.values import digest, to_json

QUARANTINE_DAYS = 14
MANY_FLIPS = 0.2  # As a share of the judged cases.


def _about_judges(report: Report) -> Iterator[str]:
    clamped: dict[str, dict[str, None]] = {}
    unjudged: dict[str, None] = {}
    for result in report.results:
        for trial in result.trials:
            if trial.fault == "unjudged":
                unjudged[result.id] = None
            for name in trial.details:
                if warning := trial.detail(name, "warning"):
                    clamped.setdefault(f"{name}: {warning}", {})[result.id] = None
    for warning, ids in list(clamped.items())[:10]:
        yield f"{warning} in {count(len(ids), 'case')}: {listed(ids)}."
    if unjudged:
        yield f"The judge gave no usable verdict on {count(len(unjudged), 'case')}: {listed(unjudged)}."


def _about_pairwise(tally: PairwiseTally | None) -> Iterator[str]:
    if tally and tally.about_unjudged:
        yield tally.about_unjudged
    if tally and tally.judged / 2 >= tally.flips > MANY_FLIPS * tally.judged:
        yield (
            f"The pairwise judge changed its verdict with the order of the outputs in {tally.flips:,} of "
            f"{count(tally.judged, 'case')}, so it is a poor judge of this. "
            "Try another with `evalgate calibrate`."
        )


def _about_ids(baseline: Report, report: Report, alignment: Alignment) -> Iterator[str]:
    """Notes on why another runner's tests may no longer match the baseline's."""
    added, removed = set(alignment.added), [baseline.by_id[each] for each in alignment.removed]
    if any(NUMBER_IN_ID.search(each) for each in (*added, *alignment.removed)):
        yield (
            "pytest numbers some of these tests, so they shift when one is added or deleted. "
            "Give them `ids=`."
        )
    old = [each.input for each in removed if isinstance(each.input, dict)]
    new = [each.input for each in report.results if each.id in added and isinstance(each.input, dict)]
    for name in [*new[0]][:20] if new and 2 * len(old) > baseline.total else ():
        before, now = ({digest(each | {name: None}) for each in side} for side in (old, new))
        if before <= now and len(new[0]) > 1:
            yield (
                f"The cases differ from the baseline's only in `{name}`. If that is new in each run, "
                f"take it out."
            )


def _about_baseline(baseline: Report, report: Report, alignment: Alignment) -> Iterator[str]:
    yield from _about_ids(baseline, report, alignment)
    if baseline.suite != report.suite:
        yield f"The baseline is of the suite '{baseline.suite}', not '{report.suite}'."
    if ids := alignment.unscored_before:
        yield (
            f"The comparison leaves out {count(len(ids), 'case')} that the baseline skipped or could not "
            f"judge: {listed(ids)}. Run the baseline again."
        )
    if alignment.not_rescored:
        yield (
            f"{listed(alignment.not_rescored)} was edited, and the baseline could not be scored again. "
            "It is compared with the scores that it had."
        )
    if alignment.left_out_scorers:
        yield (
            f"The baseline could not be scored again with {listed(alignment.left_out_scorers)}, "
            "so the comparison leaves that out on both sides."
        )
    elif alignment.reformatted:
        yield (
            f"`extract` of {listed(alignment.reformatted)} changed. Where an output changed too, "
            "the baseline keeps the better of its scores under the old and the new one."
        )
    elif alignment.uncorrected:
        yield (
            f"This version of evalgate corrects {listed(alignment.uncorrected)}, and the baseline "
            "could not be scored again. Where an output changed, it keeps the score that it had."
        )
    elif alignment.rescored:
        yield "The scorers changed or were corrected, so the baseline's outputs were scored again."
    elif alignment.recomputed and not alignment.not_rescored:
        yield "The baseline's scores were recomputed with today's scorers, weights and threshold."


def _about_answers(report: Report) -> Iterator[str]:
    cut = {result.id: None for result in report.results for trial in result.trials if trial.trace.cut_off}
    if cut:
        yield f"The token cap cut off the answer in {count(len(cut), 'case')}: {listed(cut)}."


def _about_quarantine(report: Report, baseline: RunRecord | None, checks: Sequence[Check]) -> Iterator[str]:
    if held := report.quarantined:
        failing = sum(result.status != "passed" for result in held.values())
        yield f"In quarantine, and in no rule: {listed(held)}. Of those, {failing:,} did not pass."
    for entry in report.settings.gate.quarantine or ():
        if entry.until < report.day:
            name = entry.id or entry.tag
            yield f"The quarantine of {name} ended on {entry.until}. Remove it from eval.yml."
    if not (baseline and baseline.history and report.day):
        return
    old, until = baseline.report.by_id, date.fromisoformat(report.day) + timedelta(days=QUARANTINE_DAYS)
    blocking = (check for check in checks if check.blocks and check.rule.about == "quality")
    behind = {case_id: None for check in blocking for case_id in check.cases}
    flaky = [case_id for case_id in behind if case_id in old and baseline.history.is_flaky(old[case_id])]
    for case_id in flaky[:3] if 2 * len(flaky) >= len(behind) else ():
        line = f"- {{id: {to_json(case_id)}, until: {until}, reason: flaky}}"
        yield f"{case_id} is flaky on main too. To set it aside, put this under `gate.quarantine`: `{line}`"


def notes(context: GateContext, checks: Sequence[Check], preferences: PairwiseTally | None) -> list[str]:
    report, old = context.report, context.old
    unchecked = [each for each in checks if each.state == "unchecked" and not each.is_implied]
    is_explained = context.why_not_compared or context.alignment.old_pairs
    said = [] if is_explained else [f"{each.name} was not checked: {each.message}" for each in unchecked]
    known = [*old.report.warnings, *old.stats.standing_warnings, *old.stats.warnings] if old else []
    said += [each for each in (*report.warnings, *context.run.stats.standing_warnings) if each not in known]
    said += [*context.run.stats.warnings, *_about_answers(report), *_about_judges(report)]
    said += _about_pairwise(preferences)
    said += _about_baseline(old.report, report, context.alignment) if old else ()
    said += _about_quarantine(context.run.report, old, checks)
    if old and old.why_no_history:
        said.append(f"The baseline's history.json {old.why_no_history}, so a new history starts with it.")
    return [*dict.fromkeys(said)]
