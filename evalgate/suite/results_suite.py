"""Makes the cases and scorers of a suite whose target is another runner's results."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from evalgate.core.case import Case, Label
from evalgate.core.score import SCORE, SUCCESS, Score
from evalgate.core.trial import ScorerInfo
from evalgate.replay.recordings import Recordings
from evalgate.scorers.base import PlainScorer, ScoreContext, Scorer
from evalgate.suite.batch import Batch, OtherRunner
from evalgate.suite.cases.results.scored import Scored
from evalgate.suite.file import Config
from evalgate.suite.loading_calls import started
from evalgate.targets.run import RunTarget
from evalgate.util.errors import CaseError, EvalgateError


class Reported(PlainScorer):
    """Stands for a score that another runner has given. eval.yml cannot name it."""

    type: str = "reported"
    ignores_threshold: bool = False
    scale: float = 1.0  # It has been applied already. Another one is an edit.

    def columns_read(self, case: Case) -> Collection[str]:
        return case.metadata.keys() & {"promptfoo"}  # Its assertions.

    def info(self, root: Path, corrections: Sequence[Label]) -> ScorerInfo:
        return replace(
            super().info(root, corrections), is_reported=True, ignores_threshold=self.ignores_threshold
        )

    def check(self, context: ScoreContext) -> Score:
        if not context.reported or self.title not in context.reported:
            raise CaseError("the results do not have it")
        return context.reported[self.title]


def first_batch(target: RunTarget, config: Config, recordings: Callable[[], Recordings]) -> Batch:
    """Runs the runner, which alone knows the cases."""
    settings = config.settings
    if settings.executor != "local":
        raise EvalgateError(f"{config.where('executor')}: `run` takes all cases in one process. Remove this.")
    if settings.budget is not None and not target.record:
        raise EvalgateError(f"{config.where('budget')}: this needs `record: true` beside `run`. Add it.")

    async def run() -> Batch:
        async with started(target, config, recordings) as (launcher, gateway):
            return await OtherRunner.of(target, settings, launcher, gateway).run()

    return asyncio.run(run())


def cases_of(found_by_runner: Iterable[Case], listed: list[Case]) -> list[Case]:
    """Merges the runner's cases with those that eval.yml lists, each of which must have a result."""
    cases = {case.id: case for case in found_by_runner}
    for case in listed:
        found = cases.get(case.id, case)
        tags = tuple(dict.fromkeys([*case.tags, *found.tags]))
        cases[case.id] = replace(case, tags=tags, metadata=case.metadata | found.metadata, test=found.test)
    return list(cases.values())


def scorers_of(
    scored: Scored, cases: list[Case], out_of: float
) -> tuple[list[Scorer], dict[str, list[Scorer]]]:
    """The scorers that all cases share, and each case's own by id. A case without a result has them all."""
    every = scored.every_name
    has_total = all(SCORE in names for names in scored.names.values())
    scorers = {
        name: Reported(
            name=name,
            scale=out_of,
            weight=float(name == SCORE or not has_total),
            ignores_threshold=scored.gives_verdicts,
            required=1.0 if scored.gives_verdicts and name == SUCCESS else 0.0,
        )
        for name in every
    }
    shared = [name for name in every if all(name in names for names in scored.names.values())]
    own: dict[str, list[Scorer]] = {
        case.id: [scorers[name] for name in scored.names.get(case.id, every) if name not in shared]
        for case in cases
    }
    return [scorers[name] for name in shared], {case_id: each for case_id, each in own.items() if each}
