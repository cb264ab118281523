"""The judged scorers of what was retrieved."""

from collections.abc import Collection
from dataclasses import replace
from typing import ClassVar, Literal

from evalgate.core.case import Case, column_named
from evalgate.core.score import Score
from evalgate.core.trace import document_text
from evalgate.process.context import TrialContext
from evalgate.scorers.base import ScoreContext, retrieved
from evalgate.scorers.judged.prompt import Question
from evalgate.scorers.judged.rubrics import JudgedScorer
from evalgate.util.values import Json, to_json

NOTHING = "(Nothing was retrieved.)"


def _texts(documents: list[Json]) -> str:
    texts = [text for text in map(document_text, documents) if text]
    if documents and not texts:
        raise ValueError("the context has no texts. Give each document a `text`")
    return "\n\n".join(f"[{number}] {text}" for number, text in enumerate(texts, 1))


def _of_every_turn(context: ScoreContext) -> ScoreContext:
    """Gathers the documents of all turns, since a reply may rest on what an earlier turn retrieved."""
    every = [each["context"] for each in context.trace.messages or () if "context" in each]
    documents = {to_json(document): document for turn in every for document in turn}
    return replace(context, trace=replace(context.trace, context=[*documents.values()])) if every else context


class Faithfulness(JudgedScorer):
    type: Literal["faithfulness"]

    def columns_read(self, case: Case) -> Collection[str]:
        column = column_named(case, "context", "retrieval_context", "retrieved_contexts", "contexts")
        return [column] if column else []

    def needs_context(self, case: Case) -> bool:
        return not self.question(case).context

    def question(self, case: Case) -> Question:
        text = (
            "2 if the context supports every claim in the output. "
            "1 if any claim is unsupported or contradicted."
        )
        given = next((case.metadata[column] for column in self.columns_read(case)), None)
        return Question({self.type: text}, {self.type: 1}, 2, context=given, uses_reference=False)

    async def measure(self, context: ScoreContext, trial: TrialContext) -> Score:
        question, context = self.question(context.case), _of_every_turn(context)
        if context.trace.context is not None or not question.context:
            text = f"{question.criteria[self.type]} In the rationale, list each such claim."
            passages = _texts(retrieved(context)) or NOTHING
            question = replace(question, criteria={self.type: text}, context=passages)
        return await self._judged(question, context, trial)


class ContextRecall(JudgedScorer):
    needs_expected: ClassVar[bool] = True

    type: Literal["context_recall"]

    def needs_context(self, case: Case) -> bool:
        return True

    def question(self, case: Case) -> Question:
        text = (
            "The output is the passages that a search has retrieved. 2 if they hold all that is needed to "
            "give the reference answer. 1 if anything is missing; in the rationale, say what."
        )
        return Question({self.type: text}, {self.type: 1}, 2)

    async def measure(self, context: ScoreContext, trial: TrialContext) -> Score:
        if not (passages := _texts(retrieved(_of_every_turn(context)))):
            return Score(0.0, "nothing was retrieved")
        trace = replace(context.trace, tool_calls=None)
        return await super().measure(replace(context, output=passages, text=passages, trace=trace), trial)
