"""How a run tells of its progress."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar


class Watcher:
    """Receives a run's progress. This base class shows nothing."""

    @contextlib.contextmanager
    def stage(self, title: str, total: int) -> Iterator[Callable[[], None]]:
        """Opens a stage of `total` steps, and yields the function to call after each."""
        yield lambda: None

    def say(self, message: str) -> None:
        pass


current_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)  # Of the run in progress.
