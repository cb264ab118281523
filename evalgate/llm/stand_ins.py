"""Values that are new in each run, and the fixed names that stand for them in keys and recordings."""

ROOM = "/evalgate-cleanroom"
SESSION = "evalgate-session-id"


class StandIns:
    def __init__(self) -> None:
        self._names: dict[
            str, str
        ] = {}  # By value. Of several values of one name, the first is the real one.

    def add(self, value: str, name: str) -> None:
        self._names[value] = name

    def hide(self, text: str) -> str:
        for value, name in self._names.items():
            text = text.replace(value, name)
        return text

    def restore(self, text: str) -> str:
        for value, name in self._names.items():
            text = text.replace(name, value)
        return text
