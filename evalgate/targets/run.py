"""Another runner, such as promptfoo: a line that runs all cases, and the file that it leaves."""

from collections.abc import Collection
from typing import Self

from pydantic import Field, model_validator

from evalgate.core.case import Case
from evalgate.process.context import Resources
from evalgate.targets.base import Target, TargetSettings
from evalgate.util.sections import Command, Positive, Text, key_error


class RunTarget(TargetSettings):
    run: Command = Field(description="Runs another runner, which writes `results`.")
    results: Text = Field(description="The file that it writes, or the folder of its logs.")
    out_of: Positive = Field(1.0, description="The score that stands for full marks.")

    @model_validator(mode="after")
    def _has_no_steps_for_a_case(self) -> Self:
        for key in (key for key in ("setup", "teardown", "isolation", "fields") if getattr(self, key)):
            raise key_error(key, "does not go with `run`, which runs all cases at once. Remove it.")
        return self

    def open(self, resources: Resources) -> Target:
        raise NotImplementedError("Its answers come from runner/batches.py.")

    def own_variables(self) -> dict[str, str]:
        """A runner's own cache would give every trial the same answer."""
        return {"PROMPTFOO_CACHE_ENABLED": "false"} | super().own_variables()

    def columns_seen(self, case: Case) -> Collection[str]:
        return case.metadata

    @property
    def file(self) -> str:
        return self.results

    @property
    def may_give_context(self) -> bool:
        return True

    @property
    def runs_code(self) -> bool:
        return True
