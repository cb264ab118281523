"""Fingerprints the user's code without running it, so that an edit to it is noticed."""

import ast
import contextlib
import functools
import os
import shlex
import subprocess
from collections.abc import Iterator
from pathlib import Path

from evalgate.process.commands import SCRIPT_SUFFIXES
from evalgate.util.files.digests import file_digest
from evalgate.util.values import digest

_WHERE = """
import importlib.util, sys
spec = importlib.util.find_spec(sys.argv[1])
print(next(iter(spec.submodule_search_locations or [spec.origin])))
"""


def _module_file(base: Path, module: str) -> Path | None:
    stem = base.joinpath(*module.split("."))
    candidates = stem.parent / f"{stem.name}.py", stem / "__init__.py"
    return next(filter(Path.is_file, candidates), None)


def _changed_by(statement: ast.stmt) -> Iterator[ast.expr]:
    """What a statement assigns to or mutates, as in `WORDS.append(…)` or `LIMITS["a"] = …`."""
    for node in ast.walk(statement):
        match node:
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                yield method
            case ast.Name() | ast.Attribute() | ast.Subscript() if not isinstance(node.ctx, ast.Load):
                yield node


def _bound_names(statement: ast.stmt) -> set[str]:
    if isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return {statement.name}
    names = set()
    for target in _changed_by(statement):
        while isinstance(target, ast.Attribute | ast.Subscript):
            target = target.value
        if isinstance(target, ast.Name):
            names.add(target.id)
    return names


class _Reach:
    """Collects the source of a name and of all that it uses in the suite's folder.

    Not whole files: a scorer often shares its file with the target, whose edits are no edit to the scorer.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self.seen: set[tuple[Path, str | None]] = set()
        self.sources: set[str] = set()

    def follow(self, path: Path | None, name: str | None) -> None:
        """Collects the source of `name` in this file, or of the whole module if it is None."""
        if path is None or (path, name) in self.seen:
            return
        self.seen.add((path, name))
        data = path.read_bytes()
        try:
            statements = ast.parse(data).body
        except (SyntaxError, ValueError):
            self.sources.add(file_digest(path))
            return
        lines = data.splitlines()
        for statement in statements:
            defines = name is None or name in _bound_names(statement)
            if defines:
                first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
                self.sources.add(b"\n".join(lines[first - 1 : statement.end_lineno]).decode(errors="replace"))
            elif isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
                continue
            for node in ast.walk(statement):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    self.follow_import(path, node, None if defines else name)
                elif defines and isinstance(node, ast.Name):
                    self.follow(path, node.id)

    def follow_import(self, path: Path, node: ast.Import | ast.ImportFrom, wanted: str | None) -> None:
        for alias in node.names:
            if wanted not in (None, alias.asname or alias.name.split(".")[0]) and alias.name != "*":
                continue
            if isinstance(node, ast.Import):
                self.follow(_module_file(self.root, alias.name), None)
                continue
            base = path.parents[min(node.level, len(path.parents)) - 1] if node.level else self.root
            self.follow(_module_file(base, node.module or ""), wanted if alias.name == "*" else alias.name)
            self.follow(_module_file(base, f"{node.module or ''}.{alias.name}"), None)


def function_source(root: Path, function: str) -> list[str]:
    module, _, attributes = function.partition(":")
    reach = _Reach(root)
    reach.follow(_module_file(root, module.removesuffix(".py")), attributes.split(".")[0])
    return sorted(reach.sources)


def function_digest(root: Path, function: str) -> str:
    return digest(function_source(root, function))


def command_digest(root: Path, command: str | list[str]) -> str:
    """A digest of the scripts in the suite's folder that the command names."""
    words = command
    if isinstance(command, str):
        try:
            words = shlex.split(command)
        except ValueError:
            words = command.split()
    digests = []
    for word in words:
        path = root / word.replace("${EVALGATE_ROOT}/", "").replace("$EVALGATE_ROOT/", "")
        with contextlib.suppress(OSError, ValueError):
            is_script = path.suffix in SCRIPT_SUFFIXES or path.stat().st_mode & 0o111
            if is_script and path.is_relative_to(root) and path.is_file():
                digests.append(file_digest(path))
    return digest(digests)


@functools.cache
def _import_folder(package: str, root: Path, interpreter: str, _path_variable: str | None) -> Path | None:
    """The folder that the interpreter would import the package from. Nothing of the package is run."""
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        asked = [interpreter, "-c", _WHERE, package]
        said = subprocess.run(asked, cwd=root, capture_output=True, text=True, timeout=60).stdout
        return Path(said.strip()).parent if said.strip() else None
    return None


def installed_digest(root: Path, function: str, interpreter: str) -> str | None:
    """As `function_digest`, for one that is not in the suite's folder."""
    module = function.partition(":")[0].removesuffix(".py")
    if _module_file(root, module):
        return None
    folder = _import_folder(module.partition(".")[0], root, interpreter, os.environ.get("PYTHONPATH"))
    return function_digest(folder, function) if folder else None
