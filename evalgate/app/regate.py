"""Merges stored reports and applies the rules. It runs nothing."""

import contextlib
import glob
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from evalgate.app.output_folder import OutputFolder
from evalgate.app.suite_run import gate_stored_run
from evalgate.core.gate_settings import GateSettings
from evalgate.core.outcome import Outcome
from evalgate.core.report import Report
from evalgate.process.git import commit_of, edited_since
from evalgate.runner.options import RunOptions
from evalgate.storage.folder import REPORT, default_folder
from evalgate.storage.shards import merge
from evalgate.storage.stored_run import add_transcripts, did_pass, folder_of, read_report, read_run
from evalgate.suite.file import Config, read_config
from evalgate.util.errors import CouldNotRun, EvalgateError
from evalgate.util.files.text import is_within


def find_reports(patterns: Sequence[str]) -> list[Path]:
    """The reports that the patterns name: each a report, its folder, a folder of those, or a glob."""
    found: list[Path] = []
    for pattern in patterns:
        for path in map(Path, [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern))):
            is_report = path.is_file() or (path / REPORT).is_file()
            found += [path] if is_report else sorted(path.glob(f"*/{REPORT}"))
    return found


def suite_named_in(patterns: Sequence[str]) -> str | None:
    with contextlib.suppress(EvalgateError, IndexError):
        return read_report(find_reports(patterns)[0]).suite
    return None


def with_rules(report: Report, rules: GateSettings, where: Callable[..., str]) -> Report:
    if not report.day and rules.quarantine and rules.quarantine != report.settings.gate.quarantine:
        raise EvalgateError(
            f"{where('gate', 'quarantine')}: the day of this report is not known, so no quarantine can be "
            "applied to it. Give its folder, with run.json."
        )
    if not report.filtered:
        rules.check_slices(report.by_tag, [*report.scorer_names, *report.part_names], report.by_class, where)
    return replace(report, settings=replace(report.settings, gate=rules.as_stored()))


def _with_threshold(report: Report, threshold: float) -> Report:
    if threshold == report.settings.threshold:
        return report
    results = [replace(result, threshold=threshold) for result in report.results]
    return replace(report, settings=replace(report.settings, threshold=threshold), results=results)


def _folder(options: RunOptions, config: Config | None, paths: Sequence[Path], first: Report) -> Path | None:
    """The folder to write to. None where the default one holds the baseline or a shard, which must stay."""
    if options.out:
        return options.out
    folder = default_folder(config.root if config else Path(), first.suite)
    kept = [options.baselines.report, *(map(folder_of, paths) if first.shard else ())]
    return None if any(path and is_within(path, folder) for path in kept) else folder


def regate(
    reports: Sequence[str],
    options: RunOptions,
    *,
    has_config: bool,
    suite: str | None = None,
    is_relayed: bool = False,
) -> tuple[Outcome, Path | None]:
    """Merges and gates stored reports. Gives the outcome, and the folder that it was written to.

    The reports must be of `suite`. A relayed one has been gated already, under rules that are not at hand.
    """
    paths, baseline_path = find_reports(reports), options.baselines.report
    if not paths:
        raise EvalgateError(f"There is no {REPORT} at {', '.join(reports)}. Check the path.")
    config = read_config(options.config) if has_config else None
    runs = [read_run(path) for path in paths]
    for path, each in zip(paths, runs, strict=True):
        if suite not in (None, each.report.suite):
            raise EvalgateError(f"A report is of the suite '{each.report.suite}', not of '{suite}'.")
        add_transcripts(path, each.report)
    folder = _folder(options, config, paths, runs[0].report)
    if folder:
        OutputFolder(folder).check_is_ours()
    try:
        run = merge(runs)
    except CouldNotRun as error:
        if folder:
            OutputFolder(folder, baseline_path).write_inconclusive(runs[0].report.suite, error)
        raise
    if config and not is_relayed:
        report = _with_threshold(run.report, config.settings.threshold)
        run = replace(run, report=with_rules(report, config.settings.gate, config.where))
    baseline = options.baselines.find(config.committed_baseline if config else lambda: None)
    root = config.root if config else Path.cwd()
    is_checked_out = (
        (commit := commit_of(root)) and commit == run.stats.commit and not edited_since(root, commit)
    )
    outcome = gate_stored_run(run, baseline, options, root if is_checked_out else None)
    verdict = outcome.verdict
    if is_relayed and verdict and verdict.passed and not verdict.accepted and not all(map(did_pass, paths)):
        raise CouldNotRun(
            "The run did not pass, against a baseline that is not at hand here. See its job summary."
        )
    if folder:
        OutputFolder(folder, baseline_path).write(outcome)
    return outcome, folder
