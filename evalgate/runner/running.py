"""Runs a suite's trials. Nothing here gives a verdict or writes a report."""

import asyncio
import contextvars
import math
import time
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import TypeVar

from evalgate.core.baseline import NO_BASELINE, Baseline
from evalgate.core.run import RunRecord
from evalgate.process.git import commit_of
from evalgate.replay.recordings import Recordings, Store
from evalgate.runner.options import RunOptions
from evalgate.runner.plan import TrialPlan, plan_trials
from evalgate.runner.scheduler import Scheduler
from evalgate.storage.folder import EXPERIMENTS, RECORDINGS
from evalgate.storage.recordings import read_recordings
from evalgate.suite.file import CACHE_FOLDER, Config
from evalgate.suite.suite import Suite
from evalgate.util.errors import Interrupted

T = TypeVar("T")
SECONDS_A_DAY = 86_400


def recordings_for(suite: Suite | Config, options: RunOptions) -> Recordings:
    """The recordings that a run may replay, besides its baseline's."""
    # What may become a baseline reads nothing that a pull request could have left behind.
    store = None if options.trigger.leaves_baseline else Store(suite.root / CACHE_FOLDER)
    replays = (isinstance(suite, Config) or suite.calls_models) and suite.settings.cache in ("use", "only")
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
    """Runs a coroutine, also where an event loop is running already."""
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


def record_of(scheduler: Scheduler, options: RunOptions, recordings: Recordings) -> RunRecord:
    """The trials that the scheduler has taken, added up. After a signal, the record is partial."""
    run = scheduler.ledger.record(commit_of(scheduler.ledger.suite.root))
    run = run.with_stats(overrides=options.mark_of_overrides)
    if options.earlier_attempt or not all(result.is_scored for result in run.report.results):
        # What was not reached this time must still be there for the next rerun.
        run = replace(run, recordings=recordings.earlier | run.recordings)
    if options.replay:  # This run may take its place.
        run = replace(run, recordings=options.replay.recordings | run.recordings)
    return run


def run_trials(
    suite: Suite,
    options: RunOptions,
    baseline: Baseline = NO_BASELINE,
    recordings: Recordings | None = None,
    plan: TrialPlan | None = None,
) -> RunRecord:
    """Takes all the trials of a run. After a signal it raises, and gives no partial record."""
    recordings = recordings or recordings_for(suite, options)
    scheduler = Scheduler(suite, options, baseline, recordings, plan or plan_trials(suite, options, baseline))
    to_the_end(scheduler.to_the_end())
    if scheduler.signal:
        raise Interrupted(scheduler.signal)
    return record_of(scheduler, options, recordings)
