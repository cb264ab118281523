"""One run of a suite, from eval.yml to the output folder."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalgate.config.file import CACHE_FOLDER, Config, find_config, peek_name, read_config
from evalgate.config.load import load_suite
from evalgate.config.suite import Suite
from evalgate.files.text import shown
from evalgate.formats.stored_run import check_is_no_failed_attempt, read_baseline
from evalgate.langsmith.source import read_as_target
from evalgate.model.baseline import Baseline, NoBaseline
from evalgate.model.outcome import Outcome, Trigger
from evalgate.model.run import RunRecord
from evalgate.pipeline.output_folder import OutputFolder, default_folder
from evalgate.pipeline.suite_run import RunOptions, run_suite
from evalgate.replay.recordings import Recordings, Store, read_recordings
from evalgate.run.selection import Selection
from evalgate.support.errors import CouldNotRun, EvalgateError, Interrupted
from evalgate.support.progress import Watcher
from evalgate.support.spool import Spool
from evalgate.system.worktrees import remove_abandoned_worktrees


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
    replay: RunRecord | None = None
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

        selection = replace(request.selection, shard=None)
        among = {suite.cases[at].id for at in selection.positions(suite)} if selection.filters else None
        options = RunOptions(recordings, selection=Selection(among=among), watcher=request.watcher)
        return evaluate_base(ref, request.config, request.overrides, suite, options)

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
    earlier = read_recordings(request.earlier_recordings(), Spool()) if replays else {}
    return Recordings(
        suite.settings.cache,
        store,
        earlier=earlier,
        replayed=request.replay.recordings if request.replay else {},
    )


def _run(request: Request, folder: OutputFolder) -> Outcome:
    config = read_config(request.config, request.overrides)
    suite = load_suite(config, read_as_target)
    # A filter that matches nothing is refused before anything is fetched.
    if not replace(request.selection, shard=None).positions(suite):
        raise EvalgateError(
            "None of the cases that failed is among these any more. Run them without --failed."
        )
    if request.replay and suite.settings.cache in ("refresh", "off"):
        raise EvalgateError(
            f"{config.where('cache')}: with this, --replay would replay nothing. Add `--cache use`."
        )
    folder.check_writable()
    remove_abandoned_worktrees(suite.root)
    recordings = _own_recordings(request, suite)
    baseline = _choose_baseline(request, config, suite, recordings)
    options = RunOptions(
        recordings,
        baseline,
        request.trigger,
        request.selection,
        folder,
        request.resume,
        like=request.replay.report if request.replay else None,
        watcher=request.watcher,
        config=shown(find_config(request.config)),
    )
    if request.selection.among is not None and isinstance(baseline, NoBaseline):
        # Nothing is there to compare with, and cases that still fail must not pass for mended.
        suite.settings = suite.settings.model_copy(update={"gate": suite.settings.gate.with_a_floor()})
    return run_suite(suite, options)


def evaluate(request: Request) -> Outcome:
    folder = OutputFolder(request.folder, request.baseline)
    folder.clear()
    if request.baseline and folder.holds_baseline and not request.trigger.accepted:
        check_is_no_failed_attempt(request.baseline)
    try:
        return _run(replace(request, out=folder.path), folder)
    except CouldNotRun as error:
        folder.write_inconclusive(request.name, error)
        raise
