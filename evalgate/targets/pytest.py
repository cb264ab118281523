"""The user's pytest tests, each of which is a case."""

import math
import os
import shlex

from pydantic import Field

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.core.score import SCORE, SUCCESS, Score, share_of
from evalgate.core.trace import NO_TRACE, Trace
from evalgate.process.code import Invocation, NamedFunction
from evalgate.process.context import Resources, TrialContext
from evalgate.process.launcher import Start
from evalgate.targets.base import Target
from evalgate.targets.function import WorkerTarget
from evalgate.util.errors import CaseError, SetAside
from evalgate.util.phrases import clip
from evalgate.util.sections import Positive, Texts
from evalgate.util.values import Json, as_text


class _Tests(Target):
    def __init__(self, settings: "PytestTarget", resources: Resources) -> None:
        self._code, self._out_of, self._calls = settings.code, settings.out_of, resources.code

    async def prepare(self, start: Start) -> None:
        await self._code.load(self._calls.launcher, start)

    def _score(self, recorded: Json, case: Case) -> float:
        if not isinstance(recorded, int | float) or not math.isfinite(recorded):
            raise CaseError(f"it recorded the score {clip(as_text(recorded), 80)}, which is no number")
        return share_of(recorded, self._out_of, f"The test {case.id}", "the target")

    async def answer(self, context: TrialContext) -> Answer:
        case = context.case
        assert case.test
        test = [case.test.node_id, case.test.code]
        invocation = Invocation(test, context.start, context.folder, None, context.variables, any_object=True)
        said = await self._calls.call(self._code, invocation, context.calls.clock)
        if "skipped" in said:
            raise SetAside(said["skipped"])
        failure = said.get("failure")
        score = success = Score(float(failure is None), failure)
        # Without a `success` of its own, the score has to tell that the test has failed.
        if SCORE in said and (failure is None or case.test.records_score):
            score = Score(self._score(said[SCORE], case))
        trace = Trace(given=said["input"]) if "input" in said else NO_TRACE
        return Answer(said.get("output"), trace=trace, scores={SCORE: score, SUCCESS: success})


class PytestTarget(WorkerTarget):
    pytest: Texts = Field(min_length=1, description="A path, or a list of pytest's arguments.")
    out_of: Positive = Field(1.0, description="The recorded score that stands for full marks.")

    @property
    def code(self) -> NamedFunction:
        return NamedFunction(shlex.join(self.pytest), "pytest")

    def own_variables(self) -> dict[str, str]:
        """Each process must list a set of parameters in the same order."""
        return {"PYTHONHASHSEED": os.environ.get("PYTHONHASHSEED", "0")} | super().own_variables()

    def open(self, resources: Resources) -> Target:
        return _Tests(self, resources)

    def check_case(self, case: Case) -> None:
        if not case.test:
            raise ValueError(
                "pytest has no test of this id. Give the node id, as in tests/test_bot.py::test_a."
            )

    @property
    def may_give_context(self) -> bool:
        return False
