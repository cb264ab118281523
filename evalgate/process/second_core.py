"""Does work that only writes files on another core, while this process goes on."""

import contextlib
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def meanwhile(work: Callable[[], None], *, is_worth_it: bool) -> Iterator[None]:
    """Runs `work` in a fork during the block. If that fails, it runs here afterwards, where it can raise."""
    pid, is_done = None, False
    can_wait = signal.getsignal(signal.SIGCHLD) is not signal.SIG_IGN
    if is_worth_it and can_wait and sys.platform == "linux" and threading.active_count() == 1:
        with contextlib.suppress(OSError):
            pid = os.fork()
    if pid == 0:
        try:
            work()
            is_done = True
        finally:
            os._exit(0 if is_done else 1)
    try:
        yield
        if pid:
            is_done, pid = os.waitpid(pid, 0)[1] == 0, None
    finally:
        if pid:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
    if not is_done:
        work()
