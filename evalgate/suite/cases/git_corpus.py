"""Cases that live in another repository, at a pinned ref."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from evalgate.process.git import git
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import make_ignored_folder
from evalgate.util.redaction import public_url


def check_out(url: str, ref: str, root: Path, cache_folder: Path) -> tuple[Path, str]:
    """A folder with the files of that commit and no history, and the commit."""
    corpora = cache_folder / "corpora"
    if re.fullmatch(r"[0-9a-f]{40}", ref) and (corpora / ref).is_dir():
        return corpora / ref, ref
    source = str((root / url).resolve()) if (root / url).exists() else url
    make_ignored_folder(cache_folder)
    corpora.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=corpora) as scratch:
        clone = Path(scratch, "clone")
        try:
            git(Path(scratch), "init", "--quiet", "clone")
            if re.fullmatch(r"[0-9a-f]{7,39}", ref):  # Only a whole history can resolve a short id.
                git(clone, "fetch", "--quiet", "--tags", "--", source, "+refs/heads/*:refs/remotes/origin/*")
                commit = git(clone, "rev-parse", "--verify", f"{ref}^{{commit}}")
            else:
                git(clone, "fetch", "--quiet", "--depth=1", "--", source, ref)
                commit = git(clone, "rev-parse", "FETCH_HEAD^{commit}")
            git(clone, "-c", "core.autocrlf=false", "checkout", "--quiet", "--detach", commit)
        except EvalgateError as error:
            raise EvalgateError(
                f"cases: cannot get '{ref}' from {public_url(url)}. Check `git` and `ref`, and your access. "
                f"{error}"
            ) from None
        shutil.rmtree(clone / ".git")
        try:
            os.rename(clone, corpora / commit)
        except OSError:
            if not (corpora / commit).is_dir():  # Else another run has just put it there.
                raise
    return corpora / commit, commit
