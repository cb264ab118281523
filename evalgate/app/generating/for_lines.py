"""Drafts cases for the lines of a prompt, and keeps those that pass with their line and fail without it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from evalgate.app.covering import Covering
from evalgate.app.generating.case_file import Row
from evalgate.app.generating.generation import Generation
from evalgate.causes.ablation import LiveAblation
from evalgate.causes.arms import Setup, Stopped
from evalgate.causes.coverage import PromptLine, droppable, tools_called
from evalgate.causes.experiment import Experiment
from evalgate.core.trial import Trial
from evalgate.replay.sent_requests import requests_in
from evalgate.replay.undoing import Undo
from evalgate.reporting.wording import why_in_a_line
from evalgate.suite.suite import Suite
from evalgate.util.values import Json, as_text

TRIALS, FAILURES, ROUNDS, ENOUGH = 3, 2, 4, 4
FAILING = "Drafts that fail today, which may be bugs"
NEEDLESS = "Lines that the model follows without being told"
UNSAFE = "Drafts that ask for a tool which may do harm, and which no case calls"
_MAY_DO_HARM = re.compile(
    r"(?i)(^|[\W_])(delete|remove|drop|destroy|wipe|purge|erase|cancel|close|send|pay|charge|refund|transfer"
    r"|write|update|exec|shell|bash)"
)


@dataclass
class _Candidate:
    row: Row
    position: int
    transcripts: list[list[Json]] = field(default_factory=list)  # Of its trials as things are.
    undos: list[Undo] = field(default_factory=list)
    failures: int = 0  # Without its line.


class _Bench:
    """Tries the candidates of one suite. Each step is taken only by those that can still be kept."""

    def __init__(self, job: Generation, suite: Suite, ablation: LiveAblation, known: Collection[str]) -> None:
        self._job, self._suite, self._ablation, self._known_tools = job, suite, ablation, known

    def _passes(self, candidate: _Candidate, trial: Trial) -> bool:
        if not (trial.fault or trial.usage.has_asked_a_model):
            raise Stopped("the target answered without calling its model, as from a cache")
        return self._suite.result(candidate.position, [trial]).status == "passed"

    def _is_safe(self, tool: str) -> bool:
        return tool in self._known_tools or not _MAY_DO_HARM.search(tool)

    async def _passing(self, candidates: list[_Candidate], number: int) -> list[_Candidate]:
        setups = [
            Setup(each.row["id"], number, Experiment(asks_judges=True, may_call=self._is_safe))
            for each in candidates
        ]
        passing = []
        for each, setup, trial in zip(candidates, setups, await self._ablation(setups), strict=True):
            given = as_text(each.row["input"])
            if setup.experiment.refused:
                self._job.apart[UNSAFE].append(f"{given} ({setup.experiment.refused[0]})")
            elif not self._passes(each, trial):
                why = why_in_a_line(self._suite.result(each.position, [trial]))
                self._job.apart[FAILING].append(f"{given} → {as_text(trial.output)[:100]} ({why})")
            else:
                each.transcripts.append(trial.transcript.get() if trial.transcript else [])
                passing.append(each)
        return passing

    async def _failing_without(self, line: PromptLine, candidates: list[_Candidate]) -> list[_Candidate]:
        rules = self._suite.target.record.rules if self._suite.target.record else ()
        for each in candidates:
            requests = requests_in(each.transcripts[0])
            every = (undo for it in requests for _, undo in droppable(it, each.row["input"], rules))
            each.undos = [
                *dict.fromkeys(it for it in every if (it.part, it.found) == (line.part, line.found))
            ]
        for number in range(TRIALS):
            own = [
                it
                for it in candidates
                if it.undos and it.failures < FAILURES <= it.failures + TRIALS - number
            ]
            tools = [tools_called(each.transcripts).__contains__ for each in own]
            setups = [
                Setup(each.row["id"], number, Experiment(each.undos, asks_judges=True, may_call=may_call))
                for each, may_call in zip(own, tools, strict=True)
            ]
            for each, trial in zip(own, await self._ablation(setups), strict=True):
                each.failures += trial.fault in (None, "target") and not self._passes(each, trial)
        return [each for each in candidates if each.failures >= FAILURES]

    async def try_out(self, line: PromptLine, candidates: list[_Candidate]) -> bool:
        """Keeps those that cover the line. Says whether the model was seen to do without it."""
        passing = await self._passing(candidates, 0)
        covering = await self._failing_without(line, passing)
        self._job.drafts.passed_over["passed without their line"] += len(passing) - len(covering)
        is_needless = any(each.undos for each in passing) and not covering
        for number in range(1, TRIALS):
            covering = await self._passing(covering, number)
        for each in covering:
            self._job.keep(each.row)
            line.cases = [*(line.cases or ()), each.row["id"]]
        return is_needless


async def _round(
    job: Generation, found: Covering, lines: Sequence[PromptLine], tried: dict[PromptLine, list[str]]
) -> set[PromptLine]:
    """Gives the lines that the model did without."""
    prompt = "\n".join(line.title for line in found.every_line)
    async with job.opened(job.suite) as ablation:
        tasks = [job.drafts.for_line(line.title, prompt, tried[line]) for line in lines]
        replies = await job.replies(ablation, job.writer, tasks, "Drafting cases")
    rows = {
        line: [*job.drafts.rows_in(reply, {"covers": line.text})]
        for line, reply in zip(lines, replies, strict=True)
    }
    if not (every := [row for own in rows.values() for row in own]):
        return set()
    suite, needless = job.drafts.suite_of(every), set()
    positions = {case.id: position for position, case in enumerate(suite.cases)}
    known = tools_called(each for case in job.suite.cases for each in found.run.transcripts_of(case.id))
    async with job.opened(suite) as ablation:
        bench = _Bench(job, suite, ablation, known)
        with job.options.watcher.stage("Trying the drafts", len(lines)) as advance:
            for line, own in rows.items():
                tried[line] += [as_text(row["input"]) for row in own]
                if await bench.try_out(line, [_Candidate(row, positions[row["id"]]) for row in own]):
                    needless.add(line)
                advance()
    return needless


async def cover(job: Generation, found: Covering) -> None:
    """A line gets further rounds while they bring new drafts, since one case seldom fails a gate."""
    lines = own = [line for line in found.lines if not line.cases]
    tried, needless = {line: list[str]() for line in lines}, set[PromptLine]()
    for number in range(ROUNDS):
        before = {line: len(tried[line]) for line in own}
        needless |= await _round(job, found, own, tried) if own else set()
        own = [line for line in own if len(tried[line]) > before[line] and (line.cases or not number)]
        own = [line for line in own if len(line.cases or ()) < ENOUGH]
    job.apart[NEEDLESS] += [line.title for line in lines if line in needless and not line.cases]
