"""The arguments and options that several commands share."""

import functools
import os
import re
from pathlib import Path
from typing import Annotated

import typer

from evalgate.core.outcome import Trigger
from evalgate.process.git import ask_git, commit_of, parents_of
from evalgate.runner.options import BaselineSources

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


def _base_in_pipeline() -> str | None:
    """The commit that a pull request's pipeline is testing a change to, as far as the checkout tells."""
    here, variables = Path.cwd(), os.environ
    if known := variables.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or variables.get(
        "CI_MERGE_REQUEST_DIFF_BASE_SHA"
    ):
        return known
    if not (branch := variables.get("GITHUB_BASE_REF", "").strip()):
        return None
    parents = parents_of(here, "HEAD") or []
    if len(parents) > 1 and commit_of(here) == variables.get("GITHUB_SHA", commit_of(here)):
        return parents[0]  # GitHub's test merge.
    found = (
        ask_git(here, "merge-base", "HEAD", f"refs/{kind}/{branch}") for kind in ("remotes/origin", "heads")
    )
    return next(filter(None, found), None)


def sources_in_pipeline() -> BaselineSources:
    workflow = re.search(r"\.github/workflows/[^@]+", os.environ.get("GITHUB_WORKFLOW_REF", ""))
    path = workflow[0] if workflow else os.environ.get("CI_CONFIG_PATH")
    return BaselineSources(base_commit=functools.cache(_base_in_pipeline), workflow=path)
