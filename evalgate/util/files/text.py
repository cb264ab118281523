"""Bytes to text, and text to disk."""

import contextlib
import json
import os
import re
from collections.abc import Iterable
from pathlib import Path

from evalgate.util import limits
from evalgate.util.errors import EvalgateError


def shown(path: Path) -> str:
    """The path as the user would type it."""
    absolute = path.absolute()
    return str(absolute.relative_to(Path.cwd()) if absolute.is_relative_to(Path.cwd()) else path)


def read_bytes(path: Path, limit: int = limits.FILE_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise EvalgateError(
                f"{shown(path)} is over the limit of {limits.megabytes(limit)}. Split it into several files."
            )
        if not path.is_file():
            raise EvalgateError(f"{shown(path)} is not a file. Check the path.")
        data = path.read_bytes()
    except OSError as error:
        raise EvalgateError(f"{shown(path)} cannot be read: {error.strerror}. Check the path.") from None
    if data.startswith(b"version https://git-lfs"):
        raise EvalgateError(
            f"{shown(path)} is a Git LFS pointer, not the data. Run `git lfs pull`, "
            "or give actions/checkout `lfs: true`."
        )
    return data


def read_text(path: Path, limit: int = limits.FILE_BYTES) -> str:
    data = read_bytes(path, limit)
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = len(data[: error.start + 1].splitlines())
        raise EvalgateError(
            f"{shown(path)}:{line}: this is not UTF-8 text, and guessing its encoding could garble it. "
            "Save the file as UTF-8 (in Excel: 'CSV UTF-8')."
        ) from None
    return re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text


def write_whole(path: Path, pieces: Iterable[str]) -> None:
    """Writes a file atomically: readers see the old one or the new one, even with other writers at work."""
    partial = path.with_name(f".{path.name}.{os.urandom(4).hex()}.partial")
    try:
        with partial.open("w", encoding="utf-8", errors="replace", newline="") as file:
            file.writelines(pieces)
        partial.replace(path)
    except BaseException:
        with contextlib.suppress(OSError):
            partial.unlink()
        raise


def make_ignored_folder(folder: Path) -> None:
    """Makes a folder that git ignores. One that already holds the user's files is left as it is."""
    folder.mkdir(parents=True, exist_ok=True)
    if not any(folder.iterdir()):
        (folder / ".gitignore").write_text("*\n")


def is_same_place(one: Path, other: Path) -> bool:
    """Whether two paths name one file, also without a link, as where names ignore letter case."""
    with contextlib.suppress(OSError):
        return one.samefile(other)
    return one.resolve() == other.resolve()


def is_within(path: Path, folder: Path) -> bool:
    return any(is_same_place(each, folder) for each in (path, *path.resolve().parents))


def beginning_of(path: Path) -> bytes:
    """The first 2,000 bytes of a file. Empty if it cannot be read."""
    with contextlib.suppress(OSError), path.open("rb") as file:
        return file.read(2000)
    return b""
