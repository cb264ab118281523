"""What `promptfoo eval -o results.json` writes."""

import itertools
import math
import re
from collections import defaultdict
from collections.abc import Iterator

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.core.score import SCORE, SUCCESS, Score, share_of
from evalgate.process.failures import meaning_of
from evalgate.suite.cases.from_rows import tags_in
from evalgate.suite.cases.results.scored import LONGEST_REASON, ScoredTrial, case_name, told_apart
from evalgate.util.errors import EvalgateError, Skipped, Unavailable
from evalgate.util.phrases import clip
from evalgate.util.redaction import redact, redact_json
from evalgate.util.values import Json, as_text, is_number

_FROM_A_PROVIDER = re.compile(r"API (call )?error|\w*Error: |Rate limit")
NAME, SIGN = "promptfoo", re.compile(r'\A\s*\{\s*("evalId"|"results"\s*:\s*\{)')
_CRASHED = 2  # As a `failureReason`.


def _variant_names(prompts: list[Json]) -> list[str]:
    """Names each pair of a provider and a prompt. Never by the prompt's text, since that is edited."""
    by_provider: dict[str, int] = defaultdict(int)
    names = []
    for prompt in prompts:
        provider, label = as_text(prompt.get("provider")), as_text(prompt.get("label")).strip()
        by_provider[provider] += 1
        is_own = label and as_text(prompt.get("raw")).strip()[:30] not in label
        names.append((provider, label if is_own else f"prompt {by_provider[provider]}"))
    several = len(by_provider) > 1, max(by_provider.values(), default=0) > 1
    return [", ".join(itertools.compress(parts, several)) for parts in names]


def _case(result: Json, variants: list[str], where: str) -> Case:
    test = result["testCase"]
    given = test.get("vars") or result.get("vars") or {}
    variables = {key: redact_json(given[key]) for key in sorted(given) if not key.startswith("__")}
    description = redact(as_text(test.get("description"))).strip()
    values = ", ".join(f"{key}={as_text(value)}" for key, value in variables.items())
    whole = f"{description} ({values})" if description and values else description or values or "test"
    name = case_name(whole, description, variables)
    variant = variants[result["promptIdx"]] if len(variants) > 1 else ""
    return Case(
        redact(f"{name} [{variant}]" if variant else name),
        variables,
        tags=tags_in((test.get("metadata") or {}).get("tags"), where),
        # They decide the score, and so belong in the case's fingerprint.
        metadata={"promptfoo": [test.get("assert") or [], test.get("threshold")]},
        origin=where,
    )


def _is_without_verdict(part: Json) -> bool:
    """Whether an assertion's grader failed. Some, such as `similar`, report an outage as a failure."""
    reason = as_text(part.get("reason"))
    is_outage = _FROM_A_PROVIDER.match(reason) and isinstance(meaning_of(reason), Unavailable)
    return bool((part.get("metadata") or {}).get("graderError") or is_outage)


def _answer(result: Json, out_of: float, where: str) -> Answer:
    output, grading = (result.get("response") or {}).get("output"), result.get("gradingResult") or {}
    if result.get("failureReason") == _CRASHED or (result.get("error") and not grading):
        return Answer(output, as_text(result.get("error")) or "promptfoo gave no reason")
    reason = clip(as_text(grading.get("reason")), LONGEST_REASON)
    if any(map(_is_without_verdict, grading.get("componentResults") or ())):
        return Answer(skipped=Skipped(f"promptfoo's grader gave no verdict: {reason}"))
    score, passed = result["score"], result["success"]
    if not (is_number(score) and isinstance(passed, bool)):
        raise TypeError
    share = share_of(score, out_of, f"{where}: promptfoo", "`target`") if math.isfinite(score) else score
    scores = {SCORE: Score(share, None if passed else reason), SUCCESS: Score(passed)}
    return Answer(output, scores=scores, warning="A score below 0 was clamped." if score < 0 else None)


def trials(document: Json, name: str, out_of: float) -> Iterator[ScoredTrial]:
    found, where = [], name
    try:
        document = document["results"]
        variants, stats = _variant_names(document.get("prompts") or []), document.get("stats") or {}
        counted = sum(stats.get(key) or 0 for key in ("successes", "failures", "errors"))
        for number, result in enumerate(document["results"], 1):
            where = f"{name}, result {number}"
            case, answer = _case(result, variants, where), _answer(result, out_of, where)
            found.append(ScoredTrial(case, answer, gives_verdict=True))
    except (LookupError, TypeError, AttributeError):
        raise EvalgateError(
            f"{where}: this is not as promptfoo writes it. Make the file again with `-o`."
        ) from None
    if len(found) < counted:
        raise EvalgateError(
            f"{name} has {len(found):,} of the {counted:,} results that it counts. Make it again."
        )
    return told_apart(found)
