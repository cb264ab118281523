"""`evalgate audit`: takes the trials, and sees whether a second run would replay them."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.commands.options import ConfigArgument, JsonOption, SetOption
from evalgate.app.console import progress, show, show_json
from evalgate.core.baseline import Baseline
from evalgate.core.check import figure
from evalgate.core.history import MAX_TRIALS
from evalgate.core.report import ReportSettings
from evalgate.core.result import CaseResult, commonest_error, sample
from evalgate.core.run import RunRecord
from evalgate.gating.audit import Audit, audit
from evalgate.gating.resampling import Way
from evalgate.replay.recordings import Recordings
from evalgate.reporting.escaping import one_line
from evalgate.runner.options import RunOptions
from evalgate.runner.running import run_trials
from evalgate.suite.file import Config, read_config
from evalgate.suite.load import load_suite
from evalgate.suite.suite import Suite
from evalgate.util.errors import CouldNotRun, EvalgateError
from evalgate.util.phrases import count, first_lines, listed
from evalgate.util.progress import Watcher
from evalgate.util.values import Json

FEWEST_TRIALS = 2
SHOWN_CASES = 10


@dataclass(frozen=True)
class Audited:
    run: RunRecord
    settings: ReportSettings
    trials: int  # That every case has had.
    audit: Audit
    not_replayed: list[CaseResult] | None  # None where no call of the target is recorded.


def _not_replayed(suite: Suite, first: RunRecord, watcher: Watcher) -> list[CaseResult] | None:
    if not first.recordings or not suite.sees_model_calls:
        return None
    # Replay is free, and so needs no budget.
    once = suite.with_settings(budget=None).with_trials(1)
    second = run_trials(once, RunOptions(watcher=watcher), Baseline(first), Recordings("only")).report
    was_scored = {result.id for result in first.report.results if not result.trials[0].fault}
    return [result for result in second.results if result.status == "skipped" and result.id in was_scored]


def _audit_suite(config: Config, trials: int, watcher: Watcher) -> Audited:
    suite = load_suite(config)
    if suite.settings.cache == "only" and suite.calls_models:
        raise EvalgateError(f"{config.where('cache')}: an audit makes live calls. Add `--set cache=use`.")
    options = RunOptions(watcher=watcher)
    run = run_trials(suite.with_trials(trials), options, recordings=Recordings("refresh"))
    report = run.report
    taken = min(sum(trial.fault != "skipped" for trial in each.trials) for each in report.results)
    if report.stopped and taken < FEWEST_TRIALS:
        raise CouldNotRun(f"The audit needs {FEWEST_TRIALS} trials of each case, but {report.stopped}.")
    scored = sum(sum(map(bool, result.grades)) >= FEWEST_TRIALS for result in report.results)
    needed = max(1, report.total * (1 - report.settings.gate.max_skipped))
    if scored < needed or report.has_too_many_errors:
        why = commonest_error(report.results) or commonest_error(report.results, skipped=True)
        raise CouldNotRun(f"Too few trials were scored for an audit. {why}")
    if not report.mean_score:
        raise CouldNotRun("Every case scores 0, so no drop could show. See why with `evalgate run`.")
    settings, has_base = suite.report_settings, not suite.why_no_base
    is_ahead = not has_base and suite.settings.max_trials > settings.repeats
    found = audit(report, Way(settings, has_base, is_ahead, suite.fills_first_look), watcher)
    trials = taken if report.stopped else trials
    return Audited(run, settings, trials, found, _not_replayed(suite, run, watcher))


def _cost_of_pull_request(audited: Audited) -> float | None:
    stats = audited.run.stats
    if stats.cost_per_trial is None or not stats.usage:
        return None
    # Trials that the budget cut off are in the run's figure as free ones.
    trials = [trial for result in audited.run.report.results for trial in result.trials]
    taken = sum(trial.fault != "skipped" for trial in trials) / len(trials)
    return stats.cost_per_trial / taken * audited.audit.harmless.trials


def _about_flaky(case: CaseResult) -> str:
    scores = sample(case).values
    passed = sum(grade.passed for grade in case.counted)
    spread = f"scores {figure(min(scores))} to {figure(max(scores))}"
    return f"{one_line(case.id, 60)}: passed {passed} of {len(scores)} trials, {spread}"


def _about_replay(audited: Audited) -> str:
    if audited.not_replayed is None:
        return "no model call of the target is recorded. If it makes any, set `record` under `target`."
    if not audited.not_replayed:
        return "replays every call, so an unchanged case costs nothing."
    first = audited.not_replayed[0]
    why = one_line(f"{first.id}: {first.error}", 600)
    return f"does not replay {count(len(audited.not_replayed), 'case')}. {why}"


def _about_settings(audited: Audited) -> Iterator[str]:
    audit = audited.audit
    if advice := audit.advice:
        yield f"Settings: these would block {figure(advice.played.blocked, 'share')} of harmless changes:"
        yield f"  max_repeats: {advice.max_repeats}"
        if advice.max_regression is not None:
            yield f"  gate:\n    max_regression: {advice.max_regression:g}"
    elif audit.caught_drop is None:
        yield "Settings: the audited rules catch no drop at all. Add `max_regression: 0.05` under `gate`."
    elif audit.is_quiet:
        yield "Settings: keep them as they are."
    else:
        yield (
            "Settings: neither more trials nor a wider max_regression helps. "
            "Ease the floors and the limits on tags, scorers and classes, or fix the flaky cases."
        )


def _lines(audited: Audited) -> Iterator[str]:
    audit, run = audited.audit, audited.run
    spent = f", for {figure(run.stats.spend, 'dollars')}" if run.stats.spend else ""
    trials, cases = count(audited.trials, "trial"), count(run.report.total, "case")
    yield f"Suite {run.report.suite}: {trials} of {cases}{spent}"
    if run.report.stopped:
        yield f"Warning: no more trials were taken, since {run.report.stopped}."
    if audited.trials < (enough := min(MAX_TRIALS, 2 * audited.settings.max_repeats)):
        yield f"Warning: these figures are rough. Take --trials {enough} or more."
    rate, low, high = (figure(each, "share") for each in (audit.harmless.blocked, *audit.interval))
    yield f"Harmless changes blocked: {rate} (95% interval {low} to {high})"
    drop = audit.caught_drop
    yield f"Drop in mean score that is caught four times in five: {'none' if drop is None else figure(drop)}"
    dollars = _cost_of_pull_request(audited)
    price = "" if dollars is None else f", about {figure(dollars, 'dollars')}"
    yield f"A harmless pull request that replays nothing: {audit.harmless.trials:.2f} trials a case{price}"
    yield f"A second run: {_about_replay(audited)}"
    yield f"Flaky cases: {len(audit.flaky):,}"
    yield from first_lines(map(_about_flaky, audit.flaky), SHOWN_CASES, "which --json lists")
    if audit.left_out:
        yield f"Not audited: {listed(audit.left_out)}."
    yield from _about_settings(audited)


def _as_json(audited: Audited) -> dict[str, Json]:
    audit, advice, settings = audited.audit, audited.audit.advice, audited.settings
    return {
        "trials": audited.trials,
        "false_block_rate": audit.harmless.blocked,
        "false_block_interval": audit.interval,
        "caught_fall": audit.caught_drop,
        "flaky": [case.id for case in audit.flaky],
        "pull_request_trials": audit.harmless.trials,
        "pull_request_cost": _cost_of_pull_request(audited),
        "replays": None if audited.not_replayed is None else not audited.not_replayed,
        "settings": {
            "max_repeats": advice.max_repeats if advice else settings.max_repeats,
            "max_regression": advice.max_regression if advice else settings.gate.max_regression,
        },
    }


def command(
    config: ConfigArgument = Path("eval.yml"),
    trials: Annotated[int, typer.Option(min=2, max=100, help="Live trials of each case.")] = 8,
    overrides: SetOption = None,
    as_json: JsonOption = False,
) -> None:
    audited = _audit_suite(read_config(config, overrides or ()), trials, progress())
    if as_json:
        show_json(_as_json(audited))
    else:
        show("\n".join(_lines(audited)))
