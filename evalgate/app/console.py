"""All that a program prints: results on standard output, progress and errors on standard error."""

import contextlib
import functools
import gc
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

from evalgate.core.outcome import Outcome
from evalgate.reporting import terminal
from evalgate.reporting.escaping import for_log
from evalgate.storage.report import summary
from evalgate.util.errors import EvalgateError, Interrupted
from evalgate.util.files.text import shown
from evalgate.util.progress import Watcher
from evalgate.util.redaction import keeping_secrets, redact_json
from evalgate.util.values import Json

SECONDS_BETWEEN_LINES = 15


def show(text: str) -> None:
    print(for_log(text), flush=True)


def tell(text: str) -> None:
    print(for_log(text), file=sys.stderr, flush=True)


def show_json(value: Json) -> None:
    print(json.dumps(redact_json(value), indent=2).replace("##[", "#\\u0023["), flush=True)


def outcome_json(outcome: Outcome) -> dict[str, Json]:
    return summary(outcome.run.report) | (outcome.verdict.as_json() if outcome.verdict is not None else {})


def show_outcome(outcome: Outcome, folder: Path | None, *, as_json: bool = False) -> None:
    tell(f"Report: {shown(folder)}" if folder else "Nothing was written. Name a folder with --out.")
    if as_json:
        show_json(outcome_json(outcome))
    elif sys.stdout.isatty():
        from rich.console import Console

        Console().print(*terminal.rich_parts(outcome), sep="\n")
    else:
        print(terminal.plain(outcome), flush=True)


class _Lines(Watcher):
    @contextlib.contextmanager
    def stage(self, title: str, total: int) -> Iterator[Callable[[], None]]:
        done, told_at = 0, time.monotonic()

        def advance() -> None:
            nonlocal done, told_at
            done += 1
            if time.monotonic() - told_at > SECONDS_BETWEEN_LINES:
                told_at = time.monotonic()
                tell(f"{title}: {done:,} of {total:,}")

        tell(f"{title}: {total:,} to do")
        yield advance

    def say(self, message: str) -> None:
        tell(message)


class _Bar(_Lines):
    @contextlib.contextmanager
    def stage(self, title: str, total: int) -> Iterator[Callable[[], None]]:
        from rich import console, progress

        columns = (title, progress.BarColumn(), progress.MofNCompleteColumn(), progress.TimeElapsedColumn())
        with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
            yield functools.partial(bar.advance, bar.add_task(title, total=total))


def progress() -> Watcher:
    return _Bar() if sys.stderr.isatty() and not os.environ.get("CI") else _Lines()


def as_failure(error: BaseException) -> EvalgateError:
    """Any error as an EvalgateError, so that none ends with exit code 1, which says that a rule failed."""
    if isinstance(error, EvalgateError):
        return error
    if isinstance(error, KeyboardInterrupt):
        return Interrupted(signal.SIGINT)
    if isinstance(error, OSError):
        place = f" ({error.filename})" if error.filename else ""
        return EvalgateError(f"{error.strerror or error}{place}. Check the disk's room and your access.")
    if isinstance(error, MemoryError):
        return EvalgateError("There is not enough memory. Split the suite, or run it in shards.")
    if os.environ.get("EVALGATE_DEBUG"):
        tell("".join(traceback.format_exception(error)))
    return EvalgateError(
        f"A fault in evalgate: {type(error).__name__}: {error}. EVALGATE_DEBUG=1 shows where."
    )


def _interrupt(number: int, _frame: object) -> NoReturn:
    raise Interrupted(number)


@contextlib.contextmanager
def as_program() -> Iterator[None]:
    """Turns whatever goes wrong within into a message and an exit code."""
    signal.signal(signal.SIGTERM, _interrupt)
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:
        signal.signal(signal.SIGHUP, _interrupt)
    # A run keeps nearly all that it allocates, so frequent collections would find nothing.
    gc.set_threshold(100_000, 50, 100)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="replace")  # type: ignore[union-attr]
    with keeping_secrets():
        try:
            yield
        except (Exception, KeyboardInterrupt) as error:
            failure = as_failure(error)
            tell(str(failure) if isinstance(failure, Interrupted) else f"Error: {failure}")
            sys.exit(failure.exit_code)
        finally:
            gc.freeze()  # Spares the interpreter a last walk over everything.
