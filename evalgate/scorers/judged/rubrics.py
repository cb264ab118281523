"""The judged scorers: `rubric`, and the ready-made ones that need no context."""

from abc import abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from evalgate.core.case import Case, Label
from evalgate.core.conversation import as_dialogue, calls_as_text
from evalgate.core.score import Score
from evalgate.process.code import Code
from evalgate.process.context import TrialContext
from evalgate.providers.dialects.images import images_in
from evalgate.replay.stand_ins import SESSION
from evalgate.scorers.base import ScoreContext, Scorer
from evalgate.scorers.judged.panel import Panel
from evalgate.scorers.judged.prompt import INSTRUCTIONS, Question, Task, build_prompt, examples_for
from evalgate.scorers.judged.reply import Vote, read_vote
from evalgate.util.errors import Unjudged
from evalgate.util.sections import NotNegative, Strict, Text, key_error
from evalgate.util.values import Json, without_nulls


class JudgedScorer(Panel, Scorer):
    judged: ClassVar[bool] = True
    revision: ClassVar[int] = 2

    @abstractmethod
    def question(self, case: Case) -> Question: ...

    def own_corrections(self, corrections: Sequence[Label]) -> list[Label]:
        return [label for label in corrections if label.scorer in (None, self.title)]

    def fingerprint_parts(self, root: Path, corrections: Sequence[Label]) -> Json:
        examples = [
            [label.case.input, label.case.expected, label.case.rubric, label.output, label.score, label.note]
            for label in self.own_corrections(corrections)
        ]
        return [judge.identity(root) for judge in self.seats], examples

    @property
    def codes(self) -> list[Code]:
        return self.judge_codes

    def task(
        self, question: Question, context: ScoreContext, corrections: Sequence[Label], session: str = ""
    ) -> Task:
        case, messages = context.case, context.trace.messages
        examples = examples_for(case, self.own_corrections(corrections))
        dialogue = as_dialogue(messages) if case.is_conversation and messages else ""
        calls = "" if dialogue else calls_as_text(context.trace.tool_calls or [])
        # Else the mark that fences the texts would be new with each session, and in each cleanroom.
        output, dialogue, calls = (
            text.replace(session, SESSION) if session else text
            for text in (context.text, dialogue, calls.replace(str(context.folder), "."))
        )
        prompt = build_prompt(question, case, self.expected(case), output, examples, dialogue, calls)
        return Task(INSTRUCTIONS, prompt, question.schema, images_in(case.input))

    async def measure(self, context: ScoreContext, trial: TrialContext) -> Score:
        return await self._judged(self.question(context.case), context, trial)

    async def _judged(self, question: Question, context: ScoreContext, trial: TrialContext) -> Score:
        task, seats = self.task(question, context, trial.resources.corrections, trial.session), self.seats

        def vote_in(reply: str, is_last: bool) -> Vote:
            vote = read_vote(reply, question.criteria, question.scale, context.text)
            if vote.out_of_range and not is_last:
                raise Unjudged(vote.out_of_range)
            return vote

        ballot = await self.hold_ballot(question, task, trial, vote_in)
        weighted = sum(question.weights[name] * (grade - 1) for name, grade in ballot.grades.items())
        beyond = next((vote.out_of_range for vote in ballot.votes.values() if vote.out_of_range), None)
        details = {"grades": ballot.grades, "scale": question.scale, "rubric": question.rubric}
        details |= {"warning": beyond and f"{beyond}, and was clamped"}
        details |= ballot.by_seat([judge.title for judge in seats]) if len(seats) > 1 else {}
        value = weighted / (question.scale - 1) / sum(question.weights.values())
        return Score(value, ballot.rationale, without_nulls(details))


class Criterion(Strict):
    name: Annotated[Text, Field(min_length=1)]
    description: Text = ""
    weight: NotNegative = 1.0


class Rubric(JudgedScorer):
    type: Literal["rubric"]
    criteria: Annotated[list[Criterion], Field(min_length=1)]
    scale: Annotated[int, Field(ge=2, le=100)] = 5

    @model_validator(mode="after")
    def _criteria_count(self) -> Self:
        if len({criterion.name for criterion in self.criteria}) < len(self.criteria):
            raise key_error("criteria", "two criteria have the same name. Rename one.")
        if not any(criterion.weight for criterion in self.criteria):
            raise key_error("criteria", "every weight is 0. Give at least one criterion a weight.")
        return self

    def question(self, case: Case) -> Question:
        descriptions = {each.name: each.description for each in self.criteria}
        weights = {each.name: each.weight for each in self.criteria}
        texts = [f"{name}: {text}" if text else name for name, text in descriptions.items()]
        rubric = "; ".join([*texts, case.rubric] if case.rubric else texts)
        return Question(descriptions, weights, self.scale, rubric)


class Correctness(JudgedScorer):
    type: Literal["correctness"]

    def question(self, case: Case) -> Question:
        if case.rubric:
            text = "3 if the output does all that the rubric asks, 2 if it does a part, 1 if it does not."
            return Question({self.type: text}, {self.type: 1}, 3, case.rubric)
        text = (
            "2 if the output answers the input correctly and agrees with the reference answer, "
            "if there is one; the wording may differ. 1 if it is wrong, incomplete or evasive."
        )
        return Question({self.type: text}, {self.type: 1}, 2)


class Conciseness(JudgedScorer):
    type: Literal["conciseness"]

    def question(self, case: Case) -> Question:
        text = "2 if the output says what was asked for without padding, repetition or digression, else 1."
        return Question({self.type: text}, {self.type: 1}, 2, uses_reference=False)
