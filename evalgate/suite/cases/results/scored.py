"""The cases and scores of a file of results, whatever its format."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from evalgate.core.answer import Answer, StoredAnswers
from evalgate.core.case import Case
from evalgate.core.score import SCORE, SUCCESS
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import clip, listed
from evalgate.util.values import Json, digest

LONGEST_NAME, LONGEST_REASON = 100, 2000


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
    def repeats(self) -> int:
        """The most results that one case has."""
        return max(map(len, self.answers.values()), default=1)

    @property
    def every_name(self) -> list[str]:
        names = [name for own in self.names.values() for name in own] or [SCORE]
        return list(dict.fromkeys([*names, *([SUCCESS] if self.gives_verdicts else [])]))


def case_name(whole: str, *identity: Json) -> str:
    """The text on one line. Where that loses a part of it, a digest keeps it apart from others."""
    name = " ".join(whole.split())
    is_whole = name == whole and len(name) <= LONGEST_NAME
    return name if is_whole else f"{clip(name, LONGEST_NAME)} {digest(*identity, length=8)}"


def told_apart(found: list[ScoredTrial]) -> Iterator[ScoredTrial]:
    """Gives distinct ids to tests that differ only in their checks, and so are no repeats."""
    checks: dict[str, set[str]] = defaultdict(set)
    for trial in found:
        checks[trial.case.id].add(_checks(trial.case))
    for trial in found:
        if len(checks[trial.case.id]) > 1:
            case_id = f"{trial.case.id} {_checks(trial.case)}"
            trial = replace(trial, case=replace(trial.case, id=case_id))
        yield trial


def _checks(case: Case) -> str:
    return digest(case.metadata, *filter(None, [case.expected]), length=8)
