"""`evalgate run`."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evalgate.baselines.finding import BaselineSources
from evalgate.commands.options import (
    AcceptOption,
    BaselineOption,
    ConfigArgument,
    JsonOption,
    OutOption,
    SetOption,
    trigger_of_command,
)
from evalgate.config.file import find_run
from evalgate.formats.stored_run import read_report, read_run
from evalgate.pipeline.console import progress, show_outcome, tell
from evalgate.pipeline.evaluate import evaluate
from evalgate.run.options import RunOptions
from evalgate.run.selection import Selection, parse_shard


class Cache(StrEnum):
    use = "use"
    refresh = "refresh"
    only = "only"
    off = "off"


def command(
    config: ConfigArgument = Path("eval.yml"),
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
    if baseline and base:
        raise typer.BadParameter("give either --baseline or --base.")
    options = RunOptions(
        config,
        [*(overrides or ()), *([f"cache={cache}"] if cache else ())],
        out,
        Selection(tags or (), ids or (), None if shard is None else parse_shard(shard)),
        trigger_of_command(accepted=accept),
        BaselineSources(baseline, base),
        read_run(find_run(replay)) if replay else None,
        resume=resume,
        watcher=progress(),
    )
    if failed:
        among = {each.id for each in read_report(find_run(options.folder)).results if each.status != "passed"}
        if not among:
            tell("Every case of the last run passed, so there is nothing to run. Run the whole suite next.")
            raise typer.Exit
        options = replace(options, selection=replace(options.selection, among=among))
    outcome = evaluate(options)
    show_outcome(outcome, options.folder, as_json=as_json)
    raise typer.Exit(outcome.exit_code)
