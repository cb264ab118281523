"""Tells which of some files any process reads. Only Linux can."""

import contextlib
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path

MAX_FILES = 8000  # Each takes one of the user's inotify watches, and at most two places in the queue.


@dataclass
class Reads:
    read: set[Path] = field(default_factory=set)
    unseen: set[Path] = field(default_factory=set)  # Those that could not be watched.


@contextlib.contextmanager
def noting_reads(files: Collection[Path], reads: Reads) -> Iterator[None]:
    """Adds to `reads` those of the files that are read within the block."""
    notifier = None
    if files and sys.platform == "linux":
        from inotify_simple import INotify, flags

        with contextlib.suppress(OSError):
            notifier = INotify()
    if notifier is None:
        reads.unseen.update(files)
        yield
        return
    with notifier:
        watched: dict[int, list[Path]] = {}
        reading = flags.ACCESS | flags.CLOSE_NOWRITE  # The second is for a file that is mapped into memory.
        reads.unseen.update([*files][MAX_FILES:])
        for path in [*files][:MAX_FILES]:
            try:
                watched.setdefault(notifier.add_watch(path, reading | flags.ONESHOT), []).append(path)
            except FileNotFoundError:
                continue
            except OSError:
                reads.unseen.add(path)
        try:
            yield
        finally:
            events = (event for event in notifier.read(timeout=0) if event.mask & reading)
            reads.read.update(path for event in events for path in watched[event.wd])
