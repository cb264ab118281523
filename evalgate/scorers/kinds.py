"""The scorers that eval.yml can name."""

from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Discriminator

from evalgate.scorers.evaluators import Evaluator
from evalgate.scorers.json_answer import JsonAnswer
from evalgate.scorers.judged.grounding import ContextRecall, Faithfulness
from evalgate.scorers.judged.rubrics import Conciseness, Correctness, Rubric
from evalgate.scorers.number import Number
from evalgate.scorers.own_code import CommandScorer, NodeScorer, PythonScorer
from evalgate.scorers.retrieval import Retrieval
from evalgate.scorers.skill_used import SkillUsed
from evalgate.scorers.structured import IsJson, JsonField, JsonSchema
from evalgate.scorers.text import ClassLabel, ExactMatch, Includes, Regex, Similarity, TokenF1
from evalgate.scorers.tool_calls import ToolCalls
from evalgate.util.phrases import suggest
from evalgate.util.sections import key_error
from evalgate.util.values import as_text

_OfText = ExactMatch | ClassLabel | Includes | Regex | Similarity | TokenF1 | Number
_OfJson = JsonAnswer | JsonField | JsonSchema | IsJson | Evaluator
_Judged = Rubric | Correctness | Conciseness | Faithfulness | ContextRecall
_Own = PythonScorer | NodeScorer | CommandScorer
_Kinds = _OfText | _OfJson | _Own | ToolCalls | SkillUsed | _Judged | Retrieval

TYPES = [get_args(kind.model_fields["type"].annotation)[0] for kind in get_args(_Kinds)]


def _has_known_type(value: Any) -> Any:
    if not isinstance(value, dict) or "type" not in value:
        raise ValueError(f"needs a `type`, as in `- type: {value if value in TYPES else 'includes'}`.")
    if value["type"] not in TYPES:
        name = as_text(value["type"])
        raise key_error("type", f"there is no scorer '{name}'. {suggest(name, TYPES)}")
    return value


AnyScorer = Annotated[_Kinds, Discriminator("type"), BeforeValidator(_has_known_type)]
