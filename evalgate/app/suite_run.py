"""The one path from a loaded suite to its verdict, for the command line, the action and the library."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalgate.app.output_folder import OutputFolder
from evalgate.app.second_step import Turns
from evalgate.causes.blame import with_located_causes, with_tested_causes
from evalgate.causes.file_edits import NO_FILES, FileEdits
from evalgate.causes.request_diffs import causes
from evalgate.core.baseline import NO_BASELINE, Baseline
from evalgate.core.outcome import Outcome
from evalgate.core.run import RunRecord
from evalgate.gating.baseline.history import as_successor, next_history
from evalgate.gating.baseline.matching import matched
from evalgate.gating.baseline.preparing import prepare_baseline
from evalgate.gating.context import GateContext
from evalgate.gating.decision import decide
from evalgate.gating.rules.drift import drift_of
from evalgate.process.opened_files import digests_of
from evalgate.replay.recordings import Recordings
from evalgate.reporting.repeats import without_repeats
from evalgate.runner.options import RunOptions
from evalgate.runner.plan import plan_trials, steps_for
from evalgate.runner.running import record_of, recordings_for, to_the_end
from evalgate.runner.scheduler import Scheduler
from evalgate.storage.migrations.reports import with_skills_under_test, with_todays_fingerprints
from evalgate.suite.file import find_config
from evalgate.suite.suite import Suite
from evalgate.targets.pytest import PytestTarget
from evalgate.targets.run import RunTarget
from evalgate.targets.stored import ResultsTarget, StoredOutputs
from evalgate.util.errors import Interrupted
from evalgate.util.files.text import shown

if TYPE_CHECKING:
    from evalgate.app.base_commit.running import BaseCommit


def _prepared_for(suite: Suite, found: Baseline) -> Baseline:
    if not found.run:
        return prepare_baseline(found, suite.outline, {}) if found.passed_over else found
    report = with_todays_fingerprints(found.run.report, suite.cases, suite.fingerprint)
    report = with_skills_under_test(report, suite.cases, suite.outline)
    paths = [path for files in report.scorer_files.values() for path in files]
    found = replace(found, run=replace(found.run, report=report))
    return prepare_baseline(found, suite.outline, digests_of(suite.root, paths) if paths else {})


def _with_untagged(options: RunOptions, suite: Suite, baseline: Baseline) -> RunOptions:
    """Also selects the cases that had one of the tags in the baseline, so that losing it hides nothing."""
    selection, tags = options.selection, {*options.selection.whole_tags}
    if not (tags and baseline.run):
        return options
    had_one = {old.id for old in baseline.run.report.results if tags.intersection(old.tags)}
    ids = [*selection.ids, *(case.id for case in suite.cases if case.id in had_one)]
    return replace(options, selection=replace(selection, ids=ids))


def _gated(run: RunRecord, baseline: Baseline, options: RunOptions, files: FileEdits) -> Outcome:
    """Decides on a finished run, lists its edits, and adds it to the history. A shard gets no verdict."""
    run, config = as_successor(run, baseline), shown(find_config(options.config))
    if run.report.shard:
        return Outcome(run, None, baseline, options.trigger, config)
    context = GateContext.of(run, baseline, options.trigger)
    # The look-up takes requests, and matters only where there is a drift to accept.
    may_accept = (drift := drift_of(context)) and drift.drop > 0 and not options.trigger.accepted
    if may_accept and options.was_accepted_since(baseline):
        context = replace(context, trigger=replace(options.trigger, accepted=True))
    verdict = decide(context)
    if baseline.run:
        verdict = replace(verdict, causes=causes(run, baseline.run, verdict, files))
    history = next_history(run, baseline.run, verdict.drift, is_accepted=context.trigger.accepted)
    run, against = replace(run, history=history), options.baselines.as_typed
    return Outcome(run, verdict, baseline, context.trigger, config, against)


def _edits_since(baseline: Baseline, root: Path | None) -> FileEdits:
    commit = baseline.run and (baseline.commit or baseline.run.stats.commit)
    return FileEdits(root, commit) if root and commit else NO_FILES


def gate_stored_run(
    run: RunRecord, found: Baseline, options: RunOptions, root: Path | None = None
) -> Outcome:
    """Gates a run whose trials have been taken already. It calls and writes nothing.

    `root` is a folder of the checkout that it ran on, whose files tell where its edits are.
    """
    digests = {path: mark for files in run.report.scorer_files.values() for path, mark in files.items()}
    baseline = prepare_baseline(found, run.report.results, digests)
    outcome = _gated(run, baseline, options, _edits_since(baseline, root))
    return without_repeats(with_located_causes(outcome, root) if root else outcome)


def run_suite(
    suite: Suite,
    options: RunOptions,
    found: Baseline = NO_BASELINE,
    recordings: Recordings | None = None,
    base: "BaseCommit | None" = None,
) -> Outcome:
    """Prepares the baseline, runs the trials, decides, finds the causes and writes the output folder.

    After a signal it writes what was finished, and raises Interrupted.
    """
    baseline, recordings = _prepared_for(suite, found), recordings or recordings_for(suite, options)
    options = _with_untagged(options, suite, baseline)
    is_live, steps = not isinstance(suite.target, StoredOutputs), None
    if options.is_gate_run:
        steps = steps_for(suite, options, baseline, has_base=bool(base and is_live))
    elif is_live:  # No further trials follow, so none may be counted on.
        suite = suite.with_settings(max_repeats=suite.settings.max_trials)
    is_whole_baseline = options.trigger.leaves_baseline and not options.selection.shard
    will_be_a_base = is_live and is_whole_baseline and not suite.why_no_base
    plan = plan_trials(suite, options, baseline, steps, will_be_a_base=will_be_a_base)
    scheduler = Scheduler(suite, options, baseline, recordings, plan)
    (turns := Turns(scheduler, baseline, base, recordings)).take(options, steps)
    run, baseline = record_of(scheduler, options, recordings), turns.baseline
    if isinstance(suite.target, PytestTarget | ResultsTarget | RunTarget):
        baseline = matched(baseline, run.report.results)  # Only its result tells some tests' old selves.
    files = _edits_since(baseline, suite.root if options.is_gate_run else None)
    outcome = _gated(run, baseline, options, files)
    late_signals: list[int] = []
    try:
        if options.is_gate_run:
            outcome = to_the_end(
                with_tested_causes(suite, options, recordings, outcome, files, late_signals.append)
            )
            outcome = with_located_causes(outcome, suite.root)
    finally:  # An interrupt of the experiments does not cost the run.
        outcome = without_repeats(outcome)
        if options.out:
            OutputFolder(options.out, options.baselines.report).write(outcome)
    if scheduler.signal:
        kept = f" What was finished is in {shown(options.out)}." if options.out else ""
        kept += " Go on with --resume." if options.is_gate_run else ""
        raise Interrupted(scheduler.signal, f"Interrupted.{kept}")
    if scheduler.checkpoint and not scheduler.ledger.is_unfinished:
        scheduler.checkpoint.discard()
    for number in late_signals:
        kept = f" The run and its verdict are in {shown(options.out)}." if options.out else ""
        raise Interrupted(number, f"Interrupted while the edits were tested.{kept}")
    return outcome
