"""Finds the prompt lines that no case covers. It removes groups, and splits only those that matter."""

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from evalgate.causes.arms import Ablation, Arm
from evalgate.core.result import CaseResult, sample
from evalgate.core.run import RunRecord
from evalgate.core.trial import at_least
from evalgate.replay.sent_requests import SYSTEM_PROMPT, Part, PartKind, SentRequest, requests_in
from evalgate.replay.undoing import LineUndo, Undo
from evalgate.util.values import Json


@dataclass
class PromptLine:
    part: Part
    text: str
    undos: dict[str, list[Undo]] = field(default_factory=dict)  # By the id of each case that has it.
    cases: list[str] | None = None  # Those that drop without it. None until that is known.

    def as_json(self) -> dict[str, Json]:
        covered = None if self.cases is None else bool(self.cases)
        return {"text": self.text, "covered": covered, "cases": self.cases or [], "where": str(self.part)}


def _droppable(request: SentRequest, rules: Sequence[Json]) -> Iterator[tuple[Part, str, LineUndo]]:
    for (part, _), text in request.parts.items():
        lines = text.split("\n")
        if part == SYSTEM_PROMPT:
            for at, line in enumerate(lines):
                if line.strip():
                    yield part, line, LineUndo.of(part, text, at, 1, (), rules)
        elif part.kind is PartKind.DESCRIPTION and text.strip():
            yield part, text, LineUndo.of(part, text, 0, len(lines), (), rules)


def prompt_lines(run: RunRecord) -> list[PromptLine]:
    """The lines of the run's prompts, without those of a single case, such as a retrieved passage."""
    found: dict[Hashable, PromptLine] = {}
    for result in run.report.results:
        for request in requests_in(next(iter(run.transcripts_of(result.id)), [])):
            for part, text, undo in _droppable(request, run.stats.ignore or ()):
                line = found.setdefault((part, undo.found), PromptLine(part, text))
                undos = line.undos.setdefault(result.id, [])
                undos += [undo] * (undo not in undos)
    return [line for line in found.values() if len(line.undos) > 1 or run.report.total == 1]


async def _missed_by(
    lines: Sequence[PromptLine], cases: Sequence[CaseResult], ablation: Ablation, trials: int
) -> list[CaseResult]:
    """The cases that drop in each of `trials` trials without these lines."""
    arm = Arm({case.id: [undo for line in lines for undo in line.undos.get(case.id, ())] for case in cases})
    dropped = [case for case in cases if arm.undos[case.id]]
    for taken in range(1, trials + 1):
        await arm.take(ablation, {case.id: taken for case in dropped})
        best = {case.id: max(arm.scores(case), default=1.0) for case in dropped}
        dropped = [case for case in dropped if not at_least(best[case.id], min(sample(case).values))]
    return dropped


async def find_coverage(
    lines: Sequence[PromptLine], cases: Sequence[CaseResult], ablation: Ablation, trials: int
) -> None:
    """Fills in the `cases` of each line. A single line gets so many trials, and a group one."""
    dropped = await _missed_by(lines, cases, ablation, trials if len(lines) == 1 else 1)
    if len(lines) == 1 or not dropped:
        for line in lines:
            line.cases = [case.id for case in dropped]
        return
    for half in (lines[: len(lines) // 2], lines[len(lines) // 2 :]):
        await find_coverage(half, dropped, ablation, trials)
