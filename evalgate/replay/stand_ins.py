"""Values that are new in each run, and the fixed names that stand for them in keys and recordings."""

import re
from collections.abc import Iterator
from pathlib import Path

from evalgate.replay.volatile import Volatile
from evalgate.util.values import Json

ROOM = "/evalgate-cleanroom"
SESSION = "evalgate-session-id"
GATEWAY, SERVED = "http://evalgate-gateway", "evalgate-served-port"
MARK = "evalgate-"  # Every name holds it.
SHORTEST_ECHO = 6  # A shorter value is in a reply by chance.
_NUMBERED = re.compile(r"<evalgate-ignored-[a-z]+>")
_AS_LETTERS = str.maketrans("0123456789", "abcdefghij")  # So that no pattern for digits matches a name.


def names_for_rooms(*rooms: Path) -> dict[str, str]:
    """Maps each cleanroom's path to ROOM, also in the dashed forms that coding agents name folders by."""
    dashed = (re.sub(signs, "-", str(room)) for room in rooms for signs in ("[^A-Za-z0-9]", "/"))
    return dict.fromkeys(map(str, rooms), ROOM) | dict.fromkeys(dashed, ROOM.replace("/", "-"))


def names_for_port(port: str) -> dict[str, str]:
    return {f"{host}:{port}": f"{host}:{SERVED}" for host in ("127.0.0.1", "localhost")}


class StandIns(dict[str, str]):
    """Maps the values that evalgate made up to their fixed names. A name is restored to its first value."""

    def hide(self, text: str) -> str:
        for value, name in self.items():
            text = text.replace(value, name)
        return text

    def restore(self, text: str) -> str:
        for value, name in self.items():
            text = text.replace(name, value)
        return text


class IgnoredValues:
    """What `record.ignore` matches in one attempt. Values are numbered as they appear, so two stay two."""

    def __init__(self, volatile: Volatile) -> None:
        self._volatile = volatile
        self._names: dict[str, str] = {}
        self._replied: set[str] = set()

    def __iter__(self) -> Iterator[str]:
        return (value for value in self._names if len(value) >= SHORTEST_ECHO)

    def _name_for(self, value: str) -> str:
        if value in self._replied or MARK in value:
            return value
        number = str(len(self._names)).translate(_AS_LETTERS)
        return self._names.setdefault(value, f"<evalgate-ignored-{number}>")

    def in_key(self, value: Json) -> Json:
        return self._volatile.replaced(value, self._name_for)

    def note_reply(self, said: Json) -> None:
        """Exempts the values that a reply brings up: they are replayed with it, and so have to match."""

        def note(value: str) -> str:
            self._replied |= {value} - self._names.keys()
            return value

        self._volatile.replaced(said, note)

    def hide(self, text: str) -> str:
        for value in sorted((value for value in self if value in text), key=len, reverse=True):
            text = re.sub(rf"(?<![A-Za-z\d]){re.escape(value)}(?![a-z\d])", self._names[value], text)
        return text

    def restore(self, text: str) -> str:
        values = {name: value for value, name in self._names.items()}
        return _NUMBERED.sub(lambda name: values.get(name[0], name[0]), text)
