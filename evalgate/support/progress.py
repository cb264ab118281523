"""How a run tells of its progress."""


class Watcher:
    """This one says nothing."""

    def begin(self, title: str, total: int) -> None:
        pass

    def advance(self) -> None:
        pass

    def end(self) -> None:
        pass

    def say(self, message: str) -> None:
        pass
