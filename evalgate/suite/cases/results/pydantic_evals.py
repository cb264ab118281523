"""The report of pydantic-evals, as `EvaluationReportAdapter.dump_json` writes it."""

import re
from collections.abc import Iterator

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.suite.cases.results.rows import score_in
from evalgate.suite.cases.results.scored import ScoredTrial
from evalgate.util.redaction import redact
from evalgate.util.values import Json, as_text

NAME = "pydantic-evals"
SIGN = re.compile(r'\A\s*\{\s*"name"\s*:\s*"[^"]*",\s*"cases"\s*:(?s:.*?)"(task_duration|error_stacktrace)"')


def _answer(result: Json, where: str, out_of: float) -> Answer:
    for failure in (
        each for each in (result, *result.get("evaluator_failures", ())) if "error_message" in each
    ):
        return Answer(result.get("output"), as_text(failure["error_message"]) or "it gave no reason")
    scores = {
        redact(name): score_in(each["value"], each.get("reason"), name, where, out_of)
        for name, each in (result["scores"] | result["assertions"]).items()
    }
    return Answer(result["output"], scores=scores)


def trials(document: Json, name: str, out_of: float) -> Iterator[ScoredTrial]:
    for result in (*document["cases"], *document.get("failures", ())):
        case_id = redact(as_text(result.get("source_case_name") or result["name"]))
        case = Case(case_id, result["inputs"], result["expected_output"], origin=f"{name}, '{case_id}'")
        yield ScoredTrial(case, _answer(result, case.origin, out_of))
