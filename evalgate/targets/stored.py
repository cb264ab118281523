"""Outputs that exist already: in a file, or in a LangSmith experiment."""

from pathlib import Path

from pydantic import Field

from evalgate.core.answer import Answer
from evalgate.process.context import Resources, TrialContext
from evalgate.process.failures import meaning_of
from evalgate.process.git import ask_git
from evalgate.targets.base import Target, TargetSettings
from evalgate.util.errors import CaseError, Skipped, Unavailable
from evalgate.util.sections import Positive, Text

_LOGS = (".eval", ".json", ".xml")


def as_given(answer: Answer) -> Answer:
    """Raises Skipped for an answer that is none. An outage in a file cannot be waited out."""
    if answer.skipped:
        raise answer.skipped
    if isinstance(outage := meaning_of(answer.error), Unavailable):
        raise Skipped(outage.explanation)
    return answer


def files_at(path: Path) -> list[Path]:
    """The file itself, or the logs in a folder, the oldest first."""
    if not path.is_dir():
        return [path] if path.exists() else []
    logs = (each for each in path.iterdir() if each.suffix in _LOGS and each.name != "logs.json")
    return sorted(logs, key=lambda each: (each.stat().st_mtime_ns, each.name))


class _Rows(Target):
    async def answer(self, context: TrialContext) -> Answer:
        trials, trial = context.resources.stored_answers.get(context.case.id, {}), context.trial
        row = trials.get(trial) or trials.get(None)
        if row is None:
            raise CaseError(f"no output was recorded for {f'trial {trial} of ' if trials else ''}this case")
        return as_given(row.get())


class StoredOutputs(TargetSettings):
    """A target of existing outputs. They are read with the suite, and reach it through the resources."""

    def open(self, resources: Resources) -> Target:
        return _Rows()

    def why_no_base(self, root: Path) -> str | None:
        if not self.file or self.build or ask_git(root, "ls-files", "--", self.file):
            return None
        return f"A base commit has no {self.file}, since that is not in git. Have `target.build` write it."

    @property
    def always_gets_session(self) -> bool:
        return bool(self.setup or self.teardown)

    @property
    def may_give_context(self) -> bool:
        return True


class OutputsTarget(StoredOutputs):
    outputs: Text = Field(description="A file of rows {id, output}.")

    @property
    def file(self) -> str:
        return self.outputs


class ResultsTarget(StoredOutputs):
    results: Text = Field(description="The file in which another runner has left its scores.")
    out_of: Positive = Field(1.0, description="The score that stands for full marks.")

    @property
    def file(self) -> str:
        return self.results


class LangSmithTarget(StoredOutputs):
    langsmith: Text = Field(
        description="The name or id of an experiment, or a file exported by langsmith-cli."
    )
