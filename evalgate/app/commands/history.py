"""`evalgate history`."""

import itertools
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.commands.options import JsonOption, RunArgument
from evalgate.app.console import show, show_json, tell
from evalgate.core.check import figure, signed
from evalgate.core.history import History
from evalgate.gating.baseline.history import history_of
from evalgate.gating.statistics import variance
from evalgate.reporting.escaping import one_line
from evalgate.storage.stored_run import read_run
from evalgate.suite.file import find_run
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import count, first_lines, listed, suggest

SHOWN_RUNS, SHOWN_DROPS, SHOWN_CASES = 30, 5, 10


def _scores(history: History, case_id: str) -> str:
    return " ".join(f"{score:g}" for score in history.trials.get(case_id, ())) or "none"


def _lines(history: History, flaky: list[str]) -> Iterator[str]:
    if earlier := len(history.runs[:-SHOWN_RUNS]):
        yield f"… {count(earlier, 'earlier run')}, which --json lists"
    yield "Commit   Date        Score  Change  Answered by"
    for run in history.runs[-SHOWN_RUNS:]:
        commit, date = (run.commit or "–")[:7], (run.date or "–")[:10]
        cells = f"{commit:<7}  {date:<10}  {figure(run.mean_score)}  {signed(-run.fall):>6}"
        yield f"{cells}  {listed(run.models, 3)}{'  ← reference' * (run == history.reference)}".rstrip()
    steps = itertools.pairwise(history.runs[-SHOWN_RUNS:])
    if any(abs(was.mean_score - now.mean_score - now.fall) >= 0.001 for was, now in steps):
        yield "Change is the commit's own. A provider change or an edit of the suite moves only the score."
    reference = history.reference
    yield f"\nReference: {reference.title}, which scored {figure(reference.mean_score)}."
    yield f"Drift since then: {figure(history.drift)}"
    if drops := sorted((run for run in history.runs if run.fall > 0), key=lambda run: -run.fall):
        yield "\nLargest drops:"
        yield from (f"  {figure(run.fall)} at {run.title}" for run in drops[:SHOWN_DROPS])
    yield f"\nFlaky cases, with their last live trials: {len(flaky):,}" if flaky else "\nNo case is flaky."
    cases = (f"{one_line(case_id, 60)}: {_scores(history, case_id)}" for case_id in flaky)
    yield from first_lines(cases, SHOWN_CASES, "which --json lists")


def command(
    path: RunArgument = Path(),
    case_id: Annotated[
        str | None, typer.Option("--id", metavar="ID", help="This case's last trials.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    run = read_run(find_run(path))
    if run.why_no_history:
        tell(f"Its history.json {run.why_no_history}. These are the scores in its run.json.")
    history, results = history_of(run), run.report.by_id
    if case_id is not None and case_id not in results:
        raise EvalgateError(f"The report has no case '{case_id}'. {suggest(case_id, results)}")
    flaky = [each for each, result in results.items() if history.is_flaky(result)]
    flaky.sort(key=lambda each: -(variance(history.trials.get(each, ())) or 0.0))
    if as_json:
        runs = [*map(asdict, history.runs)]
        whole = {"runs": runs, "reference": asdict(history.reference), "drift": history.drift}
        show_json(whole | {"flaky": flaky} | ({"trials": history.trials.get(case_id, [])} if case_id else {}))
    elif case_id is None:
        show("\n".join(_lines(history, flaky)))
    else:
        show(
            f"{case_id} is {'flaky' if case_id in flaky else 'not flaky'}. Its last live trials, "
            f"oldest first: {_scores(history, case_id)}"
        )
