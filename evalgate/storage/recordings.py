"""recordings.jsonl: a model's reply a line, under the key of its request."""

import contextlib
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.core.usage import RecordingLines
from evalgate.util.spool import Spool
from evalgate.util.values import digest, to_json

FORMAT = 1
KEY_LENGTH = 40

_UNCHECKED = ("made", "flex", "key_variables")  # Added since 1.0.
_KEY_VARIABLES = re.compile(r'"key_variables": \[([^]]*)')
_KEY = re.compile(rf'\{{"key": "([0-9a-f]{{{KEY_LENGTH}}})"')


@dataclass(frozen=True)
class Recording:
    key: str
    body: str
    seconds: float
    list_price: float | None
    made: float | None = None  # Seconds since 1970. Up to 1.1 it was not stored.
    flex: bool = False
    key_variables: list[str] = field(default_factory=list)  # Those that gave the call its credentials.

    def as_line(self) -> str:
        stored = {name: value for name, value in vars(self).items() if value is not False and value != []}
        return to_json(stored | {"format": FORMAT, "check": self._check})

    @property
    def _check(self) -> str:
        return digest({name: value for name, value in vars(self).items() if name not in _UNCHECKED})

    @classmethod
    def from_line(cls, line: str, key: str) -> "Recording | None":
        """Reads a line of recordings.jsonl. None if it is damaged."""
        with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
            stored = json.loads(line)
            made, flex = stored.get("made") and float(stored["made"]), bool(stored.get("flex"))
            variables = [*stored.get("key_variables", ())]
            recording = cls(
                key, stored["body"], stored["seconds"], stored["list_price"], made, flex, variables
            )
            if stored["format"] == FORMAT and stored["check"] == recording._check:
                return recording
        return None


def key_variables_of(line: str) -> list[str]:
    """As `Recording.from_line` would give them, without reading the reply."""
    found = _KEY_VARIABLES.search(line[-1000:])
    return re.findall(r"\w+", found[1]) if found else []


def read_recordings(path: Path | None) -> RecordingLines:
    if path is None or not path.is_file():
        return {}
    spool = Spool()
    with path.open(encoding="utf-8", errors="replace") as lines:
        return {found[1]: spool.park(line.rstrip("\n")) for line in lines if (found := _KEY.match(line))}


def dump_recordings(recordings: RecordingLines) -> Iterator[str]:
    return (recordings[key].get() + "\n" for key in sorted(recordings))
