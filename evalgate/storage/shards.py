"""Merges shards into the report that one run would have given."""

from collections.abc import Sequence
from dataclasses import replace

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
    return RunStats(
        commit=every[0].commit,
        started=min((stats.started for stats in every if stats.started), default=None),
        seconds=max(stats.seconds for stats in every),
        live_calls=sum(stats.live_calls for stats in every),
        replayed_calls=sum(stats.replayed_calls for stats in every),
        retries=sum(stats.retries for stats in every),
        waited_seconds=max(stats.waited_seconds for stats in every),
        flex_calls=sum(stats.flex_calls for stats in every),
        spend=add_dollars(stats.spend for stats in every),
        usage=usage,
        target_models=sorted({model for stats in every for model in stats.target_models}),
        answering_models=sorted({model for stats in every for model in stats.answering_models}),
        replayed_trials={case: trials for stats in every for case, trials in stats.replayed_trials.items()},
        unpriced_models=sorted({model for stats in every for model in stats.unpriced_models}),
        cost_per_trial=add_dollars(stats.cost_per_trial for stats in every),
        case_costs_of="target",
        case_costs=None
        if any(stats.case_costs is None for stats in every)
        else {case: cost for stats in every for case, cost in (stats.case_costs or {}).items()},
        warnings=list(dict.fromkeys(warning for stats in every for warning in stats.warnings)),
        standing_warnings=list(dict.fromkeys(each for stats in every for each in stats.standing_warnings)),
        lookup_failed=any(stats.lookup_failed for stats in every),
        replayed_cases=sorted(case for stats in every for case in stats.replayed_cases),
        settled_old_cases=[case for stats in every for case in stats.settled_old_cases],
        old_case_costs={case: cost for stats in every for case, cost in stats.old_case_costs.items()},
        edited_helpers=sorted({name for stats in every for name in stats.edited_helpers}),
        overrides=every[0].overrides,
        base_replaces=every[0].base_replaces,
        is_of_a_file=every[0].is_of_a_file,
        cut_short=next(filter(None, (stats.cut_short for stats in every)), None),
        rescored={case: again for stats in every for case, again in stats.rescored.items()},
        ignore=every[0].ignore,
        latencies={case: times for stats in every for case, times in stats.latencies.items() if measured},
    )


def merge(runs: Sequence[RunRecord]) -> RunRecord:
    parts = [run.old_cases for run in runs if run.old_cases]
    return RunRecord(
        _merge_reports([run.report for run in runs]),
        _merge_stats([run.stats for run in runs]),
        {key: line for run in runs for key, line in run.recordings.items()},
        base=runs[0].base,  # Only a whole run has one.
        old_cases=replace(parts[0], results=[each for part in parts for each in part.results])
        if parts
        else None,
    )
