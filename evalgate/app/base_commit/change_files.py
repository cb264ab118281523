"""The files of the checkout: those in git, those that the change edits, and those that a worktree lacks."""

import functools
import glob
import itertools
import os
import re
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.process.git import ask_git, edited_since, git_paths, submodules_of
from evalgate.process.worktrees import Worktree
from evalgate.storage.folder import REPORT, STATS
from evalgate.util.files.text import beginning_of

MAX_IN_FOLDER = 5000
_ENV_FILE = re.compile(r"\.env(\..*|rc)?|.*\.env|\.npmrc")
_LOG = re.compile(r".*\.log(\..*)?")
_VERSION_FILE = "_version.py"  # A build backend writes it.
# What tools and editors leave behind, and no answer depends on.
_LITTER = re.compile(
    r"__pycache__|node_modules|evalgate-out|.*\.(egg-info|log|pyc|sw[a-p])|.*~|Thumbs\.db|\.coverage.*"
    r"|\.(git|gitignore|evalgate.*|DS_Store|idea|vscode|tox|nox|hypothesis|(pytest|mypy|ruff)_cache)"
)


def is_environment(folder: Path) -> bool:
    return (folder / "pyvenv.cfg").exists() or (folder / "conda-meta").is_dir()


def _repositories(top: Path) -> Iterator[Path]:
    yield top
    for name in submodules_of(top):
        yield from _repositories(top / name) if (top / name / ".git").exists() else ()


@dataclass
class ChangeFiles:
    top: Path
    repositories: list[Path]  # With its submodules.
    results: Path | None
    outside_git: dict[Path, Path] = field(default_factory=dict)  # Each file, with its topmost such folder.
    too_large: list[Path] = field(default_factory=list)  # Folders outside git whose files are not listed.
    new: list[Path] = field(default_factory=list)  # Files of the change that git has not been given yet.
    environments: list[Path] = field(default_factory=list)
    for_logs: list[Path] = field(default_factory=list)  # Folders outside git with nothing else in them.
    lent: list[Path] = field(default_factory=list)  # Files that both commits use without being told to.

    listed_at: float = field(default_factory=time.time)
    turns: list[tuple[float, float]] = field(default_factory=list)  # When the change's trials ran.

    @classmethod
    def of(cls, top: Path, results: Path | None, *, is_committed: bool) -> "ChangeFiles":
        """Lists the checkout. Once the change is committed, no file outside git is part of it.

        `results` is where each commit's runner writes anew.
        """
        files = cls(top, [*_repositories(top)], results and Path(os.path.normpath(results)))
        for repository in files.repositories:
            found: dict[Path, Path] = {}
            for entry in git_paths(repository, "ls-files", "--others", "--directory", "-z"):
                own = [*itertools.islice(files._walk(entry), MAX_IN_FOLDER + 1)]
                files.too_large += [entry] if len(own) > MAX_IN_FOLDER else []
                found |= dict.fromkeys(own[:MAX_IN_FOLDER], entry)
            if found and not is_committed:
                said = ask_git(repository, "check-ignore", "-z", "--stdin", stdin="\0".join(map(str, found)))
                ignored = {*map(Path, (said or "").split("\0"))}
                ignored |= {path for path in found if b"\0" in beginning_of(path)}  # Nobody types these.
                files.new += [path for path in found if path not in ignored]
                found = {path: entry for path, entry in found.items() if path in ignored}
            files.outside_git |= found
        return files

    def _walk(self, path: Path) -> Iterator[Path]:
        is_a_run = (path / REPORT).exists() and (path / STATS).exists()
        if is_a_run or path == self.results or _LITTER.fullmatch(path.name):
            return
        if is_environment(path):
            self.environments.append(path)
        elif path.is_symlink() or not path.is_dir():
            is_lent = _ENV_FILE.fullmatch(path.name) or path.name == _VERSION_FILE
            # A link that leads out of the checkout is to what neither commit has made.
            if is_lent or (path.is_symlink() and not path.resolve().is_relative_to(self.top)):
                self.lent.append(path)
            else:
                yield path
        elif os.access(path, os.R_OK):
            children = sorted(path.iterdir())
            self.for_logs += [path] if all(_LOG.fullmatch(each.name) for each in children) else []
            for child in children:
                yield from self._walk(child)

    @functools.cached_property
    def stand_ins(self) -> dict[Path, Path]:
        """From bytecode, which Python reads in place of its source, to each such source outside git."""
        caches = {path.parent / "__pycache__" for path in self.outside_git if path.suffix == ".py"}
        every = {
            each: cache.with_name(f"{each.name.partition('.')[0]}.py")
            for cache in caches
            for each in cache.glob("*")
        }
        return {each: source for each, source in every.items() if source in self.outside_git}

    @functools.cached_property
    def tracked(self) -> list[Path]:
        return [*self.new, *(path for top in self.repositories for path in git_paths(top, "ls-files", "-z"))]

    def differing(self, tree: Worktree, variables: Mapping[str, str]) -> list[Path]:
        """The files that the change has added, edited or deleted since the worktree's commit."""
        found = [*self.new]
        for top in self.repositories:
            commit = tree.commits.get(top)
            found += edited_since(top, commit, **variables) if commit else git_paths(top, "ls-files", "-z")
        return [path for path in found if not path.is_dir()]

    def named_by(self, root: Path, patterns: list[str]) -> list[Path]:
        """The topmost paths outside git among those that the patterns of `shared` name."""
        names = (name for each in patterns for name in glob.glob(each, root_dir=root))
        named = {Path(os.path.normpath(root / name)) for name in names}
        entries = {*self.outside_git.values()}
        within = {path for path in named if not entries.isdisjoint([path, *path.parents])}
        return sorted(within | {entry for entry in entries if not named.isdisjoint(entry.parents)})
