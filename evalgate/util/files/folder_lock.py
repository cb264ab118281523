"""Lets one process at a time write to a folder. The lock ends with its process."""

import contextlib
import fcntl
import os
import time
from collections.abc import Iterator
from contextvars import ContextVar
from pathlib import Path

from evalgate.util.errors import EvalgateError

WAIT_SECONDS, POLL_SECONDS = 10, 0.05
_held: ContextVar[frozenset[Path]] = ContextVar("held", default=frozenset())


def _take(descriptor: int, folder: Path) -> None:
    deadline = time.monotonic() + WAIT_SECONDS
    while time.monotonic() < deadline:
        try:
            return fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(POLL_SECONDS)
        except OSError:  # Some network file systems have no locks.
            return None
    raise EvalgateError(f"Another run is writing to {folder}. Wait for it, or choose another --out.")


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Holds the folder's lock for the block. It is reentrant."""
    with contextlib.ExitStack() as stack:
        if (place := folder.resolve()) not in _held.get():
            descriptor = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, descriptor)
            _take(descriptor, folder)
            stack.callback(_held.reset, _held.set(_held.get() | {place}))
        yield
