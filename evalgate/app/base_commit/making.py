"""Makes a worktree ready to run: with what the checkout lends it, its environments and its build."""

import contextlib
import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from evalgate.app.base_commit.change_files import ChangeFiles
from evalgate.app.base_commit.dependencies import NODE_FILES, PYTHON_FILES, EditedDependencies
from evalgate.app.base_commit.guard import INSTALL, Guard, files_in, module_names, program_folders
from evalgate.app.base_commit.node_modules import (
    is_of_the_workspace,
    lend_node_modules,
    node_modules_beside,
    packages_in,
)
from evalgate.app.base_commit.python_layers import InstalledCode, make_layers
from evalgate.core.baseline import BaseFailed, UnusableBase
from evalgate.process.commands import run_step
from evalgate.process.python_workers import interpreter_for
from evalgate.process.worktrees import Worktree
from evalgate.runner.options import BaselineSources
from evalgate.suite.suite import Suite
from evalgate.targets.base import TargetSettings
from evalgate.util.values import as_items, as_text, first_of, parsed

_INSTALLERS = ("pip", "setuptools", "wheel")
# Where installers put programs. The base's go into a folder of its own.
_PREFIXES = ("npm_config_prefix", "CARGO_INSTALL_ROOT", "PIPX_HOME", "UV_TOOL_DIR")
_PROGRAM_FOLDERS = ("GOBIN", "PIPX_BIN_DIR", "UV_TOOL_BIN_DIR")


@contextlib.contextmanager
def _with_environment(variables: Mapping[str, str]) -> Iterator[None]:
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(variables)
    try:
        yield
    finally:
        os.environ.clear()
        os.environ.update(before)


def _paths_in(*settings: str | list[str] | None) -> list[Path]:
    """The absolute paths that commands and variables name, apart from those that hold all sorts of files."""
    texts = [text for each in settings for text in as_items(each or [])]
    words = re.split(r"""[\s"'=:<>;]+""", " ".join(texts))
    paths = (Path(os.path.expandvars(os.path.expanduser(word))) for word in words)
    broad = (Path.home(), Path(os.environ.get("TMPDIR", "/tmp")), Path("/dev/null"))
    return [each for each in paths if each.is_absolute() and not any(it.is_relative_to(each) for it in broad)]


def _stamps(folders: Iterable[Path], trees: Iterable[Path]) -> dict[Path, int]:
    """When each file in these was last written."""
    entries = (path for folder in folders for path in folder.iterdir())
    listed = (path for path in entries if not path.is_dir() or path.suffix == ".dist-info")
    paths = (*listed, *(path for each in trees for path in files_in(each)))
    return {path: path.lstat().st_mtime_ns for path in paths if path.suffix not in (".pyc", ".log")}


class Workplace:
    """A worktree with all that its processes need, and the guard that watches them."""

    def __init__(self, tree: Worktree, files: ChangeFiles, change: Suite, sources: BaselineSources) -> None:
        self.tree, self._files, self._change, self._sources = tree, files, change, sources
        self.differing = files.differing(tree, sources.git_variables)
        self._in_python = EditedDependencies.of(PYTHON_FILES, self.differing, tree)
        self._in_node = EditedDependencies.of(NODE_FILES, self.differing, tree)
        self._interpreter = interpreter_for(change.root, change.target.interpreter)
        self._layers = make_layers([self._interpreter, "python", "python3"], files.environments, tree)
        self._installed = InstalledCode(tree, files.tracked)
        lent = [*files.lent, *files.environments]
        self.guard = Guard(tree, {*self.differing}, {*files.tracked}, lent, files.listed_at, files.turns)
        self._written: set[Path] = set()
        self._shared: list[Path] = []
        self._variables: dict[str, str] = {}

    @property
    def interpreter(self) -> str:
        layer = self._layers.get(Path(shutil.which(self._interpreter) or "").parent.resolve())
        return str(layer.python) if layer else self._interpreter

    def left_outside(self) -> dict[Path, int]:
        """The files outside the worktree that its build or its trials wrote, with their times."""
        return _stamps((), self._written | self.guard.files("wrote"))

    @property
    def stale(self) -> dict[Path, Path]:
        """From each installed file that lacks the change's edit, and from its bytecode, to its source."""
        return dict(self._installed.stale(self.differing))

    def _lend_node_packages(self) -> None:
        manifests = (path for path in self._files.tracked if path.name == "package.json" and path.is_file())
        own = {as_text(first_of(parsed(path.read_text(errors="replace")), "name")) for path in manifests}
        for folder in node_modules_beside(self._files.tracked, self.tree.checkout):
            lend_node_modules(folder, self.tree)
            self.guard.lent.append(folder)
            for name, package in packages_in(folder):
                if not is_of_the_workspace(package, self.tree.checkout):
                    self.guard.refuse_edited(name, [package], self._in_node)
                    if name in own and self.differing:
                        self.guard.refuse_copy(package)
        for programs in program_folders() if self.differing else ():  # Installed with `npm i -g`.
            for package in (programs.parent / "lib/node_modules" / name for name in own if name):
                if package.is_dir() and not package.is_symlink():
                    self.guard.refuse_copy(package)

    def _refuse_entry_points(self, paths: Iterable[Path]) -> None:
        for path in paths:
            self.guard.refuse_copy(path)
            if path.is_relative_to(self.tree.checkout):  # Its layer has been given a copy.
                self.tree.moved(path).unlink(missing_ok=True)

    def _rules_for_python(self) -> dict[str, object]:
        """What base_guard.py needs besides, to lead imports into the worktree."""
        names, installed = module_names(self.differing), self._installed
        for layer in self._layers.values():
            installed.add(layer, names)
        for layer in self._layers.values():
            for each in layer.below["distributions"]:
                tops = [
                    Path(each["folder"], top) for top in each["tops"] if not top.startswith("__editable__")
                ]
                if each["url"].startswith("file:") and self._in_python.entry_points:
                    self._refuse_entry_points(
                        Path(each["folder"], name).resolve() for name in each["entry_points"]
                    )
                is_own = any(root.is_relative_to(top) for root in installed.copies for top in tops)
                if not (is_own or each["name"] in _INSTALLERS or each["url"].startswith("file:")):
                    self.guard.refuse_edited(each["name"], tops, self._in_python)
                    names -= {top.stem for top in tops}
        for root in installed.without_source if self.differing else ():
            self.guard.refuse_copy(root)
        copies = {str(root): self.tree.moved(source) for root, source in installed.copies.items()}
        layers = {layer.below["prefix"]: layer.below["site"] for layer in self._layers.values()}
        return {
            "copies": copies,
            "modules": [*names],
            "removed": [*self._in_python.removed],
            "layers": layers,
        }

    def _moved(self, value: str) -> str:
        """A variable's value, with each path into the checkout leading into the worktree."""

        def moved(path: Path) -> Path | None:
            real = path.resolve() if path.is_absolute() else path
            return self.tree.moved(real) if real.is_relative_to(self.tree.checkout) else None

        parts = value.split(os.pathsep) if value.startswith("/") or ":/" in value else [value]
        return os.pathsep.join(str(moved(Path(part)) or part) if len(part) < 4096 else part for part in parts)

    def _environment(self, for_guard: Mapping[str, str]) -> dict[str, str]:
        """The job's variables, leading to the worktree, the layers and the guard."""
        variables = {name: self._moved(value) for name, value in os.environ.items()}
        folders = [self.tree.scratch / "own/bin"]
        for each in os.get_exec_path():
            layer = self._layers.get(Path(each).resolve())
            folders += [layer.folder / "bin", Path(each)] if layer else [Path(self._moved(each))]
        variables["PATH"] = os.pathsep.join(map(str, folders))
        active = self._layers.get(Path(os.environ.get("VIRTUAL_ENV", "/none"), "bin").resolve())
        variables |= {"VIRTUAL_ENV": str(active.folder)} if active else {}
        for name, separator in (("PYTHONPATH", os.pathsep), ("NODE_OPTIONS", " ")):
            variables[name] = separator.join(filter(None, [for_guard[name], variables.get(name)]))
        return variables

    def overwrote(self, path: Path) -> UnusableBase:
        return UnusableBase(
            f"it wrote to {self.guard.shown(path)}, which the change uses too. Have `build`, `setup` and the "
            "target write only into the repository and the active virtual environment"
        )

    def _install(self, line: str | list[str], folder: Path, own: Mapping[str, str]) -> str | None:
        """Runs `setup` or `build` so that it installs into the base's own places. Gives how it failed."""
        prefix, layers = self.tree.scratch / "own", self._layers.values()
        variables = {**self._variables, **own, "UV_SYSTEM_PYTHON": "0"}
        variables |= dict.fromkeys(_PREFIXES, str(prefix)) | dict.fromkeys(
            _PROGRAM_FOLDERS, str(prefix / "bin")
        )
        variables |= {"PIP_IGNORE_INSTALLED": "1"} if self._in_python.files else {}
        folders = [*program_folders(), *(Path(site) for layer in layers for site in layer.below["sites"])]
        named = [each for each in _paths_in(line) if not each.is_relative_to(self.tree.checkout)]
        before, named_before = _stamps(folders, self._shared), _stamps((), named)
        failure = run_step(line, folder, variables)
        for path, _ in sorted(before.items() ^ _stamps(folders, self._shared).items()):
            raise self.overwrote(path)
        self._written |= {path for path, _ in _stamps((), named).items() - named_before.items()}
        return failure

    def prepare(self, target: TargetSettings, root: Path) -> None:
        """Lends, installs and builds, for the target as the worktree's eval.yml in `root` has it."""
        tree, guard, change = self.tree, self.guard, self._change
        self._shared = self._files.named_by(change.root, [*change.target.shared, *target.shared])
        outside = (Path(each).expanduser() for each in (*change.target.shared, *target.shared))
        guard.lent += [
            each for each in outside if each.is_absolute() and not each.is_relative_to(tree.checkout)
        ]
        answers = change.target.file and change.root / change.target.file  # Each commit must give its own.
        self._shared = [each for each in self._shared if not (answers and answers.is_relative_to(each))]
        guard.lent += self._shared
        for path in (*self._shared, *self._files.lent):
            tree.lend(path)
        self._lend_node_packages()
        self._variables = self._environment(guard.install(self._rules_for_python()))
        if (setup := self._sources.setup) and (self._in_python.files or self._in_node.files):
            # If it fails, the guard tells whether the base needed what it would have installed.
            here = Path(self._moved(str(Path.cwd())))
            self._install(setup, here if here.exists() else tree.path.parent, {})
            guard.forget()
        commands = getattr(target, "command", None), getattr(getattr(target, "serve", None), "command", None)
        guard.watch(_paths_in(*commands, target.setup, *target.env.values()))
        if build := target.build or change.target.build:
            with self.entered():
                own = target.own_variables() | {"EVALGATE_ROOT": str(root)}
            with guard.watching():
                failure = self._install(build, root, own)
            if failure:
                raise BaseFailed(f"`build` failed there {failure}")
        self._check_generated()
        for folder in self._files.for_logs:
            tree.moved(folder).mkdir(parents=True, exist_ok=True)

    def _check_generated(self) -> None:
        """An installed package may hold files that its build has made from the change's."""
        for root, path, place in self._installed.generated():
            is_built = any(Path(each.below["site"], root.name).exists() for each in self._layers.values())
            if path.name == "_version.py" and not place.exists() and place.parent.is_dir():
                shutil.copy(path, place)
            elif not (place.exists() or is_built):
                raise UnusableBase(f"it lacks {self.guard.shown(path)}, which installing made. {INSTALL}")

    def entered(self) -> contextlib.AbstractContextManager[None]:
        """Processes that are started within this are the base's."""
        return _with_environment(self._variables)
