"""Spends trials where history says that the noise is.

Trying again only what failed today would hide a change that makes every case a little flaky.
"""

from evalgate.core.baseline import Baseline
from evalgate.core.history import History, as_remembered
from evalgate.core.outcome import Trigger
from evalgate.core.report import Report
from evalgate.core.run import RunRecord
from evalgate.core.verdict import FurtherTrials
from evalgate.gating.baseline.history import history_of
from evalgate.gating.context import GateContext, are_too_many
from evalgate.gating.decision import evaluate_rules

NOISY_REPEATS = 8  # For a suite without `max_repeats`, once it has a flaky case.


def steps(repeats: int, max_repeats: int) -> list[tuple[int, int]]:
    """A pull request's trials of a stable case and of a flaky one, after each step."""
    every = [(1, 2), (2, 2), *((stable, 2 * stable) for stable in range(2, max(4, -(-max_repeats // 2)) + 1))]
    taken = [
        (min(stable * repeats, max_repeats), min(flaky * repeats, max_repeats)) for stable, flaky in every
    ]
    return [step for step in dict.fromkeys(taken) if step != (repeats, repeats)]


def _next_step(context: GateContext) -> dict[str, int]:
    """By id, the trials that a case should have after the next step, for those that have fewer."""
    settings = context.report.settings
    for if_stable, otherwise in steps(settings.repeats, settings.max_repeats):
        pending = {
            result.id: trials
            for result in context.report.results
            if len(result.trials) < (trials := if_stable if result.id in context.stable else otherwise)
        }
        if pending:
            return pending
    return {}


def further_for_verdict(run: RunRecord, baseline: Baseline, trigger: Trigger) -> FurtherTrials:
    """The trials to take next, while more of them could change a check that counts."""
    context = GateContext.of(run, baseline, trigger)
    checks = [
        each for each in evaluate_rules(context) if not (trigger.accepted and each.rule.can_be_accepted)
    ]
    settled = {each.name for each in checks if each.fails and not each.in_doubt}
    if any(each.in_doubt and each.echoes not in settled for each in checks) and (step := _next_step(context)):
        return FurtherTrials(step)
    return FurtherTrials(suspects={case_id for check in checks for case_id in check.suspects})


def further_for_baseline(report: Report, history: History) -> FurtherTrials:
    """The trials to take next in a run that later ones will be compared with."""
    results, settings = report.results, report.settings
    stable = {each.id: history.trials[each.id][0] for each in results if history.is_stable(each.id)}
    surprising = {
        each.id
        for each in results
        if each.id in stable
        and any(as_remembered(grade.score) != stable[each.id] for grade in each.grades if grade)
    }
    is_shaken = are_too_many(len(surprising), len(results))
    fewest = max(settings.repeats, settings.max_repeats // 2 if is_shaken else 1)
    wanted = (
        (each, fewest if each.id in stable and each.id not in surprising else settings.max_repeats)
        for each in results
    )
    return FurtherTrials({each.id: trials for each, trials in wanted if len(each.trials) < trials})


def is_noisy(baseline: RunRecord) -> bool:
    return any(map(history_of(baseline).is_flaky, baseline.report.results))
