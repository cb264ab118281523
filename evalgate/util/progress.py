"""How a run tells of its progress."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar


class Watcher:
    """This one says nothing."""

    @contextlib.contextmanager
    def stage(self, title: str, total: int) -> Iterator[Callable[[], None]]:
        """Gives what is to be called after each step."""
        yield lambda: None

    def say(self, message: str) -> None:
        pass


current_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)  # Of the run in progress.
