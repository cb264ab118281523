"""Several votes, one result: the median for each criterion."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Annotated, Self

from pydantic import Field, model_validator

from evalgate.process.code import Code
from evalgate.process.context import TrialContext
from evalgate.replay.call_log import Caller
from evalgate.scorers.judged.judge import AnyJudge, Judge
from evalgate.scorers.judged.prompt import Question, Task
from evalgate.scorers.judged.reply import Vote
from evalgate.util.errors import Skipped, Unjudged
from evalgate.util.sections import Strict, key_error
from evalgate.util.values import Json

MAX_SEATS = 25


class Panel(Strict):
    """The keys that say who judges."""

    judge: AnyJudge | None = Field(None, description="Default: the suite's `judge`.")
    judges: Annotated[list[AnyJudge], Field(min_length=1, max_length=MAX_SEATS)] | None = Field(
        None, description="A panel of different judges."
    )
    votes: Annotated[int, Field(ge=1, le=MAX_SEATS)] = Field(
        1, description="A panel of one judge, asked so often."
    )

    @model_validator(mode="after")
    def _is_one_panel(self) -> Self:
        if self.judges and (self.judge or self.votes > 1):
            raise key_error("judges", "give either `judges`, or `judge` with `votes`.")
        return self

    @property
    def seats(self) -> list[Judge]:
        return self.judges or ([self.judge] * self.votes if self.judge else [])

    @property
    def judge_codes(self) -> list[Code]:
        return [judge.code for judge in self.seats if judge.code]

    async def hold_ballot(
        self, question: Question, task: Task, trial: TrialContext, read: Callable[[str, bool], Vote]
    ) -> "Ballot":
        """Asks the judges in turn, until the remaining votes could not change the result."""
        ballot, seats = Ballot(), self.seats
        for seat, judge in enumerate(seats):
            try:
                ballot.votes[seat] = await judge.ask(task, Caller("judges", seat), trial, read)
            except (Skipped, Unjudged) as error:
                ballot.missing[seat] = error
            if grades := settled_grades(list(ballot.votes.values()), len(seats), question):
                ballot.grades = grades
                return ballot
        # An outage comes first: with that vote, the others might not have mattered.
        raise min(ballot.missing.values(), key=lambda error: not isinstance(error, Skipped))


@dataclass
class Ballot:
    grades: dict[str, float] = field(default_factory=dict)
    votes: dict[int, Vote] = field(default_factory=dict)  # By seat.
    missing: dict[int, Exception] = field(default_factory=dict)

    @property
    def rationale(self) -> str:
        """The rationale of the vote nearest to the result."""

        def distance(vote: Vote) -> float:
            return sum(abs(vote.grades[name] - grade) for name, grade in self.grades.items())

        return min(self.votes.values(), key=distance).rationale

    def by_seat(self, judges: list[str]) -> dict[str, Json]:
        said: dict[int, Json] = {seat: {"error": str(error)} for seat, error in self.missing.items()}
        said |= {seat: {"grades": vote.grades, "reason": vote.rationale} for seat, vote in self.votes.items()}
        return {
            "disagreement": len({tuple(vote.grades.values()) for vote in self.votes.values()}) > 1,
            "votes": [{"judge": judges[seat], **said[seat]} for seat in sorted(said)],
            "spared": judges[len(said) :] or None,
        }


def settled_grades(votes: Sequence[Vote], seats: int, question: Question) -> dict[str, float] | None:
    """The median grades, or None while the votes still to come could change them."""
    grades = {}
    for name in question.criteria:
        cast, open_seats = [vote.grades[name] for vote in votes], seats - len(votes)
        grades[name] = median(cast + [1] * open_seats)
        if grades[name] != median(cast + [question.scale] * open_seats):
            return None
    return grades
