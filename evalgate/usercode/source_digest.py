"""Fingerprints the user's code without running it, so that an edit to it is noticed."""

import ast
import contextlib
import hashlib
import itertools
import os
import re
import shlex
from collections.abc import Iterable, Iterator
from pathlib import Path

from evalgate.core import limits
from evalgate.core.values import digest
from evalgate.system.commands import SCRIPT_SUFFIXES
from evalgate.system.git import ask_git, commit_of

MOST_LOOSE_FILES = 5000
_PROMPT_NAME = re.compile(
    r"\.(md|j2|jinja|toml|ya?ml)$|prompt|system|instruction|template|rubric", re.IGNORECASE
)


def file_digest(path: Path) -> str:
    """The same for a checkout with Windows line ends."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def _module_file(base: Path, module: str) -> Path | None:
    stem = base.joinpath(*module.split("."))
    return next(
        (path for path in (stem.parent / f"{stem.name}.py", stem / "__init__.py") if path.is_file()), None
    )


def _changed_by(statement: ast.stmt) -> Iterator[ast.expr]:
    """Besides assignment, `WORDS.append(…)` and `LIMITS["a"] = …` change what a name stands for."""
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
        """`name` None stands for the whole module."""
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


def function_digest(root: Path, function: str) -> str:
    module, _, attributes = function.partition(":")
    reach = _Reach(root)
    reach.follow(_module_file(root, module.removesuffix(".py")), attributes.split(".")[0])
    return digest(sorted(reach.sources))


def command_digest(root: Path, command: str | list[str]) -> str:
    """Covers the scripts in the suite's folder that the command names."""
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


def _is_source(name: str) -> bool:
    return Path(name).suffix in SCRIPT_SUFFIXES or bool(_PROMPT_NAME.search(name))


def _loose_files(root: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(root):
        is_environment = "pyvenv.cfg" in names or "conda-meta" in folders
        skipped = ("node_modules", "__pycache__", "evalgate-out")
        folders[:] = [] if is_environment else sorted(f for f in folders if f[0] != "." and f not in skipped)
        if "run.json" not in names:  # Else it is an output folder.
            yield from (os.path.relpath(os.path.join(parent, name), root) for name in sorted(names))


def checkout_digest(root: Path, out: Path) -> str:
    """Changes with the checked-out code. Untracked files count only if they look like source."""
    head = commit_of(root)
    names: Iterable[str] = _loose_files(root)
    if head:
        names = (ask_git(root, "ls-files", "--others", "--exclude-standard", "-z") or "").split("\0")
    files, out = {}, out.resolve()
    for name in filter(_is_source, itertools.islice(names, MOST_LOOSE_FILES)):
        path = root / name
        with contextlib.suppress(OSError):
            if not path.is_relative_to(out) and path.is_file() and path.stat().st_size < limits.MB:
                files[name] = file_digest(path)
    return digest(head, head and ask_git(root, "diff", "--no-ext-diff", "HEAD"), files)
