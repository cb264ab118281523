"""The ways in which things go wrong. Each has its own consequence, so none is caught as another."""

import contextlib
import errno
import os
from collections.abc import Iterator

from evalgate.util.redaction import redact_error

OUTAGE_STATUSES = (408, 429, 502, 503, 504, 529)


def is_provider_outage(status: int) -> bool:
    """Whether a provider is down. Wider than OUTAGE_STATUSES, as a user's own 500 may be the bug."""
    return status in (*OUTAGE_STATUSES, 409, 424, 425) or status >= 498


class EvalgateError(Exception):
    """Bad configuration, cases, usage or credentials. Ends the run without a verdict."""

    exit_code = 2

    def __str__(self) -> str:
        return redact_error(super().__str__())


class CouldNotRun(EvalgateError):
    """The set-up is right, but something that the run needs did not become available."""

    exit_code = 3


class MissingKey(EvalgateError):
    """A live call was needed, and there is no key for it."""


class Interrupted(EvalgateError):
    """A signal ended the run."""

    def __init__(self, signal: int, message: str = "Interrupted.") -> None:
        super().__init__(message)
        self.signal, self.exit_code = signal, 128 + signal


@contextlib.contextmanager
def if_possible(*also: type[Exception]) -> Iterator[None]:
    """Gives up the block on an EvalgateError, or one of the others. A signal still ends the run."""
    try:
        yield
    except Interrupted:
        raise
    except EvalgateError:
        pass
    except also:
        pass


class CaseError(Exception):
    """The target or a scorer failed on one case, which scores 0."""

    partial_output: str | None = None
    was_denied = False  # With HTTP 401 or 403.


class UnsafeCall(CaseError):
    """In an experiment, the model has asked for a tool that must not be run."""


class Unjudged(Exception):
    """A judge answered, but gave no verdict that can be used."""

    def __init__(self, problem: str, *, quoted: str | None = None) -> None:
        super().__init__(problem if quoted is None else f"{problem} in {quoted!r}")
        self.problem = problem


class Skipped(Exception):
    """The case could not be tried, for a reason that says nothing about its quality."""


class SetAside(Skipped):
    """A test was skipped on purpose."""

    def __str__(self) -> str:
        return f"The runner skipped it: {super().__str__()}"


class StaleReplay(Skipped):
    """A live call builds on a replayed reply that the provider has forgotten. Without replay it may work."""


class RefusedProxy(Skipped):
    """A client has refused the proxy's certificate. Its host is tunnelled now, so another try may work."""


class Unavailable(Exception):
    """A rate limit or an outage: worth waiting out."""

    def __init__(
        self,
        message: str,
        *,
        rate_limit: bool = False,
        retry_after: float | None = None,
        stalled: bool = False,
        is_final: bool = False,
    ) -> None:
        super().__init__(message)
        self.is_final = is_final  # The account has no quota or credit left, so waiting will not help.
        self.stalled = stalled  # No answer came at all, so each try costs a whole timeout.
        self.rate_limit = rate_limit
        self.retry_after = retry_after

    @property
    def explanation(self) -> str:
        return f"{'Rate limited' if self.rate_limit else 'Unavailable'}: {self}"


class MachineLimit(Exception):
    """This machine has no open file or process to spare: fewer trials must run at a time."""


def is_machine_limit(error: BaseException) -> bool:
    limits = (errno.EMFILE, errno.ENFILE, errno.EAGAIN, errno.ENOMEM)
    return isinstance(error, MachineLimit) or (isinstance(error, OSError) and error.errno in limits)


def missing_extra(feature: str, extra: str) -> EvalgateError:
    return EvalgateError(
        f"{feature} needs the extra '{extra}'. Install it from a clone of evalgate with "
        f"pip install '.[{extra}]', or give the action `extras: {extra}`."
    )


def missing_program(name: str, remedy: str) -> EvalgateError:
    if "EVALGATE_IN_CONTAINER" in os.environ:
        remedy = f"The container action has no Node. Use `org/evalgate/host@v1` in its place. {remedy}"
    return EvalgateError(f"The program `{name}` is not on the PATH. {remedy}")
