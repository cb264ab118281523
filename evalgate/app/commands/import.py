"""`evalgate import`: turns OpenTelemetry traces into cases."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.console import progress, show
from evalgate.suite.file import find_config
from evalgate.suite.traces.importing import IMPORTED_BEFORE, Tally, import_traces
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import is_same_place, shown
from evalgate.util.phrases import count


def _lines(tally: Tally, out: Path) -> Iterator[str]:
    passed_over = +tally.passed_over
    yield f"{count(tally.read, 'trace')} read, {tally.added:,} used, {passed_over.total():,} passed over."
    for why, times in passed_over.most_common():
        places = tally.places[why] + ["…"] * (times > len(tally.places[why]) > 0)
        yield f"  {times:,}: {why}" + f" ({'; '.join(places)})" * bool(places)
    if replaced := +tally.masker.replaced:
        yield f"Replaced: {', '.join(count(times, kind) for kind, times in replaced.items())}."
    yield from [f"Added {count(tally.added, 'case')} to {shown(out)}."] if tally.added else ()


def _next_step(out: Path) -> str:
    config = find_config(Path("eval.yml"))
    run = f"evalgate run --set {shlex.quote(f'cases={shown(out)}')}"
    write = "" if config.exists() else " write an eval.yml with your `target` and `scorers`,"
    return f"Next: review the expected answers,{write} then `{run}`."


def command(
    paths: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Exports of OpenTelemetry traces.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="New cases are added to it.")] = Path(
        "cases.jsonl"
    ),
    errors: Annotated[bool, typer.Option("--errors", help="Only the traces that failed.")] = False,
    sample: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Only so many, the same each time.")
    ] = None,
    keep_personal: Annotated[
        bool, typer.Option("--keep-personal", help="Leave personal data in, such as e-mail addresses.")
    ] = False,
) -> None:
    if out.suffix.lower() not in (".jsonl", ".ndjson") or any(is_same_place(out, path) for path in paths):
        raise EvalgateError(
            f"--out {shown(out)}: should be a .jsonl file for the cases, such as cases.jsonl."
        )
    tally = import_traces(paths, out, progress(), errors=errors, sample=sample, keep_personal=keep_personal)
    show("\n".join(_lines(tally, out)))
    if not (tally.added or tally.passed_over[IMPORTED_BEFORE]):
        raise EvalgateError("No trace gave a case, so nothing was written. The reasons are above.")
    show(_next_step(out))
