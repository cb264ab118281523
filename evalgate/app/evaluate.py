"""One run of a suite, from eval.yml to the output folder."""

import functools
from dataclasses import replace

from evalgate.app.base_commit import evaluate_base
from evalgate.app.finding import find_baseline, on_base_commit
from evalgate.app.output_folder import OutputFolder
from evalgate.app.suite_run import gate_stored_run, run_suite
from evalgate.core.baseline import Baseline
from evalgate.core.outcome import Outcome, Trigger
from evalgate.core.usage import RecordingLines
from evalgate.process.worktrees import remove_abandoned_worktrees
from evalgate.runner.options import RunOptions
from evalgate.runner.running import recordings_for
from evalgate.runner.selection import Selection
from evalgate.storage.baseline import check_is_no_failed_attempt
from evalgate.suite.file import Config, read_config
from evalgate.suite.load import load_suite
from evalgate.suite.suite import Suite
from evalgate.util.errors import CouldNotRun, EvalgateError, MissingKey


def _checked_suite(config: Config, options: RunOptions) -> Suite:
    def stored() -> RecordingLines:
        baseline = find_baseline(options.baselines, config.committed_baseline)
        return baseline.run.recordings if baseline.run else {}

    suite, selection = load_suite(config, functools.cache(stored)), options.selection
    # A filter that matches nothing is refused before anything is fetched.
    if not replace(selection, shard=None).positions(suite):
        raise EvalgateError(
            "None of the cases that failed is among these any more. Run them without --failed."
        )
    if options.replay and suite.settings.cache in ("refresh", "off"):
        raise EvalgateError(
            f"{config.where('cache')}: with this, --replay would replay nothing. Add `--cache use`."
        )
    return suite


def _run(config: Config, suite: Suite, options: RunOptions) -> Outcome:
    selection = options.selection
    positions = replace(selection, shard=None).positions(suite)
    remove_abandoned_worktrees(suite.root)
    recordings = recordings_for(suite, options)
    needed = Selection(among={suite.cases[at].id for at in positions} if selection.filters else None)
    sources, runs_base = (
        options.baselines,
        suite.settings.gate.missing_baseline != "fail" and not selection.shard,
    )
    on_base = RunOptions(options.config, options.overrides, selection=needed, watcher=options.watcher)
    on_base = replace(on_base, baselines=replace(sources, report=None))

    def evaluate_commit(ref: str) -> Baseline:
        return evaluate_base(ref, suite, on_base, recordings)

    baseline = find_baseline(sources, config.committed_baseline, evaluate_commit)
    if not baseline.run and runs_base:
        fresh = on_base_commit(sources, baseline, evaluate_commit)
        is_waived = suite.settings.gate.missing_baseline == "warn" and not fresh.run
        baseline = baseline if is_waived else fresh
    if selection.among is not None and not baseline.run:
        # Nothing is there to compare with, and cases that still fail must not pass for fixed.
        suite.settings = suite.settings.model_copy(update={"gate": suite.settings.gate.with_a_floor()})
    try:
        outcome = run_suite(suite, options, baseline, recordings)
    except MissingKey as error:
        if options.trigger.is_from_fork and not baseline.run:
            raise CouldNotRun(f"There is no baseline whose calls this fork could replay. {error}") from None
        raise
    checks = outcome.verdict.checks if outcome.verdict is not None else ()
    if not (baseline.run and any(check.is_against_stale_baseline for check in checks)):
        return outcome
    # Where the base commit has changed nothing, it replays that baseline, and the change's trials stand.
    recordings = replace(
        recordings, earlier=recordings.earlier | outcome.run.recordings | baseline.run.recordings
    )
    stale, baseline = baseline, on_base_commit(sources, baseline, evaluate_commit)
    if baseline.run and baseline.was_evaluated:
        # It takes its place in the history, as its push would have.
        pushed = gate_stored_run(baseline.run, stale, replace(on_base, trigger=Trigger("push"))).run
        baseline = replace(baseline, run=replace(baseline.run, history=pushed.history))
    return run_suite(suite, replace(options, earlier_attempt=outcome.run, resume=False), baseline, recordings)


def evaluate(options: RunOptions) -> Outcome:
    """A run that is refused leaves the folder as it was."""
    given = options.baselines.report
    folder = OutputFolder(options.folder, given)
    folder.check_is_ours()
    try:
        config = read_config(options.config, options.overrides)
        folder.check_is_ours(config.input_files)
        suite = _checked_suite(config, options)
        with folder.reserved():
            if given and folder.holds_baseline and not options.trigger.accepted:
                check_is_no_failed_attempt(given)
            return _run(config, suite, replace(options, out=folder.path, is_gate_run=True))
    except CouldNotRun as error:
        if not options.replay:  # That may be the very run in the folder.
            folder.write_inconclusive(options.suite_name, error)
        raise
