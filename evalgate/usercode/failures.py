"""What an error of the user's code means: its own failure, a rate limit, an outage or a bad key."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from evalgate.core.errors import CaseError, EvalgateError, Unavailable
from evalgate.system.commands import SCRIPT_SUFFIXES, Finished
from evalgate.system.workers import Raised

_RATE_LIMIT = re.compile(
    r"(?<![\w.])(?<!\d[,-])429(?!\w|[.,-]\d)|RESOURCE_EXHAUSTED|\brate limit|quota exceeded", re.IGNORECASE
)
_STACK_LINE = re.compile(r"\s|[}\]]|Node\.js v|Traceback |$")
_PLACE_IN_CODE = re.compile(r"\bline \d+|\.\w+:\d+\b|sh: \d+: ")
_SDK_ERROR = re.compile(r"(?:openai|anthropic)\.(\w+Error)")
_SDK_FAULTS = {
    "AuthenticationError": "credentials",
    "APIConnectionError": "outage",
    "APITimeoutError": "outage",
    "InternalServerError": "outage",
    "OverloadedError": "outage",
}


def _message_lines(text: str) -> list[str]:
    return [
        _PLACE_IN_CODE.sub(" ", line) for line in text.strip().splitlines() if not _STACK_LINE.match(line)
    ]


def _says_rate_limit(message: str) -> bool:
    """A traceback within the message is not searched: its line numbers and source can say anything."""
    has_traceback = "Traceback (most recent call last)" in message
    return bool(_RATE_LIMIT.search("\n".join(_message_lines(message)) if has_traceback else message))


@dataclass(frozen=True)
class Failure:
    """All that is known of one way in which the user's code or service did not answer."""

    text: str  # What people are shown.
    message: str = ""  # The part of it whose wording may tell the cause.
    cause: str | None = None  # Where the type of an exception tells it.
    exit_code: int | None = None
    status: int | None = None  # Of an HTTP reply.
    retry_after: float | None = None
    stdout: str = ""
    stderr: str = ""

    @classmethod
    def raised(cls, raised: Raised) -> "Failure":
        return cls(str(raised), raised.message, raised.fault)

    @classmethod
    def exited(cls, finished: Finished) -> "Failure":
        message = next(reversed(_message_lines(finished.stderr)), "")
        sdk_error = _SDK_ERROR.match(message)
        cause = _SDK_FAULTS.get(sdk_error[1]) if sdk_error else None
        return cls(
            finished.failure, message, cause, finished.code, stdout=finished.stdout, stderr=finished.stderr
        )

    @classmethod
    def reported(cls, error: str) -> "Failure":
        return cls(error, error)


class Failed(CaseError):
    """The code's own failure."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.text)
        self.failure = failure
        self.partial_output = failure.stdout.removesuffix("\n") or None


def classify(failure: Failure, *, may_quote_output: bool = False) -> Failed | Unavailable | EvalgateError:
    """A scorer's error may quote the output that it scored, so its wording proves nothing."""
    if failure.cause == "credentials":
        return EvalgateError(f"The model could not be called: {failure.text} Check the API key.")
    says_so = not may_quote_output and _says_rate_limit(failure.message)
    rate_limit = failure.cause == "rate_limit" or failure.status == 429 or says_so
    if (
        rate_limit
        or failure.cause == "outage"
        or failure.status == 503
        or failure.exit_code == os.EX_TEMPFAIL
    ):
        return Unavailable(failure.text, rate_limit=rate_limit, retry_after=failure.retry_after)
    return Failed(failure)


def script_is_missing(command: str | list[str], folder: Path, failure: Failure) -> bool:
    """An interpreter starts well enough, and then finds no script."""
    script = Path(next(iter((command.split() if isinstance(command, str) else command)[1:]), ""))
    says_so = re.search(r"can't open file|Cannot find module|cannot open|No such file", failure.message)
    is_script = script.suffix in SCRIPT_SUFFIXES and re.fullmatch(r"[\w./-]+", str(script))
    return bool(says_so and is_script and script.name in failure.message and not (folder / script).exists())
