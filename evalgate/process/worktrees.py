"""Temporary git worktrees, which the next run removes if this one is killed."""

import contextlib
import fcntl
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from evalgate.process.git import ask_git, git

PREFIX = "evalgate-base-"
_LOCK = ".in-use"  # Beside the worktree. The lock on it ends with its process.


@contextlib.contextmanager
def temporary_worktree(top: Path, commit: str) -> Iterator[Path]:
    with (
        tempfile.TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True) as scratch,
        Path(scratch, _LOCK).open("w") as lock,
    ):
        fcntl.flock(lock, fcntl.LOCK_EX)
        tree = Path(scratch).resolve() / top.name
        git(top, "worktree", "add", "--quiet", "--detach", str(tree), commit)
        try:
            yield tree
        finally:
            ask_git(top, "worktree", "remove", "--force", str(tree))


def _is_in_use(scratch: Path) -> bool:
    try:
        with (scratch / _LOCK).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return scratch.exists() or not isinstance(error, FileNotFoundError)
    return False


def remove_abandoned_worktrees(folder: Path) -> None:
    for line in (ask_git(folder, "worktree", "list", "--porcelain") or "").splitlines():
        tree = Path(line.removeprefix("worktree "))
        is_ours = line.startswith("worktree ") and tree.parent.name.startswith(PREFIX)
        if is_ours and not _is_in_use(tree.parent):
            shutil.rmtree(tree.parent, ignore_errors=True)
            ask_git(folder, "worktree", "remove", "--force", "--force", str(tree))
