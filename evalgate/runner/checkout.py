"""The state of the files that a run may read, so that a run is resumed only on the same ones."""

import contextlib
import itertools
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

from evalgate.process.commands import SCRIPT_SUFFIXES
from evalgate.process.git import ask_git, commit_of
from evalgate.util import limits
from evalgate.util.files.digests import file_digest
from evalgate.util.values import digest

MAX_FILES = 5000
MAX_BYTES_READ = 32 * limits.MB  # Beyond that, a file is known by its size and time.
_PROMPT_NAME = re.compile(
    r"\.(md|j2|jinja|toml|ya?ml)$|prompt|system|instruction|template|rubric", re.IGNORECASE
)
_NOT_THE_USERS = re.compile(
    r"node_modules|__pycache__|evalgate-out|\.(git|evalgate.*|.*cache|tox|nox|idea|vscode|hypothesis)"
)


def is_source(name: str) -> bool:
    return Path(name).suffix in SCRIPT_SUFFIXES or bool(_PROMPT_NAME.search(name))


class Checkout:
    def __init__(self, root: Path, outputs: Collection[Path]) -> None:
        self._root, self._outputs = root, outputs
        head = commit_of(root)
        self.commit = digest(head, head and ask_git(root, "diff", "--no-ext-diff", "HEAD"))
        self._tracked = set(((head and ask_git(root, "ls-files", "-z", ":/")) or "").split("\0"))
        # Code in the suite's folder may read data anywhere in the project.
        top = head and ask_git(root, "rev-parse", "--show-toplevel")
        self._project = Path(top.strip()) if top else Path.cwd() if root.is_relative_to(Path.cwd()) else root
        self._at_first = self._stamps()

    def _untracked(self) -> Iterator[str]:
        """The files that git does not track: the suite's own first, since only so many are looked at."""
        yield from self._untracked_in(self._root)
        if self._project != self._root:
            yield from self._untracked_in(self._project)

    def _untracked_in(self, top: Path) -> Iterator[str]:
        for parent, folders, names in os.walk(top):
            is_done = Path(parent) == self._root != top
            is_environment = "pyvenv.cfg" in names or "conda-meta" in folders
            is_other_run = {"run.json", "report.json"} <= set(names) and parent != str(self._root)
            folders[:] = sorted(name for name in folders if not _NOT_THE_USERS.fullmatch(name))
            if is_environment or is_other_run or is_done:
                folders.clear()
                continue
            for path in (Path(parent, name) for name in sorted(names) if not name.endswith(".log")):
                name = os.path.relpath(path, self._root)
                if name not in self._tracked and path not in self._outputs:
                    yield name

    def _stamps(self) -> dict[str, tuple[int, int]]:
        """The size and time of each untracked file. An empty one holds no data, and is left out."""
        stamps = {}
        for name in itertools.islice(self._untracked(), MAX_FILES):
            with contextlib.suppress(OSError):
                if (status := (self._root / name).stat()).st_size:
                    stamps[name] = status.st_size, status.st_mtime_ns
        return stamps

    def files(self) -> dict[str, str]:
        """A digest of each file that git does not track, as it was when the run began."""
        digests, room = {}, MAX_BYTES_READ
        for name, stamp in sorted(self._at_first.items(), key=lambda item: item[1][0]):
            room -= stamp[0]
            with contextlib.suppress(OSError):
                digests[name] = file_digest(self._root / name) if room >= 0 else digest(stamp)
        return digests

    def written_since(self) -> list[str]:
        """The data files that have changed while the run went on, and so are its own doing."""
        now, then = self._stamps(), self._at_first
        return [name for name in now | then if now.get(name) != then.get(name) and not is_source(name)]
