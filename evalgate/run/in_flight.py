"""Works through a list with a bounded number of items in flight."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable
from typing import Generic, TypeVar

from evalgate.support.errors import CouldNotRun, MachineLimit, is_machine_limit

T = TypeVar("T")

LONGEST_STRETCH = 0.005
TRIES_ALONE, PAUSE_SECONDS = 5, 0.5


class InFlight(Generic[T]):
    """`most` falls whenever the machine has no open file or process to spare."""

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
