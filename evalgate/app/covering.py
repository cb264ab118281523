"""Runs a suite, and then drops the lines of its prompts to see which ones its cases would miss."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from evalgate.causes.ablation import open_ablation
from evalgate.causes.arms import Stopped
from evalgate.causes.coverage import Coverage, PromptLine, prompt_lines
from evalgate.core.check import figure
from evalgate.core.result import CaseResult, sample
from evalgate.core.run import RunRecord
from evalgate.core.stats import add_dollars
from evalgate.core.usage import ModelCall
from evalgate.replay.recordings import Recordings
from evalgate.runner.options import RunOptions
from evalgate.runner.running import recordings_for, run_trials
from evalgate.suite.suite import Suite
from evalgate.util.errors import CouldNotRun, EvalgateError
from evalgate.util.phrases import count

CONFIRMING_TRIALS = 3


def about_calls(calls: Sequence[ModelCall]) -> str:
    paid = [call.paid for call in calls if not call.replayed]
    dollars = add_dollars(paid)
    price = "at an unknown price" if dollars is None else f"for {figure(dollars, 'dollars')}"
    return f"It took {count(len(paid), 'live call')}, {price}."


@dataclass
class Covering:
    suite: Suite
    options: RunOptions
    recordings: Recordings
    run: RunRecord
    every_line: list[PromptLine]
    lines: list[PromptLine]  # Those that are wanted.
    calls: list[ModelCall]
    stopped: str = ""

    @classmethod
    def of(cls, suite: Suite, options: RunOptions, wanted: Callable[[str], bool] = bool) -> "Covering":
        if not suite.sees_model_calls:
            raise EvalgateError(
                "This must see the target's prompts. Use a `model` target, or set `record` under `target`."
            )
        recordings = recordings_for(suite, options)
        run = run_trials(suite, options, recordings=recordings)
        if why := run.why_no_baseline:
            raise CouldNotRun(f"The suite must run whole first, but {why}.")
        if not (lines := prompt_lines(run)):
            raise EvalgateError("The cases share no system prompt and no tool.")
        calls = [call for each in run.report.results for trial in each.trials for call in trial.usage.calls]
        own = [line for line in lines if wanted(line.text)]
        return cls(suite, options, replace(recordings, earlier=run.recordings), run, lines, own, calls)

    @property
    def cases(self) -> list[CaseResult]:
        """Those that have something to lose."""
        return [each for each in self.run.report.results if each.is_scored and min(sample(each).values)]

    def price_of(self, trials: int) -> str:
        each = self.run.stats.cost_per_trial and self.run.stats.cost_per_trial / self.run.report.total
        if each is None:
            return "The cost is unknown."
        return f"That will cost about {figure(each * trials, 'dollars')}."

    async def drop_lines(self) -> None:
        # A case that needs one line is tried on both halves at each level.
        trials = len(self.cases) * (2 + 2 * (len(self.lines) - 1).bit_length())
        self.options.watcher.say(
            f"Dropping {count(len(self.lines), 'line')} takes about {trials:,} trials, "
            f"if each case needs one of them. {self.price_of(trials)}"
        )
        async with open_ablation(self.suite, self.options, self.recordings, "Dropping lines") as ablation:
            try:
                coverage = Coverage(self.run, ablation, min(CONFIRMING_TRIALS, self.suite.max_repeats))
                await coverage.find(self.lines, self.cases)
            except Stopped as error:
                self.stopped = str(error)
            finally:
                self.calls += ablation.calls
