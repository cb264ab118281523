"""The arguments and options that several commands share."""

import os
from pathlib import Path
from typing import Annotated

import typer

from evalgate.core.outcome import Trigger

ConfigArgument = Annotated[Path, typer.Argument(metavar="[CONFIG]", help="eval.yml, or its folder.")]
RunArgument = Annotated[Path, typer.Argument(metavar="[REPORT]", help="An output folder, or eval.yml.")]
BaselineOption = Annotated[Path | None, typer.Option(metavar="REPORT", help="A report.json or its folder.")]
OutOption = Annotated[Path | None, typer.Option(metavar="DIR", help="Default: evalgate-out/NAME.")]
SetOption = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="Change a key of eval.yml for this run."),
]
AcceptOption = Annotated[bool, typer.Option("--accept", help="Accept a regression or a weakened suite.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
JudgeConfigOption = Annotated[
    Path | None, typer.Option("--config", help="Where the judged scorers are. Default: eval.yml, if any.")
]
JudgeOption = Annotated[str | None, typer.Option(metavar="PROVIDER/MODEL", help="In place of eval.yml's.")]


def trigger_of_command(*, accepted: bool) -> Trigger:
    signs = ("GITHUB_BASE_REF", "CI_MERGE_REQUEST_IID")
    in_pipeline = any(os.environ.get(name, "").strip() for name in signs)
    return Trigger(accepted=accepted, needs_baseline=in_pipeline)
