"""`evalgate run`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.commands.options import (
    AcceptOption,
    BaselineOption,
    JsonOption,
    OutOption,
    SetOption,
    sources_in_pipeline,
    trigger_of_command,
)
from evalgate.app.console import outcome_json, progress, show, show_json, show_outcome, tell
from evalgate.app.evaluate import evaluate
from evalgate.app.several_suites import are_several, evaluate_several
from evalgate.core.suite_set import SuiteEnding
from evalgate.reporting import suite_table
from evalgate.runner.options import RunOptions
from evalgate.runner.selection import Selection, parse_shard
from evalgate.storage.stored_run import read_report, read_run
from evalgate.suite.file import find_run


class Cache(StrEnum):
    use = "use"
    refresh = "refresh"
    only = "only"
    off = "off"


def _run_several(patterns: list[str], options: RunOptions, *, as_json: bool) -> int:
    def show_ending(suite: SuiteEnding, folder: Path) -> None:
        if not suite.outcome:
            tell(f"Error: {suite.ending}")
        elif not as_json:
            show_outcome(suite.outcome, folder)

    together = evaluate_several(patterns, options, show_ending)
    if as_json:
        suites = {
            each.name: outcome_json(each.outcome) if each.outcome else {"error": str(each.ending)}
            for each in together.suites
        }
        show_json({"verdict": together.verdict or None, "suites": suites, "vanished": [*together.vanished]})
    else:
        show(suite_table.plain(together))
    return together.exit_code


def command(
    configs: Annotated[
        list[str] | None,
        typer.Argument(metavar="[CONFIG...]", help="eval.yml or its folder. Several run as one."),
    ] = None,
    baseline: BaselineOption = None,
    base: Annotated[
        str | None, typer.Option(metavar="REF", help="Evaluate this commit, and compare.")
    ] = None,
    out: OutOption = None,
    overrides: SetOption = None,
    tags: Annotated[list[str] | None, typer.Option("--tag", metavar="TAG", help="Only these cases.")] = None,
    ids: Annotated[list[str] | None, typer.Option("--id", metavar="ID", help="Only these cases.")] = None,
    cache: Annotated[Cache | None, typer.Option(help="How recorded model calls are used.")] = None,
    shard: Annotated[
        str | None, typer.Option(metavar="I/N", help="Run one part, for `gate` to merge.")
    ] = None,
    failed: Annotated[
        bool, typer.Option("--failed", help="Only the cases that did not pass last time.")
    ] = False,
    replay: Annotated[
        Path | None, typer.Option(metavar="REPORT", help="Replay this run's model calls.")
    ] = None,
    resume: Annotated[bool, typer.Option("--resume", help="Keep what an interrupted run finished.")] = False,
    accept: AcceptOption = False,
    as_json: JsonOption = False,
) -> None:
    options = RunOptions(
        Path(configs[0] if configs else "eval.yml"),
        [*(overrides or ()), *([f"cache={cache}"] if cache else ())],
        out,
        Selection(tags or (), ids or (), None if shard is None else parse_shard(shard)),
        trigger_of_command(accepted=accept),
        replace(sources_in_pipeline(), report=baseline, ref=base),
        read_run(find_run(replay)) if replay else None,
        resume=resume,
        watcher=progress(),
    )
    if configs and are_several(configs):
        if tags or ids or shard or failed or replay:
            raise typer.BadParameter("--tag, --id, --shard, --failed and --replay take one suite.")
        raise typer.Exit(_run_several(configs, options, as_json=as_json))
    if failed:
        among = {each.id for each in read_report(find_run(options.folder)).results if each.status != "passed"}
        if not among:
            tell("Every case of the last run passed, so there is nothing to run. Run the whole suite next.")
            raise typer.Exit
        options = replace(options, selection=replace(options.selection, among=among))
    outcome = evaluate(options)
    show_outcome(outcome, options.folder, as_json=as_json)
    raise typer.Exit(outcome.exit_code)
