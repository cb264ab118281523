"""What `evalite run --outputPath results.json` writes."""

import re
from collections.abc import Iterator

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.core.score import Score
from evalgate.suite.cases.results.rows import score_in
from evalgate.suite.cases.results.scored import ScoredTrial, case_name, told_apart
from evalgate.util.errors import EvalgateError
from evalgate.util.redaction import redact, redact_json
from evalgate.util.values import Json, as_text, first_of

NAME, SIGN = "evalite", re.compile(r'\A\s*\{\s*"run"\s*:\s*\{[^{}]*"runType"')


def _answer(result: Json, where: str, out_of: float) -> Answer:
    output, scores = result["output"], dict[str, Score]()
    if result["status"] != "success" and not result["scores"]:
        said = [as_text(first_of(output, key)) for key in ("name", "message") if first_of(output, key)]
        return Answer(error=": ".join(said) or as_text(output) or "evalite gave no reason")
    for each in result["scores"]:
        name = redact(as_text(each["name"]))
        name = f"{name}-{len(scores) + 1}" if name in scores else name
        reason = first_of(each.get("metadata"), "rationale", "reason")
        scores[name] = score_in(each["score"] or 0, reason, name, where, out_of)  # evalite counts null as 0.
    if not scores:
        raise EvalgateError(f"{where}: it has no score. Give its eval a scorer.")
    return Answer(output, scores=scores)


def trials(document: Json, name: str, out_of: float) -> Iterator[ScoredTrial]:
    found = []
    for group in document["suites"] if "suites" in document else document["evals"]:  # 1.0 has renamed both.
        results = group["evals"] if "evals" in group else group["results"]
        if not results or any(each["input"] is None and not each["scores"] for each in results):
            raise EvalgateError(
                f"{name}: evalite could not load the data of '{group['name']}'. Fix that first."
            )
        for number, result in enumerate(sorted(results, key=lambda each: each.get("colOrder", 0)), 1):
            where, given = f"{name}, '{group['name']}', result {number}", redact_json(result["input"])
            case_id = case_name(redact(f"{group['name']}: {as_text(given)}"), group["name"], given)
            case = Case(case_id, given, result.get("expected"), origin=where)
            found.append(ScoredTrial(case, _answer(result, where, out_of)))
    return told_apart(found)
