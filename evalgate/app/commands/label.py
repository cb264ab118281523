"""`evalgate label`: writes a run's outputs to a CSV file for people to score."""

from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.commands.options import RunArgument
from evalgate.app.console import show
from evalgate.reporting.label_sheet import label_sheet, to_label
from evalgate.storage.stored_run import read_report
from evalgate.suite.file import find_run
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import shown, write_whole
from evalgate.util.phrases import count


def command(
    path: RunArgument = Path(),
    sample: Annotated[int, typer.Option(min=1, help="How many outputs.")] = 50,
    out: Annotated[Path, typer.Option(metavar="FILE")] = Path("labels.csv"),
) -> None:
    chosen = to_label(read_report(find_run(path)).results, sample)
    if not chosen:
        raise EvalgateError("The report has no output to label.")
    if out.exists():
        raise EvalgateError(
            f"{shown(out)} exists, and may hold people's scores. Choose another file with --out."
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    write_whole(out, [label_sheet(chosen)])
    show(
        f"Wrote {count(len(chosen), 'output')} to {shown(out)}. Fill in `score`, from 0 to 1, "
        f"and run `evalgate calibrate {shown(out)}`."
    )
