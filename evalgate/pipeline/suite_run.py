"""The one way in which a loaded suite is run, gated and written out."""

import asyncio
import contextvars
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from evalgate.analysis.causes import causes
from evalgate.baselines.succession import with_last_sound
from evalgate.config.suite import Suite
from evalgate.files.text import shown
from evalgate.gate.decision import Gate
from evalgate.model.baseline import Baseline, NoBaseline
from evalgate.model.outcome import Outcome, Trigger
from evalgate.model.report import Report
from evalgate.model.run import RunRecord
from evalgate.pipeline.output_folder import OutputFolder
from evalgate.replay.recordings import Recordings
from evalgate.run.checkpoint import Checkpoint
from evalgate.run.scheduler import Plan, Scheduler, SharedLimits
from evalgate.run.selection import Selection
from evalgate.support.errors import Interrupted
from evalgate.support.progress import Watcher
from evalgate.support.spool import Spool
from evalgate.system.git import commit_of


@dataclass(frozen=True)
class RunOptions:
    recordings: Recordings
    baseline: Baseline | NoBaseline = field(default_factory=NoBaseline)
    trigger: Trigger = field(default_factory=Trigger)
    selection: Selection = field(default_factory=Selection)
    folder: OutputFolder | None = None
    resume: bool = False
    like: Report | None = None  # The run that is replayed.
    shared_limits: SharedLimits | None = None
    watcher: Watcher = field(default_factory=Watcher)
    config: str = "eval.yml"  # As it would be typed.
    # In someone else's process, signals are not ours to handle, and no file stays open behind the call.
    is_library: bool = False


def gated(run: RunRecord, baseline: Baseline | NoBaseline, trigger: Trigger, config: str) -> Outcome:
    stats = run.stats
    if isinstance(baseline, Baseline):
        stats.history, stats.baseline_unreachable = baseline.history, False
        run = replace(run, report=with_last_sound(run.report, baseline.run.report))
    elif not run.report.shard:
        stats.baseline_unreachable |= baseline.is_outage
    elif baseline.lookup_failed:
        stats.lookup_failed, stats.warnings = True, [*stats.warnings, baseline.reason]
    verdict = None if run.report.shard else Gate(run, baseline, trigger).verdict()
    if verdict is not None and verdict.comparison and isinstance(baseline, Baseline):
        verdict = replace(verdict, causes=causes(run, baseline.run, verdict.comparison))
    return Outcome(run, verdict, baseline, trigger, config)


def _plan(suite: Suite, options: RunOptions) -> Plan:
    baseline, trigger, folder = options.baseline, options.trigger, options.folder
    compared = baseline.run if isinstance(baseline, Baseline) else None
    plan = Plan(
        replace(options.recordings, baseline=dict(compared.recordings), transcripts=compared.transcripts)
        if compared
        else replace(options.recordings, baseline={}),
        Spool(on_disk=not options.is_library),
        options.selection,
        compared,
        like=options.like,
        shared_limits=options.shared_limits or SharedLimits(),
        checkpoint=Checkpoint(suite, folder.path, folder.is_output)
        if folder and not options.is_library
        else None,
        resume=options.resume,
        watcher=options.watcher,
        handles_signals=not options.is_library,
    )
    if compared and not trigger.leaves_baseline and not options.selection.shard:
        plan.further_trials = lambda run: Gate(run, baseline, trigger).further_trials()
    return plan


def _to_the_end(scheduler: Scheduler) -> None:
    """It returns nothing, since asyncio.run takes the repr of a result, which here would be every trial."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # A notebook's own loop is busy with this very call.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(contextvars.copy_context().run, _to_the_end, scheduler).result()
        return
    asyncio.run(scheduler.to_the_end())


def run_suite(suite: Suite, options: RunOptions) -> Outcome:
    """After a signal it writes what was finished, and raises Interrupted."""
    started, clock = datetime.now(UTC), time.monotonic()
    plan = _plan(suite, options)
    scheduler = Scheduler(suite, plan)
    _to_the_end(scheduler)
    results = scheduler.results
    run = results.record()
    if not all(result.is_sound for result in run.report.results):
        # What was not reached this time must still be there for the next rerun.
        run = replace(run, recordings=options.recordings.earlier | run.recordings)
    run.stats.commit, run.stats.started = commit_of(suite.root), started.isoformat(timespec="seconds")
    run.stats.seconds = round(time.monotonic() - clock, 3)
    outcome = gated(run, options.baseline, options.trigger, options.config)
    if options.folder:
        options.folder.write(outcome)
    if scheduler.signal:
        kept = (
            options.folder and f" What was finished is in {shown(options.folder.path)}. Go on with --resume."
        )
        raise Interrupted(scheduler.signal, f"Interrupted.{kept or ''}")
    if plan.checkpoint and not results.has_gaps:
        plan.checkpoint.discard()
    return outcome
