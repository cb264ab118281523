"""Checks that the base's processes took no code from the change, however that was installed."""

import contextlib
import itertools
import json
import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from evalgate.app.base_commit.dependencies import EditedDependencies, package_key
from evalgate.core.baseline import UnusableBase
from evalgate.process.file_reads import Reads, noting_reads
from evalgate.process.workers import PROGRAMS
from evalgate.process.worktrees import Worktree
from evalgate.util.files.text import beginning_of

MAX_LOOKED_AT = 5000
_SYSTEM_FOLDERS = {Path(name) for name in ("/usr/bin", "/usr/sbin", "/bin", "/sbin")}
_GUARDED = re.compile(rb"#![^\n]*(python|node)|#!/bin/sh\n'''exec'")  # The guard runs within these.
# What libraries keep for themselves is the same whichever commit fetched it.
_OF_LIBRARIES = re.compile(
    r"/(proc|sys|dev)/.*|.*\.(pyc|log|lock)(\.\d+)?|.*/(site-packages|node_modules|nltk_data|data-gym-cache"
    r"|\.?(huggingface|torch|tiktoken.*|chroma|matplotlib|fontconfig|pip|uv|npm|aws|azure|gcloud))/.*"
)
_COMPILED = ("main.go", "Cargo.toml")
INSTALL = (
    "Under `target`, add the line that makes it from the checkout in the way that you do, such as "
    "`build: pip install .` or `build: npm run build`"
)
KEEP_INSIDE = "Keep such files in the repository's folder, or name it under `target.shared`"
PIN = (
    "Under `target`, add the line that installs the dependencies, such as "
    "`build: pip install -r requirements.txt` or `build: npm ci`, or give it to the action as `setup`"
)


def module_names(differing: Iterable[Path]) -> set[str]:
    """The top-level Python packages and modules that hold these files."""
    names = set()
    for path in differing:
        packages = [*itertools.takewhile(lambda each: (each / "__init__.py").exists(), path.parents)]
        packages = packages or [each for each in path.parents[:3] if (each / "__init__.py").exists()]
        names.add(packages[-1].name if packages else path.stem if path.suffix == ".py" else "")
    return names - {"", "sitecustomize", *sys.stdlib_module_names}


def files_in(path: Path) -> Iterator[Path]:
    walked = (Path(parent, name) for parent, _, names in os.walk(path) for name in names)
    return itertools.islice(itertools.chain([path] if path.is_file() else (), walked), MAX_LOOKED_AT)


def program_folders() -> list[Path]:
    """Those on the PATH that a project could install into."""
    folders = (Path(each) for each in os.get_exec_path() if os.path.isabs(each) and os.access(each, os.R_OK))
    return [each for each in dict.fromkeys(folders) if each not in _SYSTEM_FOLDERS and each.is_dir()]


@dataclass
class Guard:
    """What the base must not load, and what it has loaded."""

    tree: Worktree
    differing: Collection[Path]
    tracked: Collection[Path]
    lent: list[Path]  # What both commits use of the checkout.
    since: float  # When this run began.
    changes_turns: Sequence[tuple[float, float]]  # When each of the change's began and ended.
    refused: dict[Path, str] = field(default_factory=dict)  # Installed code that is the change's, with why.
    _reads: Reads = field(default_factory=Reads)
    _watched: dict[Path, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.folder, self._by_size = self.tree.scratch / "guard", dict[int, list[Path]]()
        self._log = self.folder / "noted"
        for path in self.differing:
            if path.is_file() and (size := path.stat().st_size):
                self._by_size.setdefault(size, []).append(path)

    def shown(self, path: Path) -> str:
        return f"`{path.relative_to(self.tree.checkout) if self.tree.checkout in path.parents else path}`"

    def refuse_edited(self, name: str, paths: Iterable[Path], edited: EditedDependencies) -> None:
        """Refuses an installed package if the change has edited its version."""
        if manifest := edited.files.get(package_key(name)):
            why = f"it loaded the change's version of {name}, which {self.shown(manifest)} edits. {PIN}"
            self.refused |= dict.fromkeys(map(Path.resolve, paths), why)

    def refuse_copy(self, path: Path) -> None:
        self.refused[path.resolve()] = (
            f"it loaded {self.shown(path)}, which is made from the change. {INSTALL}"
        )

    def install(self, for_python: Mapping[str, object]) -> dict[str, str]:
        """Writes the guards, and gives the variables that start them in each Python and Node process."""
        self.folder.mkdir(exist_ok=True)
        shutil.copy(PROGRAMS / "base_guard.py", self.folder / "sitecustomize.py")
        shutil.copy(PROGRAMS / "base_guard.cjs", self.folder)
        rules = {
            "log": self._log,
            "checkout": self.tree.checkout,
            "worktree": self.tree.path,
            "lent": self.lent,
            "since": self.since,
        }
        rules |= {"own": [self.tree.scratch, PROGRAMS], "refused": [*self.refused], "sizes": [*self._by_size]}
        (self.folder / "guard.json").write_text(
            json.dumps({**rules, **for_python}, default=str), encoding="utf-8"
        )
        return {"PYTHONPATH": str(self.folder), "NODE_OPTIONS": f'--require "{self.folder}/base_guard.cjs"'}

    def forget(self) -> None:
        self._log.unlink(missing_ok=True)

    def _original_of(self, path: Path) -> Path | None:
        """The change's file that this one is a copy of. A new file may itself be a copy of a library's."""
        for own in self._by_size.get(path.stat().st_size, ()) if path.is_file() else ():
            is_edited = self.tree.moved(own).exists() or own.parts[-2:] == path.parts[-2:]
            may_be_a_copy = is_edited and own != path and os.access(path, os.R_OK)
            if may_be_a_copy and own.read_bytes() == path.read_bytes():
                return own
        return None

    def _why_not(self, path: Path) -> str | None:
        """What is wrong with the base having read this file."""
        if why := next(filter(None, map(self.refused.get, (path, *path.parents))), None):
            return why
        is_of_checkout = self.tree.checkout in path.parents and not any(map(path.is_relative_to, self.lent))
        if is_of_checkout and (path in self.differing or path not in self.tracked):
            return (
                f"it read {self.shown(path)} from the change's checkout. Name that by a path from eval.yml's "
                "folder, or have `target.build` install it. If it is not in git, `target.shared` can name it"
            )
        if original := self._original_of(path):
            return f"it loaded {self.shown(path)}, a copy of the change's {self.shown(original)}. {INSTALL}"
        return None

    def watch(self, named: Iterable[Path]) -> None:
        """Chooses what no program may read: edited files, their copies, and the project's programs."""
        programs = [path for folder in program_folders() for path in folder.iterdir() if path.is_file()]
        programs = [path for path in programs if not path.is_relative_to(self.tree.checkout)]
        others = (
            path for each in named if not each.is_relative_to(self.tree.checkout) for path in files_in(each)
        )
        suspects = (*self.differing, *programs, *others)
        self._watched = {path: why for path in suspects if path.is_file() and (why := self._why_not(path))}
        scripts = {path.stem for path in self.tracked if path.suffix in ("", ".sh", ".rb", ".pl", ".php")}
        compiled = {path.parent.name for path in self.tracked if path.name in _COMPILED}
        for path in (each for each in programs if each.stem in scripts or each.name in compiled):
            start = beginning_of(path)
            is_namesake = path.name in compiled or start.startswith(b"#!")
            if is_namesake and not _GUARDED.match(start) and path.resolve() not in self.tracked:
                self._watched[path] = (
                    f"it ran {self.shown(path)}, which seems to be installed from the change. Start it by a "
                    "path in the repository, and have `target.build` make it there"
                )

    @contextlib.contextmanager
    def watching(self) -> Iterator[None]:
        with noting_reads(self._watched, self._reads):
            yield

    def _noted(self) -> list[list[str]]:
        lines = self._log.read_text(encoding="utf-8").splitlines() if self._log.exists() else ()
        return [json.loads(line) for line in dict.fromkeys(lines) if line.endswith("]")]

    def files(self, kind: Literal["wrote", "fresh"]) -> set[Path]:
        """Those outside its worktree that the base wrote, or that it read after someone had written them."""
        paths = (Path(what) for each, what in self._noted() if each == kind)
        own = (path for path in paths if not _OF_LIBRARIES.fullmatch(str(path)))
        return {path for path in own if not any(map(path.is_relative_to, self.lent))}

    def check(self, *, runs_programs: bool) -> None:
        """Raises UnusableBase. Reads by any process count only where one is started that has no guard."""
        for path in sorted(self.files("fresh") - self.files("wrote")):
            written = path.stat().st_mtime if path.exists() else 0.0
            if any(start <= written <= end for start, end in self.changes_turns):
                raise UnusableBase(
                    f"it read {self.shown(path)}, which the change's run has written. {KEEP_INSIDE}"
                )
        for kind, what in (noted := self._noted()):
            if kind == "missing":
                raise UnusableBase(f"it needs {what}, which the change has removed. {PIN}")
            if why := kind in ("file", "module") and self._why_not(Path(what)):
                raise UnusableBase(why)
            if kind == "module":
                raise UnusableBase(f"it loaded {self.shown(Path(what))} in place of its own. {INSTALL}")
        if runs_programs or ["program", ""] in noted:
            unseen = (path for path in self._reads.unseen if path not in self.differing)
            for path in sorted({*self._reads.read, *unseen}):
                raise UnusableBase(self._watched[path])
