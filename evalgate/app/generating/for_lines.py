"""Drafts cases for the lines of a prompt, and keeps those that pass with their line and fail without it."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from rapidfuzz.fuzz import token_set_ratio

from evalgate.app.covering import Covering
from evalgate.app.generating.case_file import Row, input_of
from evalgate.app.generating.generation import Generation
from evalgate.causes.ablation import LiveAblation
from evalgate.causes.arms import Setup, check_was_asked
from evalgate.causes.coverage import PromptLine, droppable, tools_called
from evalgate.causes.experiment import Experiment
from evalgate.core.case import GENERATED
from evalgate.core.trial import Trial
from evalgate.replay.sent_requests import requests_in
from evalgate.replay.undoing import Undo
from evalgate.reporting.wording import why_in_a_line
from evalgate.suite.suite import Suite
from evalgate.util.values import Json, as_text

TRIALS, FAILURES, ROUNDS, ENOUGH, MAX_TWINS = 3, 2, 4, 4, 30
FAILING = "Drafts that fail today, which may be bugs"
NEEDLESS = "Lines that the model follows without being told"
UNSAFE = "Drafts that ask for a tool which may do harm"
PAIRS = "Lines that say the same, so that their cases miss only both"
_DESTROYS = {"delete", "remove", "drop", "destroy", "wipe", "purge", "erase"}
_ACTS = {
    *("cancel", "close", "send", "pay", "charge", "refund", "transfer"),
    *("write", "update", "exec", "execute", "shell", "bash"),
}


@dataclass
class _Candidate:
    row: Row
    position: int
    transcripts: list[list[Json]] = field(default_factory=list)  # Of its trials as things are.
    failures: int = 0  # Without its line,
    passes: int = 0  # and the trials that have done without.


class _Bench:
    """Tries the candidates of one suite. Each step is taken only by those that can still be kept."""

    def __init__(self, job: Generation, suite: Suite, ablation: LiveAblation, known: Collection[str]) -> None:
        self._job, self._suite, self._ablation, self._known_tools = job, suite, ablation, known

    def _passes(self, candidate: _Candidate, trial: Trial) -> bool:
        check_was_asked(trial)
        return self._suite.result(candidate.position, [trial]).status == "passed"

    def _is_safe(self, tool: str) -> bool:
        """One that acts on the world must be one that people's cases call. One that destroys never is."""
        words = {each.lower() for each in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", tool)}
        return not words & _DESTROYS and (tool in self._known_tools or not words & _ACTS)

    async def _passing(self, candidates: list[_Candidate], number: int) -> list[_Candidate]:
        setups = [
            Setup(each.row["id"], number, Experiment(asks_judges=True, may_call=self._is_safe))
            for each in candidates
        ]
        passing = []
        for each, setup, trial in zip(candidates, setups, await self._ablation(setups), strict=True):
            given = as_text(input_of(each.row))
            if setup.experiment.refused:
                self._job.apart[UNSAFE].append(f"{given} ({setup.experiment.refused[0]})")
            elif not self._passes(each, trial):
                why = why_in_a_line(self._suite.result(each.position, [trial]))
                self._job.apart[FAILING].append(f"{given} → {as_text(trial.output)[:100]} ({why})")
            else:
                each.transcripts.append(trial.transcript.get() if trial.transcript else [])
                passing.append(each)
        return passing

    def _undos(self, candidate: _Candidate, lines: Sequence[PromptLine]) -> list[Undo]:
        rules = self._suite.target.record.rules if self._suite.target.record else ()
        wanted, given = {(line.part, line.found) for line in lines}, input_of(candidate.row)
        every = (
            undo for it in requests_in(candidate.transcripts[0]) for _, undo in droppable(it, given, rules)
        )
        return [*dict.fromkeys(each for each in every if (each.part, each.found) in wanted)]

    async def _failing_without(
        self, lines: Sequence[PromptLine], candidates: list[_Candidate]
    ) -> list[_Candidate]:
        undos = {each.position: self._undos(each, lines) for each in candidates}
        for each in candidates:
            each.failures = each.passes = 0
        for number in range(TRIALS):
            undecided = (it for it in candidates if it.failures < FAILURES <= it.failures + TRIALS - number)
            own = [it for it in undecided if undos[it.position]]
            tools = [tools_called(each.transcripts).__contains__ for each in own]
            setups = [
                Setup(
                    each.row["id"],
                    number,
                    Experiment(undos[each.position], asks_judges=True, may_call=may_call),
                )
                for each, may_call in zip(own, tools, strict=True)
            ]
            for each, trial in zip(own, await self._ablation(setups), strict=True):
                each.passes += (passes := self._passes(each, trial))
                each.failures += trial.fault in (None, "target") and not passes
        return [each for each in candidates if each.failures >= FAILURES]

    async def _twin_of(
        self, line: PromptLine, one: _Candidate, every: Sequence[PromptLine]
    ) -> PromptLine | None:
        """Another line that says the same: the case does without either, and not without both."""
        others = [each for each in every if each is not line and not each.cases]
        if others and await self._failing_without([line, *others], [one]):
            for other in sorted(others, key=lambda each: -token_set_ratio(line.text, each.text))[:MAX_TWINS]:
                if await self._failing_without([line, other], [one]) and not await self._failing_without(
                    [other], [one]
                ):
                    return other
        return None

    async def try_out(
        self, line: PromptLine, candidates: list[_Candidate], every: Sequence[PromptLine]
    ) -> bool:
        """Keeps those that cover the line. Says whether the model was seen to do without it."""
        passing, lines = await self._passing(candidates, 0), [line]
        covering = await self._failing_without(lines, passing)
        needless = [each for each in passing if each.passes > TRIALS - FAILURES]
        may_have_twin = needless and not (covering or line.cases)
        if may_have_twin and (twin := await self._twin_of(line, needless[0], every)):
            self._job.apart[PAIRS].append(f"{line.title} / {twin.title}")
            covering = await self._failing_without(lines := [line, twin], passing)
            needless = [each for each in needless if each not in covering]
        passed_over = self._job.drafts.passed_over
        passed_over["passed without their line"] += len(needless)
        passed_over["could not be tried without it"] += len(passing) - len(covering) - len(needless)
        is_needless = bool(needless) and not covering
        for number in range(1, TRIALS):
            covering = await self._passing(covering, number)
        for each in covering:
            self._job.keep(each.row)
            for own in lines:
                own.cases = [*(own.cases or ()), each.row["id"]]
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
    peoples = (case for case in job.suite.cases if GENERATED not in case.tags)
    known = tools_called(each for case in peoples for each in found.run.transcripts_of(case.id))
    async with job.opened(suite) as ablation:
        bench = _Bench(job, suite, ablation, known)
        with job.options.watcher.stage("Trying the drafts", len(lines)) as advance:
            for line, own in rows.items():
                own = own if len(line.cases or ()) < ENOUGH else []  # Its twin has had its turn.
                tried[line] += [as_text(input_of(row)) for row in own]
                if await bench.try_out(
                    line, [_Candidate(row, positions[row["id"]]) for row in own], found.every_line
                ):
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
