"""How far a result can be trusted, in sentences."""

from collections.abc import Iterator

from evalgate.core.check import figure, signed
from evalgate.core.outcome import Outcome
from evalgate.core.verdict import Noise, Verdict
from evalgate.util.phrases import count


def _about_noise(verdict: Verdict, change: float, noise: Noise, trials: str, most: int) -> Iterator[str]:
    interval = f"95% interval {signed(change - noise.margin)} to {signed(change + noise.margin)}"
    spread = interval if noise.margin else "no variation between trials"
    yield f"The mean score changed by {signed(change)} ({spread}), with {trials} a case."
    cases = len(verdict.comparison.changes) if verdict.comparison else 0
    if cases and any(check.rule.bound == "drop" and check.rule.is_of_a_mean for check in verdict.checks):
        size = figure(noise.detectable)
        yield (
            f"The smallest drop that this suite can detect is about {size}."
            if noise.margin
            else f"With {count(cases, 'case')}, one that breaks moves the mean by {figure(1 / cases)}."
        )
    if noise.false_alarms:
        yield (
            f"`max_regression` is within that noise, so about {noise.false_alarms:.0%} of harmless changes "
            f"fail. Set `max_repeats: {max(8, 2 * most)}`, and close calls are tried again."
        )


def certainty(outcome: Outcome) -> list[str]:
    verdict, report = outcome.verdict, outcome.run.report
    if verdict is None or not report.results:
        return []
    fewest, most = min(report.trial_counts), max(report.trial_counts)
    trials = f"{fewest} to {most} trials" if fewest < most else count(most, "trial")
    comparison = verdict.comparison
    sentences: list[str] = []
    if comparison and comparison.drop is not None and comparison.noise and report.scorer_names:
        sentences += _about_noise(verdict, -comparison.drop, comparison.noise, trials, most)
    elif most > 1:
        sentences.append(f"Each case had {trials}.")
    if verdict.base_trials:
        sentences.append(
            f"The base commit was run again to compare with, for {count(verdict.base_trials, 'trial')}."
        )
    may_be_chance = any(check.fails and check.in_doubt for check in verdict.checks)
    is_advised = comparison and comparison.noise and comparison.noise.false_alarms
    runs_trials = not any(info.is_reported for info in report.results[0].scorers.values())
    has_one_trial = most == 1 == report.settings.max_repeats
    if has_one_trial and may_be_chance and runs_trials and not (verdict.crashed or is_advised):
        sentences.append(
            "Each case had one trial. If outputs vary from run to run, set `max_repeats: 8`, "
            "and close calls are tried again."
        )
    return sentences
