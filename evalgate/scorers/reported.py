"""Stands for a score that another runner has given. eval.yml cannot name it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evalgate.model.case import Label
from evalgate.model.score import Score
from evalgate.model.trial import ScorerInfo
from evalgate.scorers.base import PlainScorer, ScoreContext
from evalgate.support.errors import CaseError


class Reported(PlainScorer):
    type: str = "reported"
    ignores_threshold: bool = False

    def info(self, root: Path, corrections: Sequence[Label]) -> ScorerInfo:
        return replace(
            super().info(root, corrections), is_reported=True, ignores_threshold=self.ignores_threshold
        )

    def check(self, context: ScoreContext) -> Score:
        if not context.reported or self.title not in context.reported:
            raise CaseError("the results do not have it")
        return context.reported[self.title]
