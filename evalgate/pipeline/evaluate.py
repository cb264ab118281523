"""One run of a suite, from eval.yml to the output folder."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path

from evalgate.config.file import CACHE_FOLDER, Config, find_config, peek_name, read_config
from evalgate.config.load import load_suite
from evalgate.config.suite import Suite
from evalgate.core.baseline import Baseline, NoBaseline
from evalgate.core.errors import CouldNotRun, EvalgateError, Interrupted
from evalgate.core.outcome import Outcome, Trigger
from evalgate.core.progress import Watcher
from evalgate.files.text import shown
from evalgate.gating.gate import Gate
from evalgate.langsmith.source import read_as_target
from evalgate.llm.recordings import Recordings, Store, read_recordings
from evalgate.pipeline.folder import OutputFolder, default_folder, read_baseline
from evalgate.run.checkpoint import Checkpoint
from evalgate.run.scheduler import Plan, Scheduler
from evalgate.run.selection import Selection
from evalgate.system.git import commit_of


@dataclass(frozen=True)
class Request:
    config: Path
    overrides: Sequence[str] = ()
    out: Path | None = None
    selection: Selection = field(default_factory=Selection)
    resume: bool = False
    trigger: Trigger = field(default_factory=Trigger)
    watcher: Watcher = field(default_factory=Watcher)
    baseline: Path | None = None
    base: str | None = None
    # What a CI system can look up: the stored baseline, the commit for `missing_baseline: run`, and
    # the recordings of an earlier push.
    stored_baseline: Callable[[], Baseline | NoBaseline] = NoBaseline
    base_commit: Callable[[], str | None] = lambda: None
    earlier_recordings: Callable[[], Path | None] = lambda: None

    @property
    def name(self) -> str:
        return peek_name(self.config, self.overrides)

    @property
    def folder(self) -> Path:
        return self.out or default_folder(find_config(self.config).parent, self.name)

    @property
    def holds_its_baseline(self) -> bool:
        """Whether the output folder is the baseline's too, and so must stay until the new report is there."""
        return bool(self.baseline and self.baseline.resolve().is_relative_to(self.folder.resolve()))


def committed_baseline(config: Config) -> Baseline | None:
    if not config.settings.baseline:
        return None
    path = config.root / config.settings.baseline
    if not path.exists():
        raise EvalgateError(
            f"{config.where('baseline')}: there is no {shown(path)}. Make it with "
            "`evalgate run --set baseline=`, and copy report.json there."
        )
    return read_baseline(path)


def _choose_baseline(
    request: Request, config: Config, suite: Suite, recordings: Recordings
) -> Baseline | NoBaseline:
    def evaluated(ref: str) -> Baseline | NoBaseline:
        from evalgate.pipeline.base_commit import evaluate_base

        plan = Plan(recordings, watcher=request.watcher, handles_signals=True)
        return evaluate_base(ref, request.config, request.overrides, suite, plan)

    if request.baseline:
        return read_baseline(request.baseline)
    if request.base:
        return evaluated(request.base)
    baseline = committed_baseline(config) or request.stored_baseline()
    runs_base = config.settings.gate.missing_baseline == "run" and not request.selection.shard
    if isinstance(baseline, NoBaseline) and runs_base and (commit := request.base_commit()):
        try:
            return evaluated(commit)
        except Interrupted:
            raise
        except EvalgateError as error:
            return NoBaseline(str(error), lookup_failed=True)
    return baseline


def _own_recordings(request: Request, suite: Suite) -> Recordings:
    # What may become a baseline reads nothing that a pull request could have left behind.
    store = None if request.trigger.leaves_baseline else Store(suite.root / CACHE_FOLDER)
    replays = suite.calls_models and suite.settings.cache in ("use", "only")
    earlier = read_recordings(request.earlier_recordings()) if replays else {}
    return Recordings(suite.settings.cache, {}, earlier, store)


def _plan(request: Request, suite: Suite, baseline: Baseline | NoBaseline, recordings: Recordings) -> Plan:
    compared = baseline if isinstance(baseline, Baseline) else None
    plan = Plan(
        replace(recordings, baseline=dict(compared.recordings) if compared else {}),
        request.selection,
        compared,
        checkpoint=Checkpoint(suite, request.folder),
        resume=request.resume,
        watcher=request.watcher,
        handles_signals=True,
    )
    if compared and not request.trigger.leaves_baseline and not request.selection.shard:
        plan.in_doubt = lambda report, stats: Gate(report, stats, compared, request.trigger).in_doubt
    return plan


def _run(request: Request, folder: OutputFolder) -> Outcome:
    started, clock = datetime.now(UTC), time.monotonic()
    config = read_config(request.config, request.overrides)
    suite = load_suite(config, read_as_target)
    request.selection.positions(suite)  # A filter that matches nothing is refused before anything is fetched.
    folder.check_writable()
    recordings = _own_recordings(request, suite)
    baseline = _choose_baseline(request, config, suite, recordings)
    plan = _plan(request, suite, baseline, recordings)
    run = Scheduler(suite, plan)
    results = asyncio.run(run.to_the_end())
    report, stats = results.report(), results.stats()
    stats.commit, stats.started = commit_of(suite.root), started.isoformat(timespec="seconds")
    stats.seconds = round(time.monotonic() - clock, 3)
    stats.history = baseline.history if isinstance(baseline, Baseline) else []
    if report.shard and isinstance(baseline, NoBaseline) and baseline.lookup_failed:
        stats.lookup_failed, stats.warnings = True, [*stats.warnings, baseline.reason]
    verdict = None if report.shard else Gate(report, stats, baseline, request.trigger).verdict()
    outcome = Outcome(report, stats, verdict, baseline, request.trigger, shown(find_config(request.config)))
    folder.write(outcome, results.recordings(), results.transcripts())
    if run.signal:
        raise Interrupted(
            run.signal, f"Interrupted. What was finished is in {shown(folder.path)}. Go on with --resume."
        )
    if plan.checkpoint and not results.has_gaps:
        plan.checkpoint.discard()
    return outcome


def evaluate(request: Request) -> Outcome:
    folder = OutputFolder(request.folder)
    if not request.holds_its_baseline:
        folder.clear()
    try:
        return _run(replace(request, out=folder.path), folder)
    except CouldNotRun as error:
        folder.write_inconclusive(request.name, error)
        raise
