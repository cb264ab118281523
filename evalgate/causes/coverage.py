"""Finds the prompt lines that no case covers. It removes groups, and splits only those that matter."""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from evalgate.causes.arms import Ablation, Arm
from evalgate.core.result import CaseResult, sample
from evalgate.core.run import RunRecord
from evalgate.core.trial import at_least
from evalgate.replay.sent_requests import SYSTEM_PROMPT, Part, PartKind, SentRequest, requests_in
from evalgate.replay.undoing import LineUndo, Undo
from evalgate.util.values import Json, as_text


@dataclass(eq=False)
class PromptLine:
    part: Part
    text: str
    found: tuple[str, ...]  # As any case's request has it, whatever date or id it holds.
    undos: dict[str, list[Undo]] = field(default_factory=dict)  # By the id of each case that has it.
    cases: list[str] | None = None  # Those that drop without it. None until that is known.
    twins: list[str] = field(default_factory=list)  # Lines that say the same, so that only all are missed.

    @property
    def title(self) -> str:
        return f"{str(self.part).capitalize()}: {self.text}" if self.part.name else self.text

    def as_json(self) -> dict[str, Json]:
        covered = None if self.cases is None else bool(self.cases)
        known = {"text": self.text, "covered": covered, "cases": self.cases or [], "where": str(self.part)}
        return known | {"pair": self.twins}


def droppable(request: SentRequest, given: Json, rules: Sequence[Json]) -> Iterator[tuple[str, LineUndo]]:
    """The request's instructions. Without a system prompt, they stand around the input that it is `given`."""
    has_system = (SYSTEM_PROMPT, 1) in request.parts
    own = [each.strip() for each in as_text(given).split("\n") if each.strip()]
    for (part, number), text in request.parts.items():
        lines = text.split("\n")
        if part == SYSTEM_PROMPT or (part.kind is PartKind.USER and number == 1 and not has_system):
            for at, line in enumerate(lines):
                if line.strip() and (part == SYSTEM_PROMPT or not any(each in line for each in own)):
                    yield line, LineUndo.of(part, text, at, 1, (), rules)
        elif part.kind is PartKind.DESCRIPTION and text.strip():
            yield text, LineUndo.of(part, text, 0, len(lines), (), rules)


def prompt_lines(run: RunRecord) -> list[PromptLine]:
    """The lines of the run's prompts, without those of a single case, such as a retrieved passage."""
    found: dict[Hashable, PromptLine] = {}
    for result in run.report.results:
        for request in requests_in(next(iter(run.transcripts_of(result.id)), [])):
            for text, undo in droppable(request, result.input, run.stats.ignore or ()):
                line = found.setdefault((undo.part, undo.found), PromptLine(undo.part, text, undo.found))
                undos = line.undos.setdefault(result.id, [])
                undos += [undo] * (undo not in undos)
                line.twins = [text] * (len(undos) - 1) or line.twins
    total = run.report.total
    return [
        it
        for it in found.values()
        if len(it.undos) >= (total if it.part.kind is PartKind.USER else min(2, total))
    ]


def tools_called(transcripts: Iterable[list[Json]]) -> set[str]:
    return {call["name"] for each in transcripts for entry in each for call in entry["reply"]["tool_calls"]}


class Coverage:
    """Fills in the `cases` of each line. What it concludes rests on so many trials, and the rest on one."""

    def __init__(self, run: RunRecord, ablation: Ablation, trials: int) -> None:
        self._ablation, self._trials = ablation, trials
        self._tools = {each.id: tools_called(run.transcripts_of(each.id)) for each in run.report.results}

    async def _missed_by(
        self, lines: Sequence[PromptLine], cases: Sequence[CaseResult], trials: int = 1
    ) -> list[CaseResult]:
        """The cases that drop in each of `trials` trials without these lines."""
        undos = {case.id: [undo for line in lines for undo in line.undos.get(case.id, ())] for case in cases}
        arm, dropped = Arm(undos, tools=self._tools), [case for case in cases if undos[case.id]]
        for taken in range(1, trials + 1):
            await arm.take(self._ablation, {case.id: taken for case in dropped})
            best = {case.id: max(arm.scores(case), default=1.0) for case in dropped}
            dropped = [case for case in dropped if not at_least(best[case.id], min(sample(case).values))]
        return dropped

    async def _one_by_one(self, lines: Sequence[PromptLine], cases: Sequence[CaseResult]) -> None:
        dropped = await self._missed_by(lines, cases, self._trials if len(lines) == 1 else 1)
        if len(lines) == 1 or not dropped:
            for line in lines:
                line.cases = [case.id for case in dropped]
            return
        for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
            await self._one_by_one(half, dropped)

    async def _fewest(
        self, lines: list[PromptLine], gone: list[PromptLine], case: CaseResult
    ) -> list[PromptLine]:
        """The fewest of these lines that the case misses, once those others are gone too."""
        if gone and await self._missed_by(gone, [case]):
            return []
        if len(lines) == 1:
            return lines
        first, second = lines[: len(lines) // 2], lines[len(lines) // 2 :]
        of_second = await self._fewest(second, gone + first, case)
        return await self._fewest(first, gone + of_second, case) + of_second

    async def _in_pairs(self, lines: Sequence[PromptLine], cases: Sequence[CaseResult]) -> None:
        """Either of two lines that say the same can go alone, and not both."""
        spare = [line for line in lines if not line.cases]
        while len(spare) > 1 and (cases := await self._missed_by(spare, cases, self._trials)):
            pair = await self._fewest(spare, [], cases[0])
            if not (dropped := await self._missed_by(pair, cases, self._trials)):
                cases = cases[1:]
                continue
            for line in pair:
                line.cases, line.twins = (
                    [case.id for case in dropped],
                    [it.text for it in pair if it is not line],
                )
                spare.remove(line)

    async def find(self, lines: Sequence[PromptLine], cases: Sequence[CaseResult]) -> None:
        await self._one_by_one(lines, cases)
        await self._in_pairs(lines, cases)
