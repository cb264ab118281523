"""The list of the files that a run has written, so that a later run replaces those and no others."""

import hashlib
import json
import os
from pathlib import Path

from evalgate.storage.folder import CASE_FILES, FILES, PARENT
from evalgate.storage.migrations.folders import recognised_files
from evalgate.util.files.text import beginning_of, write_whole
from evalgate.util.values import to_json

MANIFEST = ".evalgate-manifest.json"


def _mark(path: Path) -> str:
    """A digest of a file's beginning, which tells it from another that has taken its name since."""
    return hashlib.sha256(beginning_of(path)).hexdigest()[:16]


def write_manifest(folder: Path) -> None:
    """Writes the manifest of a folder that holds nothing but a run."""
    marks = {name: _mark(folder / name) for name in FILES if (folder / name).is_file()}
    cases = sorted(os.listdir(folder / CASE_FILES)) if (folder / CASE_FILES).is_dir() else []
    write_whole(folder / MANIFEST, [to_json({"files": marks, "cases": cases})])


def own_files(folder: Path) -> set[Path]:
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())
        names = [MANIFEST, *(name for name in FILES if listed["files"].get(name) == _mark(folder / name))]
        own = {folder / name for name in names}
        own |= {folder / CASE_FILES / Path(name).name for name in listed["cases"]}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        own = set(recognised_files(folder))
    return own | {folder / name for name in FILES if folder.resolve().parent.name == PARENT}
