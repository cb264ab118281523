"""Unpacks an artifact without trusting it."""

import contextlib
import re
import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path

from evalgate.github.api import ApiError
from evalgate.storage.suite_list import SUITE_LIST
from evalgate.util import limits

_SUITE_FOLDER = r"(?:\w[\w. -]{0,79}/)?"  # In the artifact of several suites.
_FILE = re.compile(rf"{_SUITE_FOLDER}([^/]+)")
_TRANSCRIPT = re.compile(_SUITE_FOLDER + r"cases/[A-Za-z0-9_-]{1,100}\.transcript\.json")


def _unpack_transcripts(archive: zipfile.ZipFile, folder: Path) -> None:
    """Unpacks the transcripts that there is room for. They only explain a verdict, so they are optional."""
    room = limits.TRANSCRIPT_BYTES
    for member in archive.infolist()[: 2 * limits.CASES]:
        is_usual = member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
        fits = member.file_size <= min(room, limits.FILE_BYTES)
        if _TRANSCRIPT.fullmatch(member.filename) and is_usual and fits:
            room -= member.file_size
            with contextlib.suppress(OSError):
                archive.extract(member, folder)


def unpack(archive: Path, folder: Path, names: Collection[str]) -> None:
    """Takes only the named files and the transcripts, so that no other path in the archive is ever used."""
    room = limits.REPORT_BYTES
    folder.mkdir(exist_ok=True)
    try:
        with zipfile.ZipFile(archive) as opened:
            for member in opened.infolist():
                if not (named := _FILE.fullmatch(member.filename)) or named[1] not in (*names, SUITE_LIST):
                    continue
                room -= member.file_size  # zipfile reads no further than the size that is declared.
                if room < 0:
                    raise ApiError(f"it unpacks to more than {limits.megabytes(limits.REPORT_BYTES)}")
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ApiError("it is not compressed as GitHub's archives are")
                opened.extract(member, folder)
            _unpack_transcripts(opened, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise ApiError(f"the artifact is a damaged archive ({error})") from None
