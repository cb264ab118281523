"""Fingerprints of files, so that an edit to them is noticed."""

import glob
import hashlib
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from evalgate.util.values import digest

NEVER_COPIED = (".git", ".DS_Store", "__pycache__")


def file_digest(path: Path) -> str:
    """A hash of the file, which is the same for a checkout with Windows line ends."""
    return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]


def data_digest(root: Path, patterns: Iterable[str]) -> str:
    """A hash of the files that the patterns name, with all files in a named folder. Raises ValueError."""
    files: dict[str, str] = {}
    for pattern in patterns:
        names = [pattern] if (root / pattern).exists() else glob.glob(pattern, root_dir=root, recursive=True)
        named = [root / name for name in names]
        paths = [path for each in named for path in (each, *each.rglob("*")) if path.is_file()]
        if not paths:
            raise ValueError(f"no file matches '{pattern}'. Paths start at the folder of eval.yml.")
        files |= {os.path.relpath(path, root): file_digest(path) for path in paths if path.suffix != ".pyc"}
    return digest(files)


def files_digest(places: Mapping[Path, str]) -> str:
    """A digest of files and the names that they are given. Empty without any."""
    digests = {place: data_digest(path.parent, [path.name]) for path, place in places.items()}
    return digest(digests) if digests else ""
