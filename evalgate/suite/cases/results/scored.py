"""The cases and scores of a file of results, whatever its format."""

from dataclasses import dataclass, field

from evalgate.core.answer import Answer, StoredAnswers
from evalgate.core.case import Case
from evalgate.core.score import SCORE, SUCCESS
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import listed


@dataclass(frozen=True)
class ScoredTrial:
    case: Case
    answer: Answer  # With its scores, unless it is an error or was skipped.
    gives_verdict: bool = False  # Its score SUCCESS says whether it passed, whatever the threshold.


@dataclass
class Scored:
    cases: dict[str, Case] = field(default_factory=dict)
    answers: StoredAnswers = field(default_factory=dict)
    names: dict[str, tuple[str, ...]] = field(default_factory=dict)  # Of the scores, by case that has any.
    gives_verdicts: bool = False

    def note_scores(self, trial: ScoredTrial) -> None:
        self.gives_verdicts = trial.gives_verdict
        if not trial.answer.scores:
            return
        first = self.names.setdefault(trial.case.id, tuple(trial.answer.scores))
        if set(first) != trial.answer.scores.keys():
            raise EvalgateError(
                f"{trial.case.origin}: each trial of this case needs the same scores: {listed(first)}."
            )

    @property
    def every_name(self) -> list[str]:
        names = [name for own in self.names.values() for name in own] or [SCORE]
        return list(dict.fromkeys([*names, *([SUCCESS] if self.gives_verdicts else [])]))
