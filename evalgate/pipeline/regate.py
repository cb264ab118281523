"""Merges stored reports and applies the rules. It runs nothing."""

import contextlib
import glob
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from evalgate.config.file import Config, find_config, read_config
from evalgate.files.text import is_within, shown
from evalgate.formats.shards import merge
from evalgate.formats.stored_run import (
    add_transcripts,
    did_pass,
    folder_of,
    read_baseline,
    read_report,
    read_run,
)
from evalgate.model.baseline import Baseline, NoBaseline
from evalgate.model.gate_settings import GateSettings
from evalgate.model.outcome import Outcome, Trigger
from evalgate.model.report import Report
from evalgate.pipeline.evaluate import committed_baseline
from evalgate.pipeline.output_folder import REPORT, OutputFolder, default_folder
from evalgate.pipeline.suite_run import gated
from evalgate.support.errors import CouldNotRun, EvalgateError
from evalgate.support.spool import Spool


@dataclass(frozen=True)
class GateRequest:
    reports: Sequence[str]
    config: Path | None = None
    baseline: Path | None = None
    out: Path | None = None
    trigger: Trigger = field(default_factory=Trigger)
    stored_baseline: Callable[[], Baseline | NoBaseline] = NoBaseline
    suite: str | None = None  # The name that the reports must have.
    # Another job has gated it already, under rules that this checkout does not have.
    is_relayed: bool = False


def find_reports(patterns: Sequence[str]) -> list[Path]:
    """Each is a report, its folder, a folder of such folders, or a glob."""
    found: list[Path] = []
    for pattern in patterns:
        for path in map(Path, [pattern] if Path(pattern).exists() else sorted(glob.glob(pattern))):
            is_report = path.is_file() or (path / REPORT).is_file()
            found += [path] if is_report else sorted(path.glob(f"*/{REPORT}"))
    return found


def suite_named_in(patterns: Sequence[str]) -> str | None:
    with contextlib.suppress(EvalgateError, IndexError):
        return read_report(find_reports(patterns)[0], Spool()).suite
    return None


def with_rules(report: Report, rules: GateSettings, where: Callable[..., str]) -> Report:
    if not report.filtered:
        rules.check_slices(report.tagged, report.scorer_names, report.by_class, where)
    return replace(report, settings=replace(report.settings, gate=rules.as_stored()))


def _with_threshold(report: Report, threshold: float) -> Report:
    if threshold == report.settings.threshold:
        return report
    results = [replace(result, threshold=threshold) for result in report.results]
    return replace(report, settings=replace(report.settings, threshold=threshold), results=results)


def _folder(request: GateRequest, config: Config | None, paths: Sequence[Path], first: Report) -> Path | None:
    """None where the default folder holds the baseline or a shard, which must not be written over."""
    if request.out:
        return request.out
    folder = default_folder(config.root if config else Path(), first.suite)
    kept = [request.baseline, *(map(folder_of, paths) if first.shard else ())]
    return None if any(path and is_within(path, folder) for path in kept) else folder


def regate(request: GateRequest) -> tuple[Outcome, Path | None]:
    """Gives the outcome, and the folder that it was written to."""
    paths = find_reports(request.reports)
    given = [*paths, *filter(None, [request.baseline])]
    if request.out and not any(is_within(path, request.out) for path in given):
        OutputFolder(request.out).clear()
    if not paths:
        raise EvalgateError(f"There is no {REPORT} at {', '.join(request.reports)}. Check the path.")
    config = read_config(request.config) if request.config else None
    spool = Spool()
    runs = [read_run(path, spool) for path in paths]
    for path, each in zip(paths, runs, strict=True):
        if request.suite not in (None, each.report.suite):
            raise EvalgateError(f"A report is of the suite '{each.report.suite}', not of '{request.suite}'.")
        add_transcripts(path, each.report, spool)
    folder = _folder(request, config, paths, runs[0].report)
    if folder:
        OutputFolder(folder).check_is_ours()
    try:
        run = merge(runs)
    except CouldNotRun as error:
        if folder:
            OutputFolder(folder, request.baseline).write_inconclusive(runs[0].report.suite, error)
        raise
    if config and not request.is_relayed:
        report = _with_threshold(run.report, config.settings.threshold)
        run = replace(run, report=with_rules(report, config.settings.gate, config.where))
    baseline: Baseline | NoBaseline = (
        read_baseline(request.baseline)
        if request.baseline
        else (config and committed_baseline(config)) or request.stored_baseline()
    )
    typed = shown(find_config(request.config)) if request.config else "eval.yml"
    outcome = gated(run, baseline, request.trigger, typed)
    verdict = outcome.verdict
    if (
        request.is_relayed
        and verdict
        and verdict.passed
        and not verdict.accepted
        and not all(map(did_pass, paths))
    ):
        raise CouldNotRun(
            "The run did not pass, against a baseline that is not at hand here. See its job summary."
        )
    if folder:
        OutputFolder(folder, request.baseline).write(outcome)
    return outcome, folder
