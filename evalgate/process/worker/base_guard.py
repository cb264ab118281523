"""Keeps a Python process of the base commit on the base's code, and notes what it takes from elsewhere.

It is copied to `sitecustomize.py`, beside the `guard.json` that app/base_commit/guard.py writes.
"""

from __future__ import annotations

import importlib.machinery
import importlib.util
import json
import os
import site
import sys
from typing import Any

HERE = os.path.dirname(__file__)
with open(os.path.join(HERE, "guard.json"), encoding="utf-8") as file:
    RULES = json.load(file)
SIZES = set(RULES["sizes"])
_seen: set[tuple[str, str]] = set()


def is_within(path: str, folders: list[str]) -> bool:
    return any(path == folder or path.startswith(folder + os.sep) for folder in folders)


def note(kind: str, what: str) -> None:
    if (kind, what) not in _seen:
        _seen.add((kind, what))
        with open(RULES["log"], "a", encoding="utf-8") as log:
            log.write(json.dumps([kind, what]) + "\n")


def is_the_changes(real: str) -> bool:
    return is_within(real, [RULES["checkout"]]) and not is_within(real, RULES["lent"] + RULES["own"])


def moved(path: str) -> str:
    """The base's counterpart of a path in the checkout, or in an installed copy of it."""
    real = os.path.realpath(path)
    for old, new in RULES["copies"].items():
        if is_within(real, [old]):
            return str(new + real[len(old) :])
    return str(RULES["worktree"] + real[len(RULES["checkout"]) :]) if is_the_changes(real) else path


def note_if_suspect(real: str) -> None:
    is_foreign = os.path.isfile(real) and not is_within(real, RULES["own"])
    if is_foreign and (
        is_the_changes(real) or is_within(real, RULES["refused"]) or os.path.getsize(real) in SIZES
    ):
        note("file", real)


def note_use(path: Any, mode: int) -> None:
    if is_within(real := os.path.realpath(os.fsdecode(path)), RULES["own"]):
        return
    if mode != os.O_WRONLY:
        note_if_suspect(real)
        if os.path.isfile(real) and os.path.getmtime(real) > RULES["since"]:
            note("fresh", real)
    if mode != os.O_RDONLY and not os.path.isdir(real):  # A nameless file opens its folder.
        note("wrote", real)


def on_event(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and isinstance(arguments[0], (str, os.PathLike)):
        note_use(arguments[0], arguments[2] & os.O_ACCMODE)
    elif event == "os.rename":
        note_use(arguments[1], os.O_WRONLY)
    elif event in ("subprocess.Popen", "os.system", "os.exec", "os.posix_spawn"):
        note("program", "")


class BaseCommitFinder:
    """Asks the other finders, and gives the base's counterpart of what they find."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        others = (each for each in sys.meta_path if each is not self and hasattr(each, "find_spec"))
        spec = next(filter(None, (each.find_spec(name, path, target) for each in others)), None)
        if spec is None:
            if name.lower().replace("_", "-") in RULES["removed"]:
                note("missing", name)
            return None
        folders = spec.submodule_search_locations
        if not (spec.has_location and spec.origin):
            if folders and [*map(moved, folders)] != [*folders]:  # A namespace package.
                spec.submodule_search_locations = [*map(moved, folders)]
            return spec
        if (own := moved(spec.origin)) != spec.origin:
            if not os.path.exists(own):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            return importlib.util.spec_from_file_location(name, own)
        note_if_suspect(real := os.path.realpath(spec.origin))
        if name in RULES["modules"] and not is_within(real, RULES["own"]):
            note("module", spec.origin)
        return spec


def run_the_next_sitecustomize() -> None:
    others = [entry for entry in sys.path if entry != HERE]
    if (spec := importlib.machinery.PathFinder.find_spec("sitecustomize", others)) and spec.loader:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


def add_layer() -> None:
    """Puts what the base has installed before the packages of the Python below it."""
    if layer := RULES["layers"].get(os.path.realpath(sys.prefix)):
        at = next((at for at, entry in enumerate(sys.path) if entry.endswith("-packages")), len(sys.path))
        sys.path.insert(at, layer)
        site.addsitedir(layer)


if __name__ == "sitecustomize":
    run_the_next_sitecustomize()
if not hasattr(sys, "_evalgate_guard"):  # A layer's .pth file runs this too, also from within add_layer.
    vars(sys)["_evalgate_guard"] = True
    add_layer()
    sys.addaudithook(on_event)
sys.path[:] = [entry and moved(entry) for entry in sys.path]
sys.meta_path[:] = [
    BaseCommitFinder(),
    *(each for each in sys.meta_path if type(each).__name__ != "BaseCommitFinder"),
]
