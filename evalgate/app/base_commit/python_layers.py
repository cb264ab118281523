"""Gives the base commit Python environments of its own, on top of those that the change runs in."""

import json
import os
import shutil
import subprocess
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote, urlparse

from evalgate.process.workers import PROGRAMS
from evalgate.process.worktrees import Worktree
from evalgate.util.files.text import beginning_of
from evalgate.util.values import Json

LAYER_SECONDS = 120
MAX_COMPARED = 30  # Files of one package.


@dataclass(frozen=True)
class Layer:
    """A virtual environment for the base, which sees the packages of the one below it."""

    folder: Path
    below: Json  # What layer_main.py says of that one.

    @property
    def python(self) -> Path:
        return self.folder / "bin/python"

    def furnish(self, guard: Path) -> None:
        """Has it run the guard however it is started, and install into itself."""
        start = f"import runpy; runpy.run_path({str(guard)!r})\n"
        Path(self.below["site"], "zzz_guard.pth").write_text(start, encoding="utf-8")
        if any(each["name"] == "pip" for each in self.below["distributions"]):
            for name in ("pip", "pip3"):
                _write_script(
                    self.folder / "bin" / name, f'#!/bin/sh\nexec "{self.python}" -m pip "$@"\n'.encode()
                )

    def copy_programs(self) -> None:
        """For a target that starts them by a path such as .venv/bin/pytest."""
        below = Path(self.below["prefix"])
        for program in (below / "bin").iterdir():
            if not os.path.lexists(place := self.folder / "bin" / program.name):
                if beginning_of(program).startswith(b"#!"):
                    _write_script(place, program.read_bytes().replace(bytes(below), bytes(self.folder)))
                else:
                    place.symlink_to(program)


def _write_script(path: Path, text: bytes) -> None:
    path.write_bytes(text)
    path.chmod(0o755)


def make_layers(pythons: Iterable[str], environments: Sequence[Path], tree: Worktree) -> dict[Path, Layer]:
    """By the folder that each of the Pythons is started from, its layer. One that cannot start has none."""
    found = [shutil.which(each) for each in (*pythons, *(str(each / "bin/python") for each in environments))]
    by_folder = {Path(each).parent.resolve(): each for each in reversed(found) if each}

    def layer(number: int, programs: Path) -> Layer | None:
        is_in_checkout = programs.parent in environments
        folder = tree.moved(programs.parent) if is_in_checkout else tree.scratch / f"python-{number}"
        command = [by_folder[programs], str(PROGRAMS / "layer_main.py"), str(folder)]
        try:
            said = subprocess.run(command, capture_output=True, timeout=LAYER_SECONDS, check=True).stdout
            made = Layer(folder, json.loads(said.splitlines()[-1]))
        except (OSError, subprocess.SubprocessError, ValueError, IndexError):
            return None
        made.furnish(tree.scratch / "guard/sitecustomize.py")
        if is_in_checkout:
            made.copy_programs()
        return made

    with ThreadPoolExecutor() as threads:
        made = dict(zip(by_folder, threads.map(layer, range(len(by_folder)), by_folder), strict=True))
    return {programs: each for programs, each in made.items() if each}


def _roots(folder: Path, files: Iterable[str]) -> set[Path]:
    """The topmost regular packages and lone modules among a distribution's files."""
    roots = set()
    for path in (folder / name for name in files if name.endswith((".py", ".so"))):
        packages = (
            each for each in path.parents if folder in each.parents and (each / "__init__.py").exists()
        )
        roots.add([path, *packages][-1])
    return {root for root in roots if not root.name.startswith(("__editable__", "_editable"))}


def _files_of(root: Path) -> list[Path]:
    every = [root, *root.rglob("*")] if root.is_dir() else [root]
    return [path for path in every if path.is_file() and "__pycache__" not in path.parts]


class InstalledCode:
    """The copies of the checkout's Python code that an environment holds."""

    def __init__(self, tree: Worktree, tracked: Iterable[Path]) -> None:
        self._tree = tree
        self._by_name: dict[str, list[Path]] = defaultdict(list)
        for path in tracked:
            self._by_name[path.name].append(path)
        self.copies: dict[Path, Path] = {}  # From each to its source in the checkout.
        self.without_source: list[Path] = []

    def _source_of(self, root: Path, *, is_from_here: bool) -> Path | None:
        """The folder or module of the checkout that has most of its files."""
        votes = Counter[tuple[Path, bool]]()
        for path in [each for each in _files_of(root) if each.suffix == ".py"][:MAX_COMPARED]:
            parts = path.relative_to(root).parts
            for alike in self._by_name.get(path.name, ()):
                if alike.parts[len(alike.parts) - len(parts) :] == parts and alike.is_file():
                    source = alike.parents[len(parts) - 1] if parts else alike
                    is_same = bool(text := path.read_bytes().strip()) and text == alike.read_bytes().strip()
                    votes[source, is_same] += is_same or (is_from_here and source.name == root.name)
        ranked = sorted((key for key in votes if votes[key]), key=lambda key: (key[1], votes[key]))
        return ranked[-1][0] if ranked else None

    def _is_from_here(self, distribution: Json) -> bool:
        source = Path(unquote(urlparse(distribution["url"]).path))
        return distribution["url"].startswith("file:") and source.resolve().is_relative_to(
            self._tree.checkout
        )

    def add(self, layer: Layer, names: Collection[str]) -> None:
        """Finds them by where they were installed from, and else by the names of the edited packages."""
        for folder in (Path(each).resolve() for each in layer.below["path"]):
            for root in (folder / f"{name}{ending}" for name in names for ending in ("", ".py")):
                source = self._source_of(root, is_from_here=False) if root.exists() else None
                if source and root.resolve() != source:
                    self.copies[root] = source
        for distribution in filter(self._is_from_here, layer.below["distributions"]):
            for root in _roots(Path(distribution["folder"]), distribution["files"]):
                if source := self._source_of(root, is_from_here=True):
                    self.copies[root] = source
                else:
                    self.without_source.append(root)

    def generated(self) -> Iterator[tuple[Path, Path, Path]]:
        """The installed files that a build has made, each between its package and its place in the base."""
        for root, source in self.copies.items():
            for path in _files_of(root):
                if (own := source / path.relative_to(root)) not in self._by_name.get(path.name, ()):
                    yield root, path, self._tree.moved(own)

    def stale(self, differing: Iterable[Path]) -> Iterator[tuple[Path, Path]]:
        """The installed files that lack an edit of the change, each with its source."""
        for own in differing:
            for root, source in self.copies.items():
                if own.is_relative_to(source) and (copy := root / own.relative_to(source)).is_file():
                    old = self._tree.moved(own)
                    if old.is_file() and old.read_bytes() == copy.read_bytes():
                        bytecode = copy.parent.glob(f"__pycache__/{copy.stem}.*")
                        yield from ((each, own) for each in (copy, *bytecode))
