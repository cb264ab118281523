"""How a run tells of its progress."""

import contextlib
from collections.abc import Callable, Iterator


class Watcher:
    """This one says nothing."""

    @contextlib.contextmanager
    def stage(self, title: str, total: int) -> Iterator[Callable[[], None]]:
        """Gives what is to be called after each step."""
        yield lambda: None

    def say(self, message: str) -> None:
        pass
