"""Outputs that exist already: in a file, or in a LangSmith experiment."""

from pydantic import Field

from evalgate.core.case import Answer, StoredAnswers
from evalgate.core.errors import CaseError, Skipped
from evalgate.core.field_types import Text
from evalgate.core.spool import fetch
from evalgate.llm.services import Services
from evalgate.system.failures import says_rate_limit
from evalgate.targets.base import Attempt, Target, TargetSettings


class _Rows(Target):
    def __init__(self, answers: StoredAnswers) -> None:
        self._answers = answers

    async def answer(self, attempt: Attempt) -> Answer:
        trials, trial = self._answers.get(attempt.case.id, {}), attempt.scope.trial
        row = trials.get(trial) or trials.get(None)
        if row is None:
            raise CaseError(f"no output was recorded for {f'trial {trial} of ' if trials else ''}this case")
        if row.error and says_rate_limit(row.error):
            raise Skipped(f"Rate limited: {row.error}")
        return Answer(fetch(row.output), row.error, fetch(row.tool_calls), row.usage, settled=True)


class StoredOutputs(TargetSettings):
    """Its rows are read with the suite, and reach it through the services."""

    def open(self, services: Services) -> Target:
        return _Rows(services.stored_answers)


class OutputsTarget(StoredOutputs):
    outputs: Text = Field(description="A file of rows {id, output}.")


class LangSmithTarget(StoredOutputs):
    langsmith: Text = Field(
        description="The name or id of an experiment, or a file exported by langsmith-cli."
    )
