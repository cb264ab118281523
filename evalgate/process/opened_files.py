"""The data that a Python scorer has read. A change to it is an edit of the scorer."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from evalgate.process.git import ask_git, commit_of, git
from evalgate.process.source_digest import function_source
from evalgate.util.files.digests import file_digest
from evalgate.util.files.text import is_within


def digests_of(root: Path, names: Iterable[str]) -> dict[str, str]:
    """Each file's digest. Empty if it is gone, or outside the project, since a baseline may name any path."""
    top = Path(ask_git(root, "rev-parse", "--show-toplevel") or root)
    paths = {name: root / name for name in sorted(names)}
    return {
        name: file_digest(path) if path.is_file() and is_within(path, top) else ""
        for name, path in paths.items()
    }


def data_read(root: Path, function: str, opened: Mapping[str, bool], started: float) -> dict[str, str]:
    """The digests of a scorer's data files. `opened` says of each path whether only the import read it.

    A file that the run has written, or that git does not track, is rather the target's output. What the
    import reads may be the target's prompt, unless the scorer's own source names it.
    """
    source, names = "\n".join(function_source(root, function)), []
    for name, at_import in opened.items():
        path = Path(name)
        names_it = path.name in source or re.search(rf"""["'/]{re.escape(path.parent.name)}["'/]""", source)
        if at_import and source and not names_it:
            continue
        if path.is_file() and path.stat().st_mtime < started and "site-packages" not in path.parts:
            names.append(os.path.relpath(path, root))
    if names and commit_of(root):
        names = [*set(names).intersection(git(root, "ls-files", "-z", ":/").split("\0"))]
    return {name: mark for name, mark in digests_of(root, names).items() if mark} if names else {}
