"""Compares a change with its provider as that is today: with live trials in which every edit is undone."""

from collections.abc import Mapping
from dataclasses import replace

from evalgate.causes.arms import Ablation, Contrast
from evalgate.causes.investigation import Investigation
from evalgate.core.outcome import Outcome
from evalgate.core.report import Report
from evalgate.core.result import CaseResult, Sample, sample
from evalgate.core.run import RunRecord
from evalgate.core.trial import Trial
from evalgate.core.verdict import Comparison, Verdict
from evalgate.gating.baseline.alignment import removed_scorers
from evalgate.gating.context import GateContext
from evalgate.gating.decision import decide
from evalgate.gating.statistics import estimate_drop
from evalgate.gating.steps import NOISY_REPEATS

FIRST_LOOK = 4  # Trials of a case.


def _with_trials(run: RunRecord, trials: Mapping[str, list[Trial]], like: Report) -> RunRecord:
    """The run with other trials, which the scorers of `like` have scored. They count as its own did."""

    def retried(own: CaseResult) -> CaseResult:
        counts = {name: (info.weight, info.required) for name, info in own.scorers.items()}
        scorers = {
            name: replace(info, weight=weight, required=required)
            for name, info in like.by_id[own.id].scorers.items()
            for weight, required in [counts.get(name, (0.0, None))]
        }
        return replace(own, scorers=scorers, trials=trials[own.id], retrials=(), last_scored=None)

    results = [retried(each) if each.id in trials else each for each in run.report.results]
    return replace(run, report=replace(run.report, results=results))


def _measure(investigation: Investigation, comparison: Comparison) -> None:
    pairs = [
        (
            sample(each.old),
            Sample(investigation.all_undone.scores(each.new) or sample(each.old).values),
            each.new.id not in investigation.all_undone.undos,
        )
        for each in comparison.changes
    ]
    drop, found = estimate_drop(pairs), investigation.found
    found.provider_drift = Contrast(drop.value or 0.0, drop.standard_error).is_over()
    found.provider_fall = drop.value if found.provider_drift else None


async def against_todays_provider(
    investigation: Investigation, ablation: Ablation, outcome: Outcome
) -> Verdict | None:
    """None unless the provider has changed, and all else that could explain the drop has been ruled out."""
    run, baseline, verdict, ids = outcome.run, outcome.baseline, outcome.verdict, investigation.live_cases
    assert baseline.run
    assert verdict is not None
    assert verdict.comparison
    old, today = baseline.run.report.by_id, run.report.by_id
    # Without a scorer that the change has removed, no new trial can stand for the baseline's.
    if any(removed_scorers(old[each], today[each]) for each in ids) or not await investigation.replay(ids):
        return None
    most = min(run.report.settings.max_repeats, NOISY_REPEATS)
    # An edit that is known to matter gets no second look, in which chance could excuse it.
    looks = (
        {most, most if investigation.edits_matter else min(most, FIRST_LOOK)}
        if investigation.is_noisy
        else {min(most, 2)}
    )
    for number, trials in enumerate(sorted(looks)):
        await investigation.all_undone.take(ablation, dict.fromkeys(ids, trials))
        _measure(investigation, verdict.comparison)
        if not investigation.found.provider_drift:
            return None
        if number or investigation.edits_matter:
            await investigation.control.take(
                ablation, {each: trials - len(today[each].trials) for each in ids}
            )
        again = {each: [*today[each].trials, *investigation.control.trials[each]] for each in ids}
        live = _with_trials(
            baseline.run, {each: investigation.all_undone.trials[each] for each in ids}, run.report
        )
        # The suite's edits are still those against the stored baseline.
        against = replace(baseline, run=live, passed_over=baseline.latest)
        anew = decide(GateContext.of(_with_trials(run, again, run.report), against, outcome.trigger))
        if not anew.regresses:
            break
    return None if anew.verdict == "inconclusive" else replace(anew, drift=verdict.drift)
