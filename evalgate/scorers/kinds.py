"""The scorers that eval.yml can name."""

from typing import Annotated, Any, get_args

from evalgate.scorers.base import Scorer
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
from evalgate.util.sections import key_error, one_of
from evalgate.util.values import as_text

_OfText = ExactMatch | ClassLabel | Includes | Regex | Similarity | TokenF1 | Number
_OfJson = JsonAnswer | JsonField | JsonSchema | IsJson | Evaluator
_Judged = Rubric | Correctness | Conciseness | Faithfulness | ContextRecall
_Own = PythonScorer | NodeScorer | CommandScorer
_Kinds = _OfText | _OfJson | _Own | ToolCalls | SkillUsed | _Judged | Retrieval

KINDS: dict[str, type[Scorer]] = {
    get_args(kind.model_fields["type"].annotation)[0]: kind for kind in get_args(_Kinds)
}


def _kind_of(value: Any) -> type[Scorer]:
    if not isinstance(value, dict) or "type" not in value:
        raise ValueError(
            f"needs a `type`, as in `- type: {value if as_text(value) in KINDS else 'includes'}`."
        )
    if (name := as_text(value["type"])) not in KINDS:
        raise key_error("type", f"there is no scorer '{name}'. {suggest(name, KINDS)}")
    return KINDS[name]


AnyScorer = Annotated[Scorer, one_of(KINDS.values(), _kind_of)]
