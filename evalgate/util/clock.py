"""The timeout of one attempt: wall-clock time, less the time spent waiting for a provider or for us."""

import asyncio
import contextlib
import math
import time
from collections.abc import Iterator
from types import TracebackType

from evalgate.util.errors import CaseError

TICK_SECONDS = 0.02


class TimedOut(CaseError):
    @classmethod
    def after(cls, seconds: float) -> "TimedOut":
        return cls(f"timed out after {seconds:g} s")


class Clock:
    def __init__(self, seconds: float, clocks: "Clocks") -> None:
        self._seconds, self._clocks = seconds, clocks
        self._timeout: asyncio.Timeout | None = None
        self._started = time.monotonic()
        self._pauses = 0
        self._paused_at = 0.0
        self._waited = 0.0
        self._excused_until = 0.0
        self._not_before: list[float] = []

    async def __aenter__(self) -> "Clock":
        self._started = time.monotonic()
        self._timeout = await asyncio.Timeout(None).__aenter__()
        self._clocks.watch(self)
        return self

    async def __aexit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        timeout, self._timeout = self._timeout, None
        assert timeout
        self._clocks.running.discard(self)
        try:
            await timeout.__aexit__(kind, error, traceback)
        except TimeoutError:
            raise TimedOut.after(self._seconds) from None

    @property
    def elapsed(self) -> float:
        return max(0.0, time.monotonic() - self._started - self._waited)

    def excuse(self, since: float) -> None:
        """Takes the time from `since` until now off the clock. Overlapping waits count once."""
        now = time.monotonic()
        self._waited += now - max(since, self._excused_until)
        self._excused_until = now

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self._pauses += 1
        if self._pauses == 1:
            self._paused_at = time.monotonic()
        try:
            yield
        finally:
            self._pauses -= 1
            if not self._pauses:
                self.excuse(self._paused_at)

    @contextlib.contextmanager
    def awaiting_provider(self) -> Iterator[None]:
        """Gives a call at least half the timeout, to tell a slow agent from a provider that hangs."""
        until = time.monotonic() + self._seconds / 2 if self.elapsed < self._seconds else 0.0
        self._not_before.append(until)
        try:
            yield
        finally:
            self._not_before.remove(until)
            if self.seconds_left <= 0:
                self.ring()

    @property
    def seconds_left(self) -> float:
        now = time.monotonic()
        deadline = max([now + self._seconds - self.elapsed, *self._not_before])
        return math.inf if self._pauses else deadline - now

    def ring(self) -> None:
        if self._timeout and not self._timeout.expired():
            self._timeout.reschedule(0)


class Clocks:
    """The clocks of one run, with one timer for all."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.running: set[Clock] = set()
        self._is_ticking = False

    def new(self) -> Clock:
        return Clock(self.seconds, self)

    def watch(self, clock: Clock) -> None:
        self.running.add(clock)
        if not self._is_ticking:
            self._tick()

    def _tick(self) -> None:
        wait = TICK_SECONDS
        for clock in self.running:
            if (left := clock.seconds_left) > 0:
                wait = min(wait, left)
            else:
                clock.ring()
        self._is_ticking = bool(self.running)
        if self._is_ticking:
            asyncio.get_running_loop().call_later(wait, self._tick)

    @contextlib.contextmanager
    def all_paused(self) -> Iterator[None]:
        """Pauses every clock, for work that blocks the event loop and so holds up all attempts."""
        with contextlib.ExitStack() as pauses:
            for clock in self.running:
                pauses.enter_context(clock.paused())
            yield
