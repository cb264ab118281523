"""The few things that evalgate asks of git."""

import os
import subprocess
from pathlib import Path

from evalgate.util.errors import EvalgateError
from evalgate.util.redaction import redact

GIT_SECONDS = 300


def git(folder: Path, *arguments: str, **variables: str) -> str:
    try:
        finished = subprocess.run(
            ["git", "-c", "core.hooksPath=/dev/null", "-c", "protocol.ext.allow=never", *arguments],
            cwd=folder,
            env={**os.environ, "GIT_TERMINAL_PROMPT": "0", **variables},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=GIT_SECONDS,
        )
    except OSError as error:
        raise EvalgateError(f"git cannot be started: {error.strerror}. Install it.") from None
    except subprocess.TimeoutExpired:
        raise EvalgateError(f"git {arguments[0]} did not end within {GIT_SECONDS} s.") from None
    if finished.returncode:
        raise EvalgateError(
            f"git {arguments[0]} failed: {redact(os.fsdecode(finished.stderr)).strip()[-500:]}"
        )
    return os.fsdecode(finished.stdout).removesuffix("\n")


def ask_git(folder: Path, *arguments: str, **variables: str) -> str | None:
    """None where git has no answer, such as outside a repository."""
    try:
        return git(folder, *arguments, **variables)
    except EvalgateError:
        return None


def commit_of(folder: Path, ref: str = "HEAD") -> str | None:
    return ask_git(folder, "rev-parse", "--verify", "--quiet", "--end-of-options", f"{ref}^{{commit}}")


def parents_of(folder: Path, commit: str) -> list[str] | None:
    """Read from the commit itself, which names its parents even in a shallow clone."""
    text = ask_git(folder, "cat-file", "commit", "--end-of-options", commit)
    if text is None:
        return None
    return [line.split()[1] for line in text.partition("\n\n")[0].splitlines() if line.startswith("parent ")]
