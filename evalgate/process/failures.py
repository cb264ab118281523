"""What a failure of the user's code or service means. docs/baselines.md has the same table."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from evalgate.process.commands import SCRIPT_SUFFIXES, Finished
from evalgate.process.workers import Raised
from evalgate.providers.faults import SAYS_NO_CREDIT
from evalgate.util.errors import OUTAGE_STATUSES, CaseError, EvalgateError, MachineLimit, Unavailable
from evalgate.util.values import as_text


def _in_sdks(*names: str) -> set[str]:
    return {f"{sdk}.{name}" for sdk in ("openai", "anthropic") for name in names}


_BAD_KEY_TYPES = _in_sdks("AuthenticationError")
_RATE_LIMIT_TYPES = _in_sdks("RateLimitError")
_OUTAGE_TYPES = {
    *_in_sdks("APIConnectionError", "APITimeoutError", "InternalServerError", "OverloadedError"),
    *(f"builtins.Connection{how}Error" for how in ("Refused", "Reset", "Aborted")),
    # A connection that was closed with no answer. These have no OSError behind them.
    "aiohttp.ServerDisconnectedError",
    "httpcore.RemoteProtocolError",
    "httpcore2.RemoteProtocolError",
    "socket.gaierror",
    *(f"{client}.TimeoutException" for client in ("httpx", "httpx2", "httpcore", "httpcore2")),
    *("requests.Timeout", "urllib3.TimeoutError", "aiohttp.ServerTimeoutError", "botocore.HTTPClientError"),
}

# By itself, 429 may be an index or an order's number.
_SAYS_RATE_LIMIT = re.compile(
    r"(?:^|\b(?:error|code|got|received|returned|responded|response|with)\W{1,3})429(?!\w|[.,-]\d)"
    r"|RESOURCE_EXHAUSTED|\brate ?limit(?:Error|ed|s)?\b|quota exceeded|too many requests",
    re.IGNORECASE,
)
_SAYS_NO_CONNECTION = re.compile(
    r"connection (was )?(refused|reset)|ECONN(REFUSED|RESET)|could(n't| not) connect to server"
    r"|server closed the connection|socket hang up|all connection attempts failed"
    r"|^([\w.]*Error: )?(connection error\.|fetch failed|timed out)\Z"
    r"|name or service not known|failure in name resolution|nodename nor servname|could not resolve host"
    r"|\b(ENOTFOUND|EAI_AGAIN|ETIMEDOUT)\b|(read|request|connect(ion)?)( operation| has)? timed out"
    r"|^[\w.]*(Read|Connect)Timeout|(failed|unable|cannot|could not) (to )?(connect|reach)\b",
    re.IGNORECASE,
)
# A model provider's own words. A 500 from anyone else may be the very bug under test.
_SAYS_PROVIDER_IS_DOWN = re.compile(
    r"(?i:\bAPI (call )?error|error code)\W{1,3}5\d\d\b|\b5\d\d (UNAVAILABLE|INTERNAL|DEADLINE_EXCEEDED)\b"
    r"|(^|\W\W|\d )Overloaded(?!\w| \w)|overloaded_error|model is (currently )?overloaded"
)
_SAYS_STATUS = re.compile(
    r"\b(?:HTTP(?:/[\d.]+| ?Error)?|status(?:[ _]code)?|error code|returned error|API error)"
    r"\W{1,3}([45]\d\d)\b"
    r"|\b([45]\d\d) (?:Bad Gateway|Service Unavailable|Gateway Time|Server Error|Client Error"
    r"|Unauthorized|Forbidden|UNAUTHENTICATED)"
    r"|^(?:(?:API|InternalServer)\w*)?Error: ([45]\d\d) ",  # As Node's SDKs put it.
    re.IGNORECASE,
)
_SAYS_MACHINE_LIMIT = re.compile(
    r"Cannot fork|(fork: (retry: )?|\[Errno 11\] )Resource temporarily|can't start new thread"
    r"|Too many open files in system"
)
_TELLING = (_SAYS_RATE_LIMIT, _SAYS_NO_CONNECTION, _SAYS_PROVIDER_IS_DOWN, _SAYS_STATUS)
_STACK_LINE = re.compile(r"\s|[}\]]|Node\.js v|Traceback |$")
_PLACE_IN_CODE = re.compile(r"\bline \d+|\.\w+:\d+\b|sh: \d+: ")
_PRINTED_TYPE = re.compile(r"(?:(\w+)[\w.]*\.)?(\w+Error)\b")
_NODES_CAUSE = re.compile(r"^\s+(?:\[cause\]: |code: ).*", re.MULTILINE)
_STACK_TRACE = re.compile(r'^(  File ".*", line \d+|\s+at .*:\d+|panic: )', re.MULTILINE)
_FRAME = re.compile(r'^  File "(.*)", line \d+', re.MULTILINE)
# Their words are data: a key, or an index.
_QUOTING_TYPES = {"builtins.KeyError", "builtins.IndexError"}
_CANNOT_LOAD_TYPES = {
    f"builtins.{name}Error" for name in ("ModuleNotFound", "Import", "Syntax", "Indentation", "Name")
}


def _message_lines(text: str) -> list[str]:
    """The text's lines without any stack trace, whose line numbers and source can say anything."""
    lines = text.strip().splitlines()
    return [_PLACE_IN_CODE.sub(" ", line) for line in lines if not _STACK_LINE.match(line)]


def _without_traceback(message: str) -> str:
    return "\n".join(_message_lines(message)) if "Traceback (most recent call last)" in message else message


def _printed_types(line: str) -> list[str]:
    printed = _PRINTED_TYPE.match(line)
    return [f"{printed[1] or 'builtins'}.{printed[2]}"] if printed else []


@dataclass(frozen=True)
class Failure:
    """All that is known of one way in which the user's code or service did not answer."""

    text: str  # What people are shown.
    message: str = ""  # The part of it whose wording may tell the cause.
    types: Collection[str] = ()  # Of its exception and those behind it, each as package.Name.
    status: int | None = None  # Of an HTTP reply.
    exit_code: int | None = None
    unreachable: bool = False  # No connection could be made, or kept.
    retry_after: float | None = None
    stdout: str = ""
    stderr: str = ""

    @classmethod
    def raised(cls, raised: Raised) -> "Failure":
        message = _without_traceback(raised.message)
        return cls(str(raised), message, raised.types, raised.status, raised.exit_code)

    @classmethod
    def exited(cls, finished: Finished) -> "Failure":
        last = next(reversed(_message_lines(finished.stderr)), "")
        message, types = "\n".join([last, *_NODES_CAUSE.findall(finished.stderr)]), _printed_types(last)
        printed = cls(finished.failure, message, types, stdout=finished.stdout, stderr=finished.stderr)
        return replace(printed, exit_code=finished.code)

    @classmethod
    def reported(cls, error: str) -> "Failure":
        return cls(error, _without_traceback(error), _printed_types(error))

    @property
    def has_crashed(self) -> bool:
        """Whether the program has printed a stack trace, other than an assertion's."""
        return bool(_STACK_TRACE.search(self.stderr)) and "AssertionError" not in self.stderr


class Failed(CaseError):
    """A failure that is the fault of the user's code."""

    def __init__(self, failure: Failure, status: int | None = None) -> None:
        super().__init__(failure.text)
        self.failure = failure
        self.partial_output = failure.stdout.removesuffix("\n") or None
        self.was_denied = status in (401, 403)


def _telling_words(failure: Failure, scored: str | None) -> str:
    if _QUOTING_TYPES.intersection(list(failure.types)[:1]):
        return ""
    if scored is None:
        return failure.message
    # A scorer may quote the output, and one that has not crashed is giving its verdict.
    may_quote = any(says.search(scored) for says in _TELLING)
    has_crashed = failure.types and "builtins.AssertionError" not in failure.types
    return failure.message if has_crashed and not may_quote else ""


def classify(
    failure: Failure, *, scored: str | None = None
) -> Failed | Unavailable | MachineLimit | EvalgateError:
    """The exception that a failure stands for. For a scorer, `scored` is what it was given."""
    types, words = set(failure.types), _telling_words(failure, scored)
    said = _SAYS_STATUS.search(words)
    status = failure.status or (int(said[1] or said[2] or said[3]) if said else None)
    if types & _BAD_KEY_TYPES:
        return EvalgateError(f"The model could not be called: {failure.text} Check the API key.")
    if not status and _SAYS_MACHINE_LIMIT.search(failure.message):
        return MachineLimit(failure.text)
    if SAYS_NO_CREDIT.search(words):
        return Unavailable(failure.text, is_final=True)
    rate_limit = bool(status == 429 or types & _RATE_LIMIT_TYPES or _SAYS_RATE_LIMIT.search(words))
    says_unreachable = not status and _SAYS_NO_CONNECTION.search(words)
    unreachable = failure.unreachable or types & _OUTAGE_TYPES or says_unreachable
    is_down = status in OUTAGE_STATUSES or _SAYS_PROVIDER_IS_DOWN.search(words)
    if rate_limit or unreachable or is_down or failure.exit_code == os.EX_TEMPFAIL:
        return Unavailable(failure.text, rate_limit=rate_limit, retry_after=failure.retry_after)
    return Failed(failure, status)


def script_is_missing(command: str | list[str], folder: Path, failure: Failure) -> bool:
    """Whether the command's interpreter started, and then did not find its script."""
    script = Path(next(iter((command.split() if isinstance(command, str) else command)[1:]), ""))
    says_so = re.search(r"can't open file|Cannot find module|cannot open|No such file", failure.message)
    is_script = script.suffix in SCRIPT_SUFFIXES and re.fullmatch(r"[\w./-]+", str(script))
    return bool(says_so and is_script and script.name in failure.message and not (folder / script).exists())


def script_is_broken(command: str | list[str], failure: Failure, root: Path, folder: Path) -> bool:
    """Whether the script that the command names has a fault that no input causes."""
    words, frames = command.split() if isinstance(command, str) else command, _FRAME.findall(failure.stderr)
    is_its_own = frames and Path(frames[-1]).name in {Path(word.strip("\"'")).name for word in words}
    if not (is_its_own and _CANNOT_LOAD_TYPES.intersection(failure.types)):
        return False
    # In a cleanroom, what it cannot import may be what the target should have written.
    script, missing = folder / frames[-1], re.search(r"No module named '(\w+)", failure.message)
    is_at_root = missing and ((root / missing[1]).is_dir() or (root / f"{missing[1]}.py").is_file())
    if folder == root or is_at_root:
        return True
    is_outside = script.is_relative_to(root) and script.is_file()
    return is_outside and b"sys.path" not in script.read_bytes() and "PYTHONPATH" not in as_text(command)


def meaning_of(error: str | None) -> Unavailable | Literal["denied"] | None:
    """Classifies an error's text as an outage or a denial, or None if it is the code's own fault."""
    meaning = classify(Failure.reported(error)) if error else None
    if isinstance(meaning, EvalgateError) or (isinstance(meaning, Failed) and meaning.was_denied):
        return "denied"
    return meaning if isinstance(meaning, Unavailable) else None
