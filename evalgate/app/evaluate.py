"""One run of a suite, from eval.yml to the output folder."""

import contextlib
from dataclasses import replace
from typing import TYPE_CHECKING

from evalgate.app.output_folder import OutputFolder
from evalgate.app.suite_run import gate_stored_run, run_suite
from evalgate.core.baseline import Baseline, UnusableBase
from evalgate.core.outcome import Outcome, Trigger
from evalgate.process.git import commit_of
from evalgate.process.worktrees import remove_abandoned_worktrees
from evalgate.replay.recordings import Recordings
from evalgate.runner.options import RunOptions
from evalgate.runner.running import recordings_for
from evalgate.runner.selection import Selection
from evalgate.storage.baseline import check_is_no_failed_attempt
from evalgate.suite.file import Config, read_config
from evalgate.suite.load import load_suite
from evalgate.suite.suite import Suite
from evalgate.targets.run import RunTarget
from evalgate.util.errors import CouldNotRun, EvalgateError, MissingKey

if TYPE_CHECKING:
    from evalgate.app.base_commit.running import BaseCommit


def _checked_suite(config: Config, options: RunOptions) -> Suite:
    def recordings() -> Recordings:
        baseline = options.baselines.find(config.committed_baseline).run
        own = recordings_for(config, options)
        if baseline:
            return replace(own, baseline=baseline.recordings, transcripts=baseline.transcripts_of)
        return own

    if options.selection.shard and isinstance(config.settings.target, RunTarget):
        raise EvalgateError(
            "--shard: `run` takes all cases at once, so each shard would pay for all. Remove it."
        )
    suite, selection = load_suite(config, recordings), options.selection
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


def _is_of_another_commit(stored: Baseline, suite: Suite, options: RunOptions) -> bool:
    sources = options.baselines
    made_on = stored.run.stats.commit if stored.run and sources.report else None
    ref = made_on and (sources.ref or sources.base_commit())
    return bool(stored.behind or (ref and made_on != (commit_of(suite.root, ref) or ref)))


def _base_commit(ref: str, suite: Suite, options: RunOptions) -> "BaseCommit":
    from evalgate.app.base_commit.running import BaseCommit

    return BaseCommit(ref, suite, options)


def _base_if_in_doubt(suite: Suite, options: RunOptions) -> "BaseCommit | None":
    """The base commit of a run whose stored baseline can serve for a first look. Nothing is fetched yet."""
    sources = options.baselines
    if suite.max_repeats == 1 or options.selection.shard or not (ref := sources.ref or sources.base_commit()):
        return None
    return None if suite.why_no_base else _base_commit(ref, suite, options)


def _base_as_baseline(
    suite: Suite, options: RunOptions, stored: Baseline
) -> tuple["BaseCommit | None", Baseline]:
    """The base commit if it is to give the baseline, and the stored one with why it cannot."""
    sources, missing = options.baselines, suite.settings.gate.missing_baseline
    is_wanted = (stored.run or missing != "fail") and not options.selection.shard
    if not (ref := sources.ref or (is_wanted and sources.base_commit())):
        return None, stored
    if (why := suite.why_no_base) and sources.ref and not stored.run:
        raise EvalgateError(f"{why} Or use --baseline.")
    try:
        if not why:
            edited = (base := _base_commit(ref, suite, options)).edited_workflow
            if not (edited and stored.run):
                return base, stored
            why = f"The base commit was not run, since {edited}."
    except EvalgateError as error:
        if sources.ref:
            raise
        return None, Baseline(
            passed_over=stored.latest, problem=f"{stored.problem} {error}".strip(), lookup_failed=True
        )
    is_needed = not stored.run and missing != "warn"
    return None, replace(
        stored, problem=f"{stored.problem} {why}".strip(), lookup_failed=stored.lookup_failed or is_needed
    )


def _run_base(
    base: "BaseCommit", suite: Suite, options: RunOptions, stored: Baseline, recordings: Recordings
) -> Baseline:
    """The baseline that the base commit gives. Raises UnusableBase."""
    own, selection = base.load(recordings), options.selection
    # The change's own `warn` is not enough, since it could hide its own baseline.
    is_waived = {each.settings.gate.missing_baseline for each in (own, suite)} == {"warn"}
    if is_waived and not (options.baselines.ref or stored.run):
        return stored
    ids = {suite.cases[at].id for at in selection.positions(suite)}
    ids |= {case.id for case in own.cases if any(tag in case.tags for tag in selection.whole_tags)}
    needed = Selection(among=ids if selection.filters else None)
    if not needed.positions(own):
        return Baseline(problem=f"The base commit {base.commit[:7]} has none of these cases.")
    options.watcher.say(f"Evaluating the base commit {base.commit[:7]}.")
    baseline = base.as_baseline(base.run(own, needed, recordings))
    if baseline.run and stored.run:  # It takes its place in the history, as its push would have.
        pushed = gate_stored_run(baseline.run, stored, RunOptions(trigger=Trigger("push"))).run
        baseline = replace(baseline, run=replace(baseline.run, history=pushed.history))
    return baseline


def _run(config: Config, suite: Suite, options: RunOptions) -> Outcome:
    remove_abandoned_worktrees(suite.root)
    recordings = recordings_for(suite, options)
    sources = options.baselines
    stored = Baseline() if sources.ref and not sources.report else sources.find(config.committed_baseline)
    can_serve = stored.run and not _is_of_another_commit(stored, suite, options)
    if can_serve:
        base, baseline = _base_if_in_doubt(suite, options), stored
    else:
        base, baseline = _base_as_baseline(suite, options, stored)
        older = stored.run.recordings if stored.run else {}  # What has not changed since is replayed.
        recordings = replace(recordings, earlier=recordings.earlier | older)
    with base or contextlib.nullcontext():
        if base and not can_serve:
            try:
                baseline = _run_base(base, suite, options, stored, recordings)
            except UnusableBase as error:
                baseline = base.unused(error, stored)
        if options.selection.among is not None and not baseline.run:
            # Nothing is there to compare with, and cases that still fail must not pass for fixed.
            suite.settings = suite.settings.model_copy(update={"gate": suite.settings.gate.with_a_floor()})
        try:
            return run_suite(suite, options, baseline, recordings, base)
        except MissingKey as error:
            if options.trigger.is_from_fork and not baseline.run:
                raise CouldNotRun(
                    f"There is no baseline whose calls this fork could replay. {error}"
                ) from None
            raise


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
