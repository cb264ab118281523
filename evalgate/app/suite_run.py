"""The one way in which a loaded suite is run, gated and written out."""

import asyncio
import contextvars
import math
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import UTC, datetime
from typing import TypeVar

from evalgate.app.output_folder import OutputFolder
from evalgate.causes.blame import with_located_causes, with_tested_causes
from evalgate.causes.request_diffs import causes
from evalgate.core.baseline import NO_BASELINE, Baseline, NoBaseline
from evalgate.core.outcome import Outcome
from evalgate.core.run import RunRecord
from evalgate.gating.baseline.history import next_history, with_history
from evalgate.gating.baseline.matching import matched
from evalgate.gating.baseline.rescoring import with_edited_data
from evalgate.gating.baseline.succession import as_successor
from evalgate.gating.decision import decide
from evalgate.process.git import commit_of
from evalgate.process.opened_files import digests_of
from evalgate.replay.recordings import Recordings, Store
from evalgate.runner.options import RunOptions
from evalgate.runner.scheduler import Scheduler
from evalgate.storage.folder import EXPERIMENTS, RECORDINGS
from evalgate.storage.migrations.reports import with_todays_fingerprints
from evalgate.storage.recordings import read_recordings
from evalgate.suite.file import CACHE_FOLDER, find_config
from evalgate.suite.suite import Suite
from evalgate.util.errors import Interrupted
from evalgate.util.files.text import shown

T = TypeVar("T")
SECONDS_A_DAY = 86_400


def gated(run: RunRecord, baseline: Baseline | NoBaseline, options: RunOptions) -> Outcome:
    """Every verdict comes from here, whether of the command line, the action or the library."""
    read = {path: mark for files in run.report.scorer_files.values() for path, mark in files.items()}
    baseline = matched(with_edited_data(baseline, read), run.report.results)
    run = as_successor(run, baseline)
    trigger = options.trigger
    verdict = None if run.report.shard else decide(run, baseline, trigger)
    has_dropped = verdict is not None and verdict.drift and verdict.drift.drop > 0
    if (
        has_dropped
        and not trigger.accepted
        and isinstance(baseline, Baseline)
        and options.was_accepted_since(baseline)
    ):
        verdict = decide(run, baseline, trigger := replace(trigger, accepted=True))
    if verdict is not None and verdict.comparison and isinstance(baseline, Baseline):
        verdict = replace(verdict, causes=causes(run, baseline.run, verdict.comparison))
    old = baseline.run if isinstance(baseline, Baseline) else None
    drift = verdict.drift if verdict is not None else None
    run = replace(run, history=next_history(run, old, drift, is_accepted=trigger.accepted))
    return Outcome(run, verdict, baseline, trigger, shown(find_config(options.config)))


def recordings_for(suite: Suite, options: RunOptions) -> Recordings:
    # What may become a baseline reads nothing that a pull request could have left behind.
    store = None if options.trigger.leaves_baseline else Store(suite.root / CACHE_FOLDER)
    replays = suite.calls_models and suite.settings.cache in ("use", "only")
    folder = options.earlier_recordings() if replays else None
    earlier, experiments = (read_recordings(folder and folder / name) for name in (RECORDINGS, EXPERIMENTS))
    replayed = options.replay.recordings | options.replay.experiment_recordings if options.replay else {}
    max_age = suite.settings.max_age
    ages = max_age is not False and options.trigger.leaves_baseline
    fresh_since = time.time() - max_age * SECONDS_A_DAY if ages else -math.inf
    return Recordings(
        suite.settings.cache,
        store,
        earlier=earlier,
        replayed=replayed,
        experiments=experiments,
        fresh_since=fresh_since,
    )


def to_the_end(work: Coroutine[None, None, T]) -> T:
    results: list[T] = []

    async def keep() -> None:  # asyncio.run takes the repr of a result, which may hold every trial.
        results.append(await work)

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:  # A notebook's own loop is busy with this very call.
        with ThreadPoolExecutor(1) as thread:
            thread.submit(contextvars.copy_context().run, asyncio.run, keep()).result()
        return results[0]
    asyncio.run(keep())
    return results[0]


def run_suite(
    suite: Suite,
    options: RunOptions,
    baseline: Baseline | NoBaseline = NO_BASELINE,
    recordings: Recordings | None = None,
) -> Outcome:
    """After a signal it writes what was finished, and raises Interrupted."""
    started, clock = datetime.now(UTC).isoformat(timespec="seconds"), time.monotonic()
    recordings = recordings or recordings_for(suite, options)
    if isinstance(baseline, Baseline):
        report = with_todays_fingerprints(baseline.run.report, suite.cases, suite.fingerprint)
        baseline = replace(baseline, run=replace(baseline.run, report=report))
        if paths := [path for files in report.scorer_files.values() for path in files]:
            baseline = with_edited_data(baseline, digests_of(suite.root, paths))
        known = {(each.id, each.fingerprint) for each in report.results}
        if not known.issuperset(zip((case.id for case in suite.cases), suite.fingerprints, strict=True)):
            baseline = matched(baseline, [suite.result(position, []) for position in range(len(suite.cases))])
    baseline = with_history(baseline)
    suite = suite.for_history(baseline.run) if isinstance(baseline, Baseline) else suite
    scheduler = Scheduler(suite, options, baseline, recordings)
    to_the_end(scheduler.to_the_end())
    run = scheduler.ledger.record(commit_of(suite.root), started, round(time.monotonic() - clock, 3))
    if options.earlier_attempt or not all(result.is_scored for result in run.report.results):
        # What was not reached this time must still be there for the next rerun.
        run = replace(run, recordings=recordings.earlier | run.recordings)
    if options.replay:  # This run may take its place.
        run = replace(run, recordings=options.replay.recordings | run.recordings)
    outcome = gated(run, baseline, options)
    try:
        if options.is_gate_run:
            outcome = to_the_end(with_tested_causes(suite, options, recordings, outcome))
            outcome = with_located_causes(outcome, suite.root)
    finally:  # An interrupt of the experiments does not cost the run.
        if options.out:
            OutputFolder(options.out, options.baselines.report).write(outcome)
    if scheduler.signal:
        kept = f" What was finished is in {shown(options.out)}." if options.out else ""
        kept += " Go on with --resume." if options.is_gate_run else ""
        raise Interrupted(scheduler.signal, f"Interrupted.{kept}")
    if scheduler.checkpoint and not scheduler.ledger.is_unfinished:
        scheduler.checkpoint.discard()
    return outcome
