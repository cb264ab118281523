"""Ends every process that a run has started. If the run itself is killed, this is run as a script."""

import contextlib
import os
import signal
import subprocess
import sys
import time

RUN_VARIABLE = "EVALGATE_RUN"  # Each of them inherits it.
GRACE_SECONDS = 3.0


def _marked(mark: str) -> list[int]:
    import psutil

    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.environ().get(RUN_VARIABLE) == mark:
                found.append(process.pid)
    return found


def _signal(pids: list[int], number: int) -> None:
    """Signals the processes' groups, which also hold those that have cleared their environment."""
    groups = set()
    for pid in pids:
        with contextlib.suppress(OSError):
            groups.add(os.getpgid(pid))
    for group in groups - {os.getpgrp()}:
        with contextlib.suppress(OSError):
            os.killpg(group, number)


def end_marked(mark: str) -> None:
    """Sends SIGTERM to the processes with this mark, and kills what is left after a grace period."""
    deadline = time.monotonic() + GRACE_SECONDS
    _signal(left := _marked(mark), signal.SIGTERM)
    while left and time.monotonic() < deadline:
        time.sleep(0.02)
        left = _marked(mark)
    _signal(left, signal.SIGKILL)


def start_reaper(mark: str) -> "subprocess.Popen[bytes]":
    """Starts a shell that ends the marked processes if this one dies without writing it a line."""
    return subprocess.Popen(
        ["/bin/sh", "-c", 'read line || exec "$@"', "sh", sys.executable, "-P", __file__, mark],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        cwd="/",
        start_new_session=True,
    )


if __name__ == "__main__":
    end_marked(sys.argv[1])
