"""Tells a provider's errors apart: each kind has a different remedy."""

import contextlib
import json
import math
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from evalgate.util.errors import CaseError, EvalgateError, Unavailable, is_provider_outage
from evalgate.util.phrases import clip
from evalgate.util.redaction import redact
from evalgate.util.values import Json, as_text

SAYS_NO_CREDIT = re.compile(
    r"insufficient_quota|credit_balance_exhausted|(spend|usage)_limit_(exceeded|reached)"
    r"|billing_(error|hard_limit)"
    r"|credit balance is too low|reached your specified (workspace )?API usage limits",
    re.IGNORECASE,
)
_UNKNOWN_MODEL = re.compile(
    r"model_not_found|DeploymentNotFound|(unknown|invalid|not a valid) model|model identifier is invalid"
    r"|model (does )?not exist",
    re.IGNORECASE,
)
_BAD_KEY = re.compile(
    r"(incorrect|invalid)[ _]api[ _]key|api[ _]key[ _](not valid|invalid|expired)", re.IGNORECASE
)
_BAD_PARAMETER = re.compile(
    r"(unsupported|unknown)_(parameter|value)|\b(temperature|top_p|top_k)\b|max_tokens is too large"
    r"|max_tokens: \d+ > \d+|Extra inputs are not permitted"
)
_ACCOUNT = re.compile(
    r"(organi[sz]ation|account|workspace) (has been|is) (disabled|deactivated|suspended|archived)"
    r"|anthropic-workspace-id",
    re.IGNORECASE,
)
_TOO_LARGE = re.compile(r"^\W*request too large", re.IGNORECASE)
_FORGOTTEN = re.compile(r"previous_response_not_found|(item|response) with id .* not found", re.IGNORECASE)
_RATE_LIMITED = re.compile(r"^\W*rate limit", re.IGNORECASE)
# What an error that was sent with status 200 would have been sent with.
_STATUS_OF = {
    "rate_limit": 429,
    "rate limit": 429,
    "resource_exhausted": 429,
    "authentication": 401,
    "invalid_api_key": 401,
    "permission": 403,
    "not_found": 404,
    "invalid_request": 400,
}


class Rejected(CaseError):
    """The provider refuses this one request, as it would an over-long prompt."""

    def __init__(
        self, message: str, status: int, body: str, headers: Mapping[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.body, self.headers = status, body, headers or {}

    @property
    def names_a_forgotten_reply(self) -> bool:
        """Whether the request builds on an earlier reply that the provider no longer has."""
        return bool(_FORGOTTEN.search(_own_words(_error_in(self.body))))

    def raise_if_misconfigured(self) -> None:
        """Ends the run if a request that eval.yml describes has a fault that every case would repeat."""
        if self.status in (404, 405):
            raise EvalgateError(f"{self} Check the model's name and the provider's base_url.")
        if _BAD_PARAMETER.search(_own_words(_error_in(self.body))):
            raise EvalgateError(f"{self} Change `params` in eval.yml.")


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with contextlib.suppress(ValueError):
            seconds = float(headers.get(name, "")) * unit
            if math.isfinite(seconds):
                return max(0.0, seconds)
    with contextlib.suppress(ValueError):
        return max(0.0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time())
    return None


def _error_in(body: str) -> Json:
    try:
        data = json.loads(body)
    except (ValueError, RecursionError):
        return body
    data = data[0] if isinstance(data, list) and data else data
    return data.get("error") or data if isinstance(data, dict) else data


def _own_words(error: Json) -> str:
    """The text of an error's own fields. The others may echo the prompt or the model's text."""
    if not isinstance(error, dict):
        return as_text(error)
    details = error.get("details")
    merged = error | details if isinstance(details, dict) else error
    fields = {key.lower(): value for key, value in merged.items()}
    keys = ("message", "detail", "code", "error_code", "type", "status", "param")
    return " ".join(as_text(fields[key]) for key in keys if fields.get(key))


def _real_status(error: Json) -> int:
    code = str(error.get("code")) if isinstance(error, dict) else ""
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    words = _own_words(error).lower()
    return next((status for word, status in _STATUS_OF.items() if word in words), 500)


def fault_of(provider: str, status: int, body: str, headers: Mapping[str, str]) -> Exception:
    body = redact(body[:100_000])
    error = _error_in(body)
    said = error.get("message") or error if isinstance(error, dict) else error
    message = f"{provider} answered {status}: {clip(' '.join(as_text(said).split()), 400)}"
    status = _real_status(error) if status == 200 else status
    words = _own_words(error)
    if status == 402 or SAYS_NO_CREDIT.search(words):
        return Unavailable(message, is_final=True)
    if status == 429 and _TOO_LARGE.search(as_text(said)):
        return Rejected(message, 413, body)  # It is over the limit by itself, so waiting cannot help.
    if status == 429 or (status == 400 and _RATE_LIMITED.search(as_text(said))):
        return Unavailable(message, rate_limit=True, retry_after=retry_after(headers))
    if is_provider_outage(status):
        return Unavailable(message, retry_after=retry_after(headers))
    if _UNKNOWN_MODEL.search(words) or (status == 404 and "model" in words.lower()):
        return EvalgateError(f"{message} Check the model's name.")
    if _ACCOUNT.search(words):
        return EvalgateError(f"{message} Check the account, and the provider's `headers`.")
    is_denied = status == 401 or (status == 403 and not re.search("flagged|moderation", words))
    if is_denied or _BAD_KEY.search(words):
        return EvalgateError(f"{message} Check the API key and its permissions.")
    kind = headers.get("x-amzn-errortype")  # boto3 picks its exception by it.
    return Rejected(message, status, body, {"x-amzn-errortype": kind} if kind else None)
