"""Where a recording is looked for: in earlier runs, and in the local store."""

import contextlib
import math
import os
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeAlias

from evalgate.core.run import Transcripts
from evalgate.core.usage import RecordingLines, Source
from evalgate.storage.recordings import Recording, key_variables_of
from evalgate.util import limits
from evalgate.util.files.text import make_ignored_folder, write_whole

CacheMode: TypeAlias = Literal["use", "refresh", "only", "off"]


Found: TypeAlias = tuple[Recording, str, Source]  # With its line, and where it came from.
CHECK_LENGTH = 20  # A line ends with the digest of its reply.


class Store:
    """The local cache of recordings. It has a file for each, so that runs can share it without a lock."""

    def __init__(self, cache_folder: Path, limit: int = limits.STORE_BYTES) -> None:
        self._cache_folder, self._limit = cache_folder, limit
        self._folder = cache_folder / "recordings"
        self._written, self._noted = False, set[str]()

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

    def key_variables(self) -> list[str]:
        with contextlib.suppress(OSError):
            return os.listdir(self._cache_folder / "key-variables")
        return []

    def note_key_variables(self, names: Collection[str]) -> None:
        """Keeps each name as an empty file, so that no run need read every recording for them."""
        for name in {*names} - self._noted:
            self._noted.add(name)
            with contextlib.suppress(OSError):
                (self._cache_folder / "key-variables").mkdir(exist_ok=True)
                (self._cache_folder / "key-variables" / name).touch()

    def remove(self, key: str) -> None:
        with contextlib.suppress(OSError):
            os.unlink(self._folder / f"{key}.json")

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
    """The recordings that a run may replay. The baseline's come first, so an unchanged call has its reply."""

    mode: CacheMode
    store: Store | None = None
    baseline: RecordingLines = field(default_factory=dict)
    earlier: RecordingLines = field(default_factory=dict)  # From an earlier push to the same pull request.
    replayed: RecordingLines = field(default_factory=dict)  # Of a run to reproduce. They come first.
    experiments: RecordingLines = field(default_factory=dict)  # Those of that earlier push.
    transcripts: Transcripts | None = None  # The baseline's, to explain a miss.
    fresh_since: float = -math.inf  # Older replies are asked for again.
    undated: float = 0.0  # The time of those that have none.
    # By case, what its keys are mixed with. Calls that `baseline` lacks are then never a stored run's.
    salts: Mapping[str, str] = field(default_factory=dict)

    def _lines(self, key: str) -> Iterator[tuple[str | None, Source]]:
        if key in self.replayed:
            line, own = self.replayed[key].get(), self.baseline.get(key)
            yield line, "baseline" if own and own.get()[-CHECK_LENGTH:] == line[-CHECK_LENGTH:] else "cache"
        if key in self.baseline:
            yield self.baseline[key].get(), "baseline"
        if key in self.earlier:
            yield self.earlier[key].get(), "cache"
        if self.store:
            yield self.store.get(key), "cache"

    def find(self, key: str) -> Found | None:
        """The recording for a key, if it may be replayed. An aged one serves only if there is no other."""
        aged = None
        for line, source in self._lines(key) if self.mode in ("use", "only") else ():
            if line and (recording := Recording.from_line(line, key)):
                if recording.made is None:
                    recording = replace(recording, made=self.undated)
                    line = recording.as_line()
                if not self.is_aged(recording):
                    return recording, line, source
                aged = aged or (recording, line, source)
        return aged

    def key_variables(self) -> set[str]:
        """Those that gave any of the recorded calls a credential."""
        lines = (
            line.get() for each in (self.replayed, self.baseline, self.earlier) for line in each.values()
        )
        return {name for line in lines for name in key_variables_of(line)}.union(
            self.store.key_variables() if self.store else ()
        )

    def is_aged(self, recording: Recording) -> bool:
        return (recording.made or 0.0) < self.fresh_since

    def find_and_move(self, old_key: str, key: str) -> Found | None:
        """Finds a recording under a former key, and moves it to the new key in the store."""
        if not (found := self.find(old_key)):
            return None
        recording = replace(found[0], key=key)
        if self.store:
            self.store.put(key, recording.as_line())
            self.store.remove(old_key)
        return recording, recording.as_line(), found[2]
