"""Which packages a change adds, removes or pins otherwise, going by its manifests and lockfiles."""

import json
import re
import tomllib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from evalgate.process.worktrees import Worktree
from evalgate.util.values import Json

PYTHON_FILES = re.compile(
    r"(.*/)?(.*(requirements|constraints)[^/]*(/[^/]*)?\.(txt|in)|pyproject\.toml|setup\.(py|cfg)"
    r"|(uv|poetry|pdm|pixi)\.lock|Pipfile(\.lock)?|pylock[^/]*\.toml|environment\.ya?ml)"
)
NODE_FILES = re.compile(r"(.*/)?((package(-lock)?|npm-shrinkwrap)\.json|(yarn|bun)\.lock|pnpm-lock\.yaml)")
_MANIFESTS = ("pyproject.toml", "package.json")  # Only some of their keys are about dependencies.
_OF_DEPENDENCIES = re.compile(r"(?i).*dependenc.*|overrides|resolutions|sources")
_OF_ENTRY_POINTS = re.compile(r"(gui-)?scripts|entry-points|plugins")
_NAME = re.compile(r"(?:@[\w.-]+/)?[\w.-]+")
_Entry = tuple[str, ...]


def package_key(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _leaves(value: Json, keys: _Entry = ()) -> Iterator[_Entry]:
    """Each value with the keys that lead to it. An item of a list goes by its `name`, if it has one."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, (*keys, key))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, (*keys, str(item.get("name", ""))) if isinstance(item, dict) else keys)
    else:
        yield *keys, str(value)


def _entries(path: Path, keys: re.Pattern[str] = _OF_DEPENDENCIES) -> set[_Entry]:
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.is_file() else ""
    for parse in (json.loads, tomllib.loads):
        try:
            leaves = {*_leaves(parse(text))}
        except ValueError:
            continue
        is_manifest = path.name in _MANIFESTS
        return {each for each in leaves if not is_manifest or any(map(keys.fullmatch, each[:-1]))}
    return {(" ".join(re.sub(r"(^|\s)#.*", "", line).split()),) for line in text.splitlines()}


def _names(entries: Iterable[_Entry]) -> set[str]:
    """Every word that could be a package's name."""
    return {package_key(name) for entry in entries for text in entry for name in _NAME.findall(text)}


@dataclass(frozen=True)
class EditedDependencies:
    files: dict[str, Path]  # By the key of each package, a file that edits it.
    removed: set[str]
    entry_points: bool  # Whether it has removed one, or pointed it elsewhere.

    @classmethod
    def of(cls, kind: re.Pattern[str], differing: Iterable[Path], tree: Worktree) -> "EditedDependencies":
        files, before, now = dict[str, Path](), set[str](), set[str]()
        entry_points = False
        for path in differing:
            if kind.fullmatch(path.relative_to(tree.checkout).as_posix()):
                old, new = _entries(tree.moved(path)), _entries(path)
                files |= dict.fromkeys(_names(old ^ new), path)
                before, now = before | _names(old - new), now | _names(new)
                if path.name == "pyproject.toml":
                    entry_points |= not _entries(tree.moved(path), _OF_ENTRY_POINTS) <= _entries(
                        path, _OF_ENTRY_POINTS
                    )
        return cls(files, before - now, entry_points)
