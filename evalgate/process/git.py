"""The few things that evalgate asks of git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from evalgate.util.errors import EvalgateError
from evalgate.util.redaction import redact

GIT_SECONDS = 300
_RUNS_NO_CODE = ("-c", "core.hooksPath=/dev/null", "-c", "protocol.ext.allow=never")
_VERIFY = ("rev-parse", "--verify", "--quiet", "--end-of-options")


def _trusted(folder: Path) -> list[str]:
    """Options that let git work in a repository of another user, if the folder is that user's too."""
    for top in (folder := folder.resolve(), *folder.parents):
        if (top / ".git").exists():
            is_own = (top / ".git").stat().st_uid == folder.stat().st_uid
            return ["-c", f"safe.directory={top}"] if is_own else []
    return []


def git(folder: Path, *arguments: str, stdin: str = "", **variables: str) -> str:
    name = next(word for word in arguments if not (word.startswith("-") or "=" in word))
    try:
        finished = subprocess.run(
            ["git", *_RUNS_NO_CODE, *_trusted(folder), *arguments],
            cwd=folder,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0", **variables},
            input=os.fsencode(stdin),
            capture_output=True,
            timeout=GIT_SECONDS,
        )
    except OSError as error:
        raise EvalgateError(f"git cannot be started: {error.strerror}. Install it.") from None
    except subprocess.TimeoutExpired:
        raise EvalgateError(f"git {name} did not end within {GIT_SECONDS} s.") from None
    if finished.returncode:
        raise EvalgateError(f"git {name} failed: {redact(os.fsdecode(finished.stderr)).strip()[-500:]}")
    return os.fsdecode(finished.stdout).removesuffix("\n")


def ask_git(folder: Path, *arguments: str, **variables: str) -> str | None:
    """None where git has no answer, such as outside a repository."""
    try:
        return git(folder, *arguments, **variables)
    except EvalgateError:
        return None


def git_paths(folder: Path, *arguments: str, **variables: str) -> list[Path]:
    """The paths that a command lists with `-z`."""
    return [folder / name for name in git(folder, *arguments, **variables).split("\0") if name]


def edited_since(top: Path, commit: str, *paths: str, **variables: str) -> list[Path]:
    """The files that have been added, edited or deleted since the commit, among `paths` if any are given."""
    options = ("--no-ext-diff", "--no-renames", "--name-only", "-z", "--end-of-options")
    return git_paths(top, "diff", *options, commit, "--", *paths, **variables)


def patch_since(folder: Path, commit: str) -> str:
    """The repository's edits since the commit, without context lines. Empty if git does not have it."""
    options = ("--no-ext-diff", "--no-color", "--unified=0", "--src-prefix=a/", "--dst-prefix=b/")
    return (
        ask_git(folder, "-c", "core.quotePath=false", "diff", *options, "--end-of-options", commit, "--")
        or ""
    )


def top_of(folder: Path) -> Path | None:
    """The top folder of the repository that holds this one."""
    top = ask_git(folder, "rev-parse", "--show-toplevel")
    return Path(top).resolve() if top else None


def submodules_of(top: Path) -> dict[str, str]:
    """By path, the commit of each submodule."""
    entries = (entry.partition("\t") for entry in git(top, "ls-files", "--stage", "-z").split("\0"))
    return {name: about.split()[1] for about, _, name in entries if about.startswith("160000")}


def fetched_commit(top: Path, ref: str, variables: Mapping[str, str]) -> str:
    """The commit that `ref` names, from origin if the repository lacks it."""
    if commit := ask_git(top, *_VERIFY, f"{ref}^{{commit}}", **variables):
        return commit
    options = ["--depth=1"] if ask_git(top, "rev-parse", "--is-shallow-repository") == "true" else []
    options += ["--quiet", "--no-tags", "--no-recurse-submodules", "--end-of-options"]
    try:
        git(top, "fetch", *options, "origin", ref, **variables)
        return git(top, *_VERIFY, "FETCH_HEAD^{commit}")
    except EvalgateError as error:
        raise EvalgateError(
            f"The base commit '{ref}' is not in this repository, and could not be fetched. "
            f"Check the name, and that the job has `contents: read`. {error}"
        ) from None


def commit_of(folder: Path, ref: str = "HEAD") -> str | None:
    return ask_git(folder, *_VERIFY, f"{ref}^{{commit}}")


def parents_of(folder: Path, commit: str) -> list[str] | None:
    """Read from the commit itself, which names its parents even in a shallow clone."""
    text = ask_git(folder, "cat-file", "commit", "--end-of-options", commit)
    if text is None:
        return None
    return [line.split()[1] for line in text.partition("\n\n")[0].splitlines() if line.startswith("parent ")]


def former_path(top: Path, commit: str, path: Path, variables: Mapping[str, str]) -> Path | None:
    """Where a file was in that commit, if it has been moved since."""
    renames = ("diff", "--no-ext-diff", "--find-renames", "--diff-filter=R", "--name-status", "-z")
    words = (ask_git(top, *renames, commit, **variables) or "").split("\0")
    name = dict(zip(words[2::3], words[1::3], strict=False)).get(path.relative_to(top).as_posix())
    return top / name if name else None
