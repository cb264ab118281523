"""One run of `evalgate generate`: what it has kept, set apart and paid."""

import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from evalgate.app.generating.case_file import CaseFile, Row
from evalgate.app.generating.drafts import LONGEST_REPLY, MALFORMED, Drafts, drafts_in
from evalgate.causes.ablation import LiveAblation, open_ablation
from evalgate.causes.arms import Stopped
from evalgate.core.usage import ModelCall, Usage
from evalgate.replay.recordings import Recordings
from evalgate.runner.in_flight import InFlight, max_in_flight
from evalgate.runner.options import RunOptions
from evalgate.scorers.judged.judge import Judge
from evalgate.scorers.judged.prompt import Task
from evalgate.suite.suite import Suite
from evalgate.util.errors import Skipped, Unjudged


@dataclass
class Generation:
    suite: Suite
    options: RunOptions
    recordings: Recordings
    writer: Judge
    out: CaseFile
    drafts: Drafts
    kept: list[Row] = field(default_factory=list)
    apart: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))  # By their heading.
    calls: list[ModelCall] = field(default_factory=list)

    def keep(self, row: Row) -> None:
        self.out.add(row)
        self.kept.append(row)

    @contextlib.asynccontextmanager
    async def opened(self, suite: Suite) -> AsyncIterator[LiveAblation]:
        async with open_ablation(suite, self.options, self.recordings, "") as ablation:
            try:
                yield ablation
            finally:
                self.calls += ablation.calls

    async def replies(
        self,
        through: LiveAblation,
        model: Judge,
        tasks: Sequence[Task],
        title: str,
        *,
        are_drafts: bool = True,
    ) -> list[str]:
        """Empty where there is none. One that should hold drafts, and does not, is not recorded."""
        replies, refusals, unusable = [""] * len(tasks), list[str](), Unjudged("it holds no list of cases")

        def read(reply: str, _: bool) -> str:
            if are_drafts and len(reply) <= LONGEST_REPLY and drafts_in(reply) is None:
                raise unusable
            return reply

        async def ask(number: int) -> None:
            through.usages.append(usage := Usage())
            try:
                replies[number] = await through.runner.ask(model, tasks[number], usage, read)
            except Skipped as error:
                raise Stopped(str(error)) from None
            except Unjudged as error:
                self.drafts.passed_over[MALFORMED] += are_drafts
                refusals.extend([str(error)] if usage.rejections and error is not unusable else [])
            advance()

        with self.options.watcher.stage(title, len(tasks)) as advance:
            await InFlight(max_in_flight(self.suite), lambda: True, ask).work_through(range(len(tasks)))
        if refusals and not any(replies):
            raise Stopped(f"{model.title} has refused every request: {refusals[0]}")
        return replies
