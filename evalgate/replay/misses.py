"""Says why a request has no recording."""

from evalgate.core.run import Transcripts
from evalgate.providers.request import ModelRequest
from evalgate.replay.call_log import CallLog
from evalgate.replay.differences import differences_between
from evalgate.replay.sent_requests import SentRequest, requests_in
from evalgate.replay.transcript import Exchange
from evalgate.replay.volatile import ignore_line, kinds_in
from evalgate.util.phrases import clip
from evalgate.util.redaction import redact_json


def explain_miss(
    request: ModelRequest, log: CallLog, exchange: Exchange | None, baseline: Transcripts | None
) -> str:
    """Why the request has no recording, or empty if unknown. Only the target's calls have an exchange."""
    if request.own_model and request.own_model.title:
        return f"It is {clip(request.own_model.title, 200)}."
    if exchange is None:
        return ""
    rules, number = log.scope.ignore_rules, len(log.transcript.as_json())
    if not (stored := baseline(log.scope.case_id) if baseline else []):
        kinds = [kind for kind in kinds_in(request.body) if kind not in rules] if rules is not None else []
        line = ignore_line([*(rules or []), *kinds])
        return f"If its {' or '.join(kinds)} is new in each run, set `{line}`." if kinds else ""
    old = requests_in(stored[0])
    if number >= len(old):
        return f"It is call {number + 1}, and the baseline's case made only {len(old)}."
    new = SentRequest(request.provider, request.path, redact_json(exchange.body))
    differences = differences_between(old[number], new, rules, log.scope.case_text)
    if not (difference := min(differences, key=lambda each: bool(each.suggestion), default=None)):
        return "The baseline sent the same request, but to another endpoint, or its recording is missing."
    before, after = difference.excerpts()
    said = f"It differs from the baseline's in {difference.part}: {before!r} is now {after!r}."
    line = ignore_line([*(rules or []), *(rule for each in differences for rule in each.suggestion)])
    return f"{said} If that is new in each run, set `{line}`." if difference.suggestion else said
