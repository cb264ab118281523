"""What an error of the user's code means: its own failure, a rate limit, an outage or a bad key."""

import os
import re
from pathlib import Path

from evalgate.core.errors import CaseError, EvalgateError, Unavailable
from evalgate.system.commands import Finished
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


def says_rate_limit(message: str) -> bool:
    """A traceback within the message is not searched: its line numbers and source can say anything."""
    has_traceback = "Traceback (most recent call last)" in message
    return bool(_RATE_LIMIT.search("\n".join(_message_lines(message)) if has_traceback else message))


def failure(text: str, *, message: str, sdk_fault: str | None = None) -> Exception:
    """`text` is shown, and `message` is the part of it that is searched."""
    if sdk_fault == "credentials":
        return EvalgateError(f"The model could not be called: {text} Check the API key.")
    rate_limit = sdk_fault == "rate_limit" or says_rate_limit(message)
    return (
        Unavailable(text, rate_limit=rate_limit) if rate_limit or sdk_fault == "outage" else CaseError(text)
    )


def raised_failure(raised: Raised) -> Exception:
    return failure(str(raised), message=raised.message, sdk_fault=raised.fault)


def last_message(stderr: str) -> str:
    """The last line that is no part of a stack trace."""
    return next(reversed(_message_lines(stderr)), "")


def command_failure(finished: Finished) -> Exception:
    if finished.code == os.EX_TEMPFAIL:
        return Unavailable(finished.failure)
    message = last_message(finished.stderr)
    sdk_error = _SDK_ERROR.match(message)
    return failure(
        finished.failure, message=message, sdk_fault=_SDK_FAULTS.get(sdk_error[1]) if sdk_error else None
    )


def script_is_missing(command: str | list[str], folder: Path, message: str) -> bool:
    """An interpreter starts well enough, and then finds no script."""
    script = next(iter((command.split() if isinstance(command, str) else command)[1:]), "")
    says_so = re.search(r"can't open file|Cannot find module|cannot open|No such file", message)
    is_script = re.fullmatch(r"[\w./-]+\.(py|[mc]?js|ts|sh|rb)", script)
    return bool(says_so and is_script and Path(script).name in message and not (folder / script).exists())
