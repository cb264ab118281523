"""An event loop whose clock jumps to the next timer, so that waits take no time."""

import asyncio
import selectors
import time
from unittest import mock


class _Jumping(selectors.DefaultSelector):
    now = 1000.0

    def select(self, timeout=None):
        assert timeout is not None, "Nothing is left that could wake the loop."
        self.now += max(timeout, 1e-9)
        return super().select(0)


def in_fake_time(scenario):
    """Runs `scenario(now)`, where `now()` gives the seconds since its start."""
    selector = _Jumping()
    with (
        mock.patch.object(time, "monotonic", lambda: selector.now),
        asyncio.Runner(loop_factory=lambda: asyncio.SelectorEventLoop(selector)) as runner,
    ):
        return runner.run(scenario(lambda: round(selector.now - _Jumping.now, 3)))
