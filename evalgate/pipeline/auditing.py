"""`evalgate audit`: takes the trials, and sees whether a second run would replay them."""

from dataclasses import dataclass, replace

from evalgate.analysis.audit import Audit, audit
from evalgate.config.file import Config
from evalgate.config.load import load_suite
from evalgate.config.suite import Suite
from evalgate.langsmith.source import read_as_target
from evalgate.model.baseline import Baseline
from evalgate.model.report import ReportSettings
from evalgate.model.result import CaseResult, commonest_error
from evalgate.model.run import HeldTranscripts, RunRecord
from evalgate.pipeline.suite_run import RunOptions, run_suite
from evalgate.replay.recordings import Recordings
from evalgate.support.errors import CouldNotRun, EvalgateError
from evalgate.support.progress import Watcher

FEWEST_TRIALS = 2


@dataclass(frozen=True)
class Audited:
    run: RunRecord
    settings: ReportSettings
    trials: int  # That every case has had.
    audit: Audit
    not_replayed: list[CaseResult] | None  # None where no call of the target is recorded.


def _with_trials(suite: Suite, trials: int) -> Suite:
    settings = suite.settings.model_copy(update={"repeats": trials, "max_repeats": None})
    return replace(suite, settings=settings, pairwise=None)


def _not_replayed(suite: Suite, first: RunRecord, watcher: Watcher) -> list[CaseResult] | None:
    if not first.recordings or not suite.sees_model_calls:
        return None
    baseline = Baseline(replace(first, transcripts=HeldTranscripts.in_report(first.report)))
    # Replay is free, and so needs no budget.
    once = _with_trials(replace(suite, settings=suite.settings.model_copy(update={"budget": None})), 1)
    second = run_suite(once, RunOptions(Recordings("only"), baseline, watcher=watcher)).run.report
    was_sound = {result.id for result in first.report.results if not result.trials[0].fault}
    return [result for result in second.results if result.status == "skipped" and result.id in was_sound]


def audit_suite(config: Config, trials: int, watcher: Watcher) -> Audited:
    suite = load_suite(config, read_as_target)
    if suite.settings.cache == "only" and suite.calls_models:
        raise EvalgateError(f"{config.where('cache')}: an audit makes live calls. Add `--set cache=use`.")
    run = run_suite(_with_trials(suite, trials), RunOptions(Recordings("refresh"), watcher=watcher)).run
    report = run.report
    taken = min(sum(trial.fault != "skipped" for trial in each.trials) for each in report.results)
    if report.stopped and taken < FEWEST_TRIALS:
        raise CouldNotRun(f"The audit needs {FEWEST_TRIALS} trials of each case, but {report.stopped}.")
    scored = sum(sum(map(bool, result.grades)) >= FEWEST_TRIALS for result in report.results)
    if (
        scored < report.total * (1 - report.settings.gate.max_skipped)
        or not scored
        or report.has_too_many_errors
    ):
        why = commonest_error(report.results) or commonest_error(report.results, skipped=True)
        raise CouldNotRun(f"Too few trials were scored for an audit. {why}")
    if not report.mean_score:
        raise CouldNotRun("Every case scores 0, so no fall could show. See why with `evalgate run`.")
    found = audit(report, suite.report_settings, watcher)
    return Audited(
        run,
        suite.report_settings,
        taken if report.stopped else trials,
        found,
        _not_replayed(suite, run, watcher),
    )
