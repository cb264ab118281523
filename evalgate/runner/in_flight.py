"""Works through a list, with as many items in flight as the suite asks for and this machine can have."""

import asyncio
import contextlib
import resource
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, TypeVar

from evalgate.process.code import NamedFunction
from evalgate.suite.suite import Suite
from evalgate.util.errors import CouldNotRun, MachineLimit, is_machine_limit

SPARE_FILES = 48  # For evalgate's own: imports, recordings and the checkpoint.
# A pipe or socket each way, and one that a process or a connection has while it starts.
FILES_PER_PROCESS = 4
MACOS_OPEN_MAX = 10_240  # It may refuse more, although it calls its hard limit infinite.


def max_in_flight(suite: Suite) -> int:
    """What the suite asks for, or fewer if the limit on open files cannot be raised that far."""
    target = suite.target
    own_pools = bool(target.record or suite.in_cleanroom)
    # A function's workers stay between calls. A scorer's program takes the place of the target's.
    functions = {code for code in suite.codes if isinstance(code, NamedFunction)}
    scorers_run = any(each.codes or each.judged for each in suite.scorers)
    processes = 1 + 2 * own_pools + bool(target.setup) + len(functions) + scorers_run
    per_trial = FILES_PER_PROCESS * processes
    wanted = SPARE_FILES + per_trial * suite.settings.in_flight
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= wanted:
        return suite.settings.in_flight
    most = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
    for raised in (min(most, MACOS_OPEN_MAX), most):
        with contextlib.suppress(OSError, ValueError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, raised), hard))
            soft = max(soft, raised)
    return max(1, (soft - SPARE_FILES) // per_trial)


T = TypeVar("T")

LONGEST_STRETCH = 0.005
TRIES_ALONE, PAUSE_SECONDS = 5, 0.5


class InFlight(Generic[T]):
    """Works on up to `most` items at once, and on fewer once open files or processes run out."""

    def __init__(self, most: int, may_go_on: Callable[[], bool], do: Callable[[T], Awaitable[None]]) -> None:
        self.most, self._may_go_on, self._do = most, may_go_on, do
        self._queue: deque[T] = deque()
        self._working = 0

    async def work_through(self, items: Iterable[T]) -> None:
        self._queue = deque(items)
        self._working = min(self.most, len(self._queue))
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(self._working):
                    group.create_task(self._work())
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _work(self) -> None:
        next_pause, tries = 0.0, 0
        while self._queue and self._may_go_on():
            item = self._queue.popleft()
            try:
                await self._do(item)
                tries = 0
            except (OSError, MachineLimit) as error:
                if not is_machine_limit(error):
                    raise
                self._queue.appendleft(item)
                if self._working > 1:
                    self.most = self._working - 1
                    break
                if (tries := tries + 1) == TRIES_ALONE:
                    raise CouldNotRun(f"This machine cannot run even one case at a time: {error}") from None
                await asyncio.sleep(PAUSE_SECONDS)
            # Signals and heartbeats get their turn even if no trial ever waits.
            if time.monotonic() > next_pause:
                await asyncio.sleep(0)
                next_pause = time.monotonic() + LONGEST_STRETCH
        self._working -= 1
