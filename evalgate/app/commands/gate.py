"""`evalgate gate`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.commands.options import (
    AcceptOption,
    BaselineOption,
    JsonOption,
    OutOption,
    trigger_of_command,
)
from evalgate.app.console import show_outcome
from evalgate.app.regate import regate
from evalgate.runner.options import BaselineSources, RunOptions


def command(
    reports: Annotated[
        list[str], typer.Argument(metavar="REPORT...", help="A report, or all of its shards.")
    ],
    config: Annotated[
        Path | None, typer.Option(help="Take the rules from here, not from the report.")
    ] = None,
    baseline: BaselineOption = None,
    out: OutOption = None,
    accept: AcceptOption = False,
    as_json: JsonOption = False,
) -> None:
    trigger = trigger_of_command(accepted=accept)
    options = RunOptions(out=out, trigger=trigger, baselines=BaselineSources(baseline))
    options = replace(options, config=config) if config else options
    outcome, folder = regate(reports, options, has_config=bool(config))
    show_outcome(outcome, folder, as_json=as_json)
    raise typer.Exit(outcome.exit_code)
