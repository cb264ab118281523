"""`evalgate coverage`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import typer

from evalgate.app.commands.options import ConfigArgument, JsonOption, SetOption
from evalgate.app.console import progress, show, show_json, tell
from evalgate.causes.ablation import open_ablation
from evalgate.causes.arms import Stopped
from evalgate.causes.coverage import PromptLine, find_coverage, prompt_lines
from evalgate.core.check import figure
from evalgate.core.result import CaseResult, sample
from evalgate.core.run import RunRecord
from evalgate.core.stats import add_dollars
from evalgate.core.verdict import EXIT_CODES
from evalgate.replay.recordings import Recordings
from evalgate.replay.sent_requests import SYSTEM_PROMPT
from evalgate.reporting.escaping import one_line
from evalgate.runner.options import RunOptions
from evalgate.runner.running import recordings_for, run_trials, to_the_end
from evalgate.suite.file import read_config
from evalgate.suite.load import load_suite
from evalgate.suite.suite import Suite
from evalgate.util.errors import CouldNotRun, EvalgateError
from evalgate.util.phrases import count

CONFIRMING_TRIALS = 3


def _forecast(lines: Sequence[PromptLine], run: RunRecord, cases: int) -> str:
    # A case that needs one line is tried on both halves at each level.
    trials = cases * (1 + 2 * (len(lines) - 1).bit_length())
    each = run.stats.cost_per_trial and run.stats.cost_per_trial / run.report.total
    cost = (
        "The cost is unknown" if each is None else f"That will cost about {figure(each * trials, 'dollars')}"
    )
    return (
        f"Dropping {count(len(lines), 'line')} takes about {trials:,} trials, "
        f"if each case needs one of them. {cost}."
    )


def _report(lines: Sequence[PromptLine]) -> Iterator[str]:
    for line in lines:
        needed_by = count(len(line.cases), "case") if line.cases else "NO CASE"
        state = "not tried" if line.cases is None else needed_by
        where = "" if line.part == SYSTEM_PROMPT else f"{str(line.part).capitalize()}: "
        yield f"{state:>10}  {one_line(where + line.text, 160)}"
    covered = sum(bool(line.cases) for line in lines)
    yield f"\nSome case would miss {covered:,} of {count(len(lines), 'line')}."
    if any(line.cases == [] for line in lines):
        yield "Add a case for each of the others, or delete them."


async def _drop(
    lines: Sequence[PromptLine],
    cases: Sequence[CaseResult],
    suite: Suite,
    options: RunOptions,
    recordings: Recordings,
) -> None:
    is_noisy = suite.settings.max_trials > 1
    async with open_ablation(suite, options, recordings, "Dropping lines") as ablation:
        try:
            await find_coverage(lines, cases, ablation, CONFIRMING_TRIALS if is_noisy else 1)
        except Stopped as error:
            tell(f"Stopped early: {error}")
        paid = [call.paid for call in ablation.calls if not call.replayed]
        tell(f"It took {count(len(paid), 'live call')}, for {figure(add_dollars(paid), 'dollars')}.")


def command(
    config: ConfigArgument = Path("eval.yml"), overrides: SetOption = None, as_json: JsonOption = False
) -> None:
    suite, options = load_suite(read_config(config, overrides or ())), RunOptions(watcher=progress())
    if not suite.sees_model_calls:
        raise EvalgateError(
            "Coverage must see the target's prompts. Use a `model` target, or set `record` under `target`."
        )
    recordings = recordings_for(suite, options)
    run = run_trials(suite, options, recordings=recordings)
    if why := run.why_no_baseline:
        raise CouldNotRun(f"The suite must run whole first, but {why}.")
    lines = prompt_lines(run)
    cases = [each for each in run.report.results if each.is_scored and min(sample(each).values)]
    if not lines:
        raise EvalgateError("The cases share no system prompt and no tool.")
    if not cases:
        raise EvalgateError("No case scores in every trial. See why with `evalgate run`.")
    tell(_forecast(lines, run, len(cases)))
    to_the_end(_drop(lines, cases, suite, options, replace(recordings, earlier=run.recordings)))
    if as_json:
        show_json({"lines": [line.as_json() for line in lines]})
    else:
        show("\n".join(_report(lines)))
    raise typer.Exit(EXIT_CODES["inconclusive" if any(line.cases is None for line in lines) else "pass"])
