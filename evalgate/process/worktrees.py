"""Temporary git worktrees, which the next run removes if this one is killed."""

import contextlib
import fcntl
import itertools
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.process.git import ask_git, fetched_commit, git, git_paths, submodules_of
from evalgate.util.files.text import beginning_of

PREFIX = "evalgate-base-"
MAX_NEIGHBOURS = 200
_LOCK = ".in-use"  # In the scratch folder. The lock on it ends with its process.
_LFS_POINTER = b"version https://git-lfs"
_WITH_LFS = ("-c", "filter.lfs.process=git-lfs filter-process", "-c", "filter.lfs.required=true")


@dataclass
class Worktree:
    """Another commit of a checkout, in a folder of its own."""

    checkout: Path
    path: Path
    scratch: Path  # It holds the worktree, and what else is to end with it.
    commits: dict[Path, str] = field(default_factory=dict)  # By the checkout's repositories and submodules.

    def moved(self, path: Path) -> Path:
        """The worktree's counterpart of a path in the checkout."""
        return self.path / path.relative_to(self.checkout)

    def lend(self, path: Path) -> None:
        """Links to something of the checkout's, unless the commit has its own."""
        if not os.path.lexists(place := self.moved(path)):
            place.parent.mkdir(parents=True, exist_ok=True)
            place.symlink_to(path)

    def add(self, repository: Path, commit: str, variables: Mapping[str, str]) -> None:
        """Checks a commit of one of the checkout's repositories out, with its LFS files as pointers."""
        self.commits[repository], tree = commit, str(self.moved(repository))
        adding = ("-c", "checkout.workers=0", "worktree", "add", "--quiet", "--detach")
        git(repository, *adding, tree, commit, **variables, GIT_LFS_SKIP_SMUDGE="1")

    def complete(self, repository: Path, variables: Mapping[str, str]) -> None:
        """Adds the LFS files and the submodules, apart from those that the checkout goes without."""
        tree = self.moved(repository)
        stored = (path.relative_to(tree) for path in git_paths(tree, "ls-files", "-z", ":(attr:filter=lfs)"))
        if wanted := [
            each for each in stored if _is_pointer(tree / each) and not _is_pointer(repository / each)
        ]:
            for path in wanted:
                (tree / path).unlink()
            names = "\0".join(map(str, wanted))
            checking_out = (*_WITH_LFS, "checkout-index", "-z", "--stdin")
            git(tree, *checking_out, stdin=names, **variables, GIT_LFS_SKIP_SMUDGE="0")
        for name, commit in submodules_of(tree).items():
            if (repository / name / ".git").exists():
                self.add(repository / name, fetched_commit(repository / name, commit, variables), variables)
                self.complete(repository / name, variables)
            elif (tree / name).is_dir() and name not in submodules_of(repository):  # The change removes it.
                git(tree, "submodule", "update", "--quiet", "--init", "--recursive", "--", name, **variables)


def _is_pointer(path: Path) -> bool:
    return beginning_of(path).startswith(_LFS_POINTER)


@contextlib.contextmanager
def temporary_worktree(top: Path, commit: str, variables: Mapping[str, str]) -> Iterator[Worktree]:
    """The files that the commit itself holds. `variables` let git fetch those that a partial clone lacks."""
    scratch = Path(tempfile.mkdtemp(prefix=PREFIX)).resolve()
    tree = Worktree(top, scratch / "beside" / (top.name or "top"), scratch)
    with (scratch / _LOCK).open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        try:
            tree.add(top, commit, variables)
            with contextlib.suppress(OSError):  # So that `../data` leads where it does from the checkout.
                beside = [*itertools.islice(top.parent.iterdir(), MAX_NEIGHBOURS)]
                for neighbour in {*beside} - {top, scratch}:
                    (tree.path.parent / neighbour.name).symlink_to(neighbour)
            yield tree
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            for repository in reversed(tree.commits):
                ask_git(repository, "worktree", "remove", "--force", str(tree.moved(repository)))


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
        scratch = next((each for each in tree.parents[:2] if each.name.startswith(PREFIX)), None)
        if line.startswith("worktree ") and scratch and not _is_in_use(scratch):
            shutil.rmtree(scratch, ignore_errors=True)
            ask_git(folder, "worktree", "remove", "--force", "--force", str(tree))
