"""`evalgate show`: prints one case of a report."""

from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.commands.options import RunArgument
from evalgate.app.console import show
from evalgate.reporting.case_text import case_text
from evalgate.storage.stored_run import read_report, read_verdict
from evalgate.suite.file import find_run
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import suggest
from evalgate.util.values import first_of


def command(case_id: Annotated[str, typer.Argument(metavar="ID")], path: RunArgument = Path()) -> None:
    results = read_report(path := find_run(path)).by_id
    # The terminal cuts a long id, so its beginning will do.
    alike = [each for each in results if each.startswith(case_id.rstrip("…"))]
    alike = [case_id] if case_id in results else alike
    if len(alike) != 1:
        raise EvalgateError(f"The report has no case '{case_id}'. {suggest(case_id, alike or results)}")
    before = first_of(first_of(read_verdict(path), "baseline_outputs"), alike[0])
    show("\n".join(case_text(results[alike[0]], before)))
