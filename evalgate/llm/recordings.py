"""Model replies by the key of their request: a baseline's file of them, and the local store."""

import contextlib
import json
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal, TypeAlias

from evalgate.core import limits
from evalgate.core.spool import fetch, park
from evalgate.core.values import Json, digest, to_json
from evalgate.files.text import make_ignored_folder, write_whole

CacheMode: TypeAlias = Literal["use", "refresh", "only", "off"]

FORMAT = 1
KEY_LENGTH = 40

_KEY = re.compile(rf'\{{"key": "([0-9a-f]{{{KEY_LENGTH}}})"')


@dataclass(frozen=True)
class Recording:
    key: str
    body: str
    seconds: float
    list_price: float | None

    def as_line(self) -> str:
        fields = asdict(self)
        return to_json({**fields, "format": FORMAT, "check": digest(fields)})

    @classmethod
    def from_line(cls, line: str, key: str) -> "Recording | None":
        """None if it is damaged."""
        with contextlib.suppress(ValueError, TypeError, KeyError, RecursionError):
            stored = json.loads(line)
            recording = cls(key, stored["body"], stored["seconds"], stored["list_price"])
            if stored["format"] == FORMAT and stored["check"] == digest(asdict(recording)):
                return recording
        return None


def read_recordings(path: Path | None) -> dict[str, Json]:
    """The parked lines of a recordings file, by key."""
    if path is None or not path.is_file():
        return {}
    with path.open(encoding="utf-8", errors="replace") as lines:
        return {found[1]: park(line.rstrip("\n")) for line in lines if (found := _KEY.match(line))}


def dump_recordings(recordings: dict[str, Json]) -> Iterator[str]:
    return (fetch(recordings[key]) + "\n" for key in sorted(recordings))


class Store:
    """One file a recording, so that runs can share it without a lock."""

    def __init__(self, cache_folder: Path, limit: int = limits.STORE_BYTES) -> None:
        self._cache_folder, self._limit = cache_folder, limit
        self._folder = cache_folder / "recordings"
        self._written = False

    def get(self, key: str) -> str | None:
        path = self._folder / f"{key}.json"
        try:
            line = path.read_text(encoding="utf-8")
        except (OSError, ValueError):
            return None
        with contextlib.suppress(OSError):
            os.utime(path)
        return line

    def put(self, key: str, line: str) -> None:
        # A cache that cannot be written costs money next time, but is no reason to lose this run.
        with contextlib.suppress(OSError):
            if not self._written:
                make_ignored_folder(self._cache_folder)
                self._folder.mkdir(exist_ok=True)
                self._written = True
            write_whole(self._folder / f"{key}.json", [line])

    def trim(self) -> None:
        """Drops the recordings that were used longest ago, down to the limit."""
        if not self._written:
            return
        with contextlib.suppress(OSError):
            size = 0
            for entry in sorted(os.scandir(self._folder), key=lambda each: -each.stat().st_mtime_ns):
                size += entry.stat().st_size
                if size > self._limit:
                    os.unlink(entry)


@dataclass
class Recordings:
    """The baseline's come first, so that a call that did not change has the baseline's very reply."""

    mode: CacheMode
    baseline: dict[str, Json]
    earlier: dict[str, Json]  # From an earlier push to the same pull request.
    store: Store | None

    def find(self, key: str) -> Iterable[tuple[Recording, str, Literal["baseline", "cache"]]]:
        if self.mode not in ("use", "only"):
            return
        for source, place in (("baseline", self.baseline), ("cache", self.earlier), ("cache", self.store)):
            line = fetch(place.get(key)) if place else None
            if line and (recording := Recording.from_line(line, key)):
                yield recording, line, "baseline" if source == "baseline" else "cache"
