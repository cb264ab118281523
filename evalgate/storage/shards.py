"""Merges shards into the report that one run would have given."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from evalgate.core.report import Report
from evalgate.core.run import RunRecord
from evalgate.core.stats import RoleUsage, RunStats, add_dollars
from evalgate.util.errors import CouldNotRun, EvalgateError
from evalgate.util.phrases import listed


def _merge_reports(reports: Sequence[Report]) -> Report:
    first = reports[0]
    if first.shard is None and len(reports) == 1:
        return first
    shards = [report.shard for report in reports if report.shard]
    if len(shards) < len(reports):
        raise EvalgateError(
            "Only shards can be merged, and one of these reports is a whole run. Gate it alone."
        )
    runs = {(shard.suite, shard.count) for shard in shards}
    settings_differ = any((it.settings, it.filtered) != (first.settings, first.filtered) for it in reports)
    if len(runs) > 1 or settings_differ:
        raise EvalgateError(
            "The shards are not of one run: their suites, settings or counts differ. "
            "Run them all on one commit."
        )
    numbers, total = sorted(shard.index for shard in shards), shards[0].count
    if doubled := sorted({str(number) for number in numbers if numbers.count(number) > 1}):
        raise EvalgateError(f"Shard {listed(doubled)} of {total} is given twice. Give each once.")
    if len(numbers) < total:
        missing = [str(number) for number in range(1, min(total, 10_000) + 1) if number not in numbers]
        raise CouldNotRun(
            f"Shard {listed(missing)} of {total} is missing. See whether its job ran and uploaded."
        )
    placed = {
        position: result
        for report, shard in zip(reports, shards, strict=True)
        for position, result in zip(shard.positions, report.results, strict=False)
    }
    if len({result.id for result in placed.values()}) != sum(len(shard.positions) for shard in shards):
        raise EvalgateError("The shards overlap, or lack some of their cases. Run them all again.")
    stopped = next((report for report in reports if report.stopped), first)
    files: dict[str, dict[str, str]] = {}
    for name, own in (item for report in reports for item in report.scorer_files.items()):
        files[name] = dict(sorted((files.get(name, {}) | own).items()))
    return replace(stopped, results=[placed[at] for at in sorted(placed)], shard=None, scorer_files=files)


def _joined(parts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    return {key: value for part in parts for key, value in part.items()}


def _distinct(parts: Iterable[Iterable[str]]) -> list[str]:
    return [*dict.fromkeys(each for part in parts for each in part)]


def _sorted(parts: Iterable[Iterable[str]]) -> list[str]:
    return sorted(_distinct(parts))


def _first_given(values: Iterable[Any]) -> Any:
    return next((value for value in values if value is not None), None)


# How the shards' values of each field of run.json make the whole run's.
_MERGED: dict[Callable[[Any], Any], tuple[str, ...]] = {
    sum: ("live_calls", "replayed_calls", "flex_calls", "retries"),
    max: ("seconds", "waited_seconds"),
    any: ("lookup_failed",),
    add_dollars: ("spend", "cost_per_trial"),
    _first_given: ("commit", "overrides", "base_replaces", "is_of_a_file", "ignore", "cut_short", "tags"),
    _joined: ("replayed_trials", "old_case_costs", "rescored"),
    _distinct: ("warnings", "standing_warnings", "settled_old_cases"),
    _sorted: ("target_models", "answering_models", "unpriced_models", "replayed_cases", "edited_helpers"),
}


def _merge_stats(every: Sequence[RunStats]) -> RunStats:
    if len(every) == 1:
        return every[0]
    if len({stats.commit for stats in every if stats.commit}) > 1:
        raise EvalgateError("The shards ran on different commits. Run them all on one.")
    usage = {}
    for role in dict.fromkeys(role for stats in every for role in stats.usage):
        usage[role] = RoleUsage.of([stats.usage[role] for stats in every if role in stats.usage])
    # Without one shard's run.json, the others' latencies would pass for the whole.
    measured = all(stats.started for stats in every)
    merged = {
        name: how([getattr(stats, name) for stats in every]) for how in _MERGED for name in _MERGED[how]
    }
    costs = [stats.case_costs for stats in every]
    return RunStats(
        **merged,
        usage=usage,
        started=min((stats.started for stats in every if stats.started), default=None),
        case_costs=None if None in costs else _joined(filter(None, costs)),
        case_costs_of="target",
        latencies=_joined(stats.latencies for stats in every if measured),
    )


def merge(runs: Sequence[RunRecord]) -> RunRecord:
    report, stats = _merge_reports([run.report for run in runs]), _merge_stats([run.stats for run in runs])
    parts = [run.old_cases for run in runs if run.old_cases]
    old_cases = (
        replace(parts[0], results=[each for part in parts for each in part.results]) if parts else None
    )
    recordings = _joined(run.recordings for run in runs)
    base = runs[0].base  # Only a whole run has one.
    return RunRecord(report, stats, recordings, base=base, old_cases=old_cases)
