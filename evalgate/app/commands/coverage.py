"""`evalgate coverage`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import typer

from evalgate.app.commands.options import ConfigArgument, JsonOption, SetOption
from evalgate.app.console import progress, show, show_json, tell
from evalgate.app.covering import Covering, about_calls
from evalgate.causes.coverage import PromptLine
from evalgate.core.verdict import EXIT_CODES
from evalgate.reporting.escaping import one_line
from evalgate.runner.options import RunOptions
from evalgate.runner.running import to_the_end
from evalgate.suite.file import read_config
from evalgate.suite.load import load_suite
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import count


def _report(lines: Sequence[PromptLine]) -> Iterator[str]:
    for line in lines:
        needed_by = count(len(line.cases), "case") if line.cases else "NO CASE"
        yield f"{'not tried' if line.cases is None else needed_by:>10}  {one_line(line.title, 160)}"
        yield from (f"{'':>10}    as a pair with: {one_line(twin, 140)}" for twin in line.twins)
    covered = sum(bool(line.cases) for line in lines)
    yield f"\nSome case would miss {covered:,} of {count(len(lines), 'line')}."
    if any(line.cases == [] for line in lines):
        yield "Nothing protects the others. To draft cases for them: evalgate generate --out cases.jsonl"


def command(
    config: ConfigArgument = Path("eval.yml"), overrides: SetOption = None, as_json: JsonOption = False
) -> None:
    found = Covering.of(load_suite(read_config(config, overrides or ())), RunOptions(watcher=progress()))
    if not found.cases:
        raise EvalgateError("No case scores in every trial. See why with `evalgate run`.")
    to_the_end(found.drop_lines())
    tell(f"Stopped early: {found.stopped}\n" * bool(found.stopped) + about_calls(found.calls))
    if as_json:
        show_json({"lines": [line.as_json() for line in found.lines]})
    else:
        show("\n".join(_report(found.lines)))
    raise typer.Exit(EXIT_CODES["inconclusive" if found.stopped else "pass"])
