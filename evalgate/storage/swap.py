"""Puts a new run in the place of an old one. If that is cut off, the next to open the folder finishes it."""

import contextlib
import json
import shutil
from pathlib import Path

from evalgate.storage.folder import CASE_FILES, FILES
from evalgate.storage.manifest import MANIFEST, own_files
from evalgate.util.files.folder_lock import locked
from evalgate.util.files.text import write_whole
from evalgate.util.values import to_json

ASIDE = ".evalgate-partial"  # Within the folder. The new run is written there.
_OUTDATED = "outdated.json"  # The old files that no new one replaces. Once it exists, the new run is whole.


def swap_in(folder: Path) -> None:
    aside = folder / ASIDE
    names = (path.relative_to(folder) for path in own_files(folder))
    write_whole(aside / _OUTDATED, [to_json([str(name) for name in names if not (aside / name).exists()])])
    finish_swap(folder)


def finish_swap(folder: Path) -> None:
    """Each of its steps may be taken twice."""
    aside = folder / ASIDE
    if not (aside / _OUTDATED).exists():
        return
    with locked(folder), contextlib.suppress(FileNotFoundError):  # Another process has finished it.
        for name in map(Path, json.loads((aside / _OUTDATED).read_bytes())):
            if name.parent.name == CASE_FILES or name.name in FILES:
                (folder / (CASE_FILES if name.parent.name else "") / name.name).unlink(missing_ok=True)
        if (aside / CASE_FILES).exists() and any((folder / CASE_FILES).glob("*")):
            for path in (aside / CASE_FILES).iterdir():
                path.replace(folder / CASE_FILES / path.name)
            (aside / CASE_FILES).rmdir()
        for name in (each for each in map(Path, (CASE_FILES, *FILES, MANIFEST)) if (aside / each).exists()):
            (aside / name).replace(folder / name)
        shutil.rmtree(aside)
