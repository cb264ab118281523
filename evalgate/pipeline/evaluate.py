"""One run of a suite, from eval.yml to the output folder."""

from dataclasses import replace

from evalgate.baselines.finding import check_is_no_failed_attempt, find_baseline
from evalgate.config.file import read_config
from evalgate.config.load import load_suite
from evalgate.model.baseline import NoBaseline
from evalgate.model.outcome import Outcome
from evalgate.pipeline.base_commit import evaluate_base
from evalgate.pipeline.output_folder import OutputFolder
from evalgate.pipeline.suite_run import recordings_for, run_suite
from evalgate.run.options import RunOptions
from evalgate.run.selection import Selection
from evalgate.support.errors import CouldNotRun, EvalgateError
from evalgate.system.worktrees import remove_abandoned_worktrees


def _run(options: RunOptions, folder: OutputFolder) -> Outcome:
    config, selection = read_config(options.config, options.overrides), options.selection
    suite = load_suite(config)
    # A filter that matches nothing is refused before anything is fetched.
    if not (positions := replace(selection, shard=None).positions(suite)):
        raise EvalgateError(
            "None of the cases that failed is among these any more. Run them without --failed."
        )
    if options.replay and suite.settings.cache in ("refresh", "off"):
        raise EvalgateError(
            f"{config.where('cache')}: with this, --replay would replay nothing. Add `--cache use`."
        )
    folder.check_writable()
    remove_abandoned_worktrees(suite.root)
    recordings = recordings_for(suite, options)
    needed = Selection(among={suite.cases[at].id for at in positions} if selection.filters else None)
    on_base = RunOptions(options.config, options.overrides, selection=needed, watcher=options.watcher)
    baseline = find_baseline(
        options.baselines,
        config.committed_baseline,
        lambda ref: evaluate_base(ref, suite, on_base, recordings),
        may_run_base=config.settings.gate.missing_baseline == "run" and not selection.shard,
    )
    if selection.among is not None and isinstance(baseline, NoBaseline):
        # Nothing is there to compare with, and cases that still fail must not pass for mended.
        suite.settings = suite.settings.model_copy(update={"gate": suite.settings.gate.with_a_floor()})
    return run_suite(suite, options, baseline, recordings)


def evaluate(options: RunOptions) -> Outcome:
    given = options.baselines.report
    folder = OutputFolder(options.folder, given)
    folder.clear()
    if given and folder.holds_baseline and not options.trigger.accepted:
        check_is_no_failed_attempt(given)
    try:
        return _run(replace(options, out=folder.path), folder)
    except CouldNotRun as error:
        folder.write_inconclusive(options.suite_name, error)
        raise
