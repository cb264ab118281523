"""The plain evaluators of pydantic-evals. They look at the very value that the target has returned."""

from typing import Literal

from evalgate.core.score import Score
from evalgate.scorers.base import PlainScorer, ScoreContext
from evalgate.util.phrases import clip
from evalgate.util.sections import Flag
from evalgate.util.values import Json, to_json

TYPES = {each.__name__: each for each in (str, int, float, bool, list, dict)}


class Evaluator(PlainScorer):
    type: Literal["evaluator"]
    kind: Literal["Equals", "EqualsExpected", "Contains", "IsInstance"]
    case_sensitive: Flag = True
    as_strings: Flag = False

    @property
    def title(self) -> str:
        return self.name or self.kind

    def _contains(self, output: Json) -> bool:
        if self.as_strings or (isinstance(output, str) and isinstance(self.value, str)):
            whole, part = (str(it) if self.case_sensitive else str(it).lower() for it in (output, self.value))
            return part in whole
        if isinstance(output, dict) and isinstance(self.value, dict):
            return all(key in output and output[key] == each for key, each in self.value.items())
        return isinstance(output, dict | list) and self.value in list(output)

    def check(self, context: ScoreContext) -> Score:
        output, wanted = (
            context.output,
            context.case.expected if self.kind == "EqualsExpected" else self.value,
        )
        if self.kind == "IsInstance":
            passes = isinstance(output, TYPES[wanted])
        else:
            passes = self._contains(output) if self.kind == "Contains" else output == wanted
        return Score(float(passes), None if passes else f"{self.kind}: {clip(to_json(wanted), 200)}")
