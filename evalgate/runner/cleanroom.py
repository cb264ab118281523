"""A fresh folder, HOME and TMPDIR for each attempt. It keeps cases apart, and is no security sandbox."""

import contextlib
import os
import shutil
import site
import tempfile
from collections.abc import Iterator
from pathlib import Path

from evalgate.core.case import Case
from evalgate.util.files.digests import NEVER_COPIED

FILE_TIME = 1_600_000_000
_UNDER_HOME = {
    "XDG_CACHE_HOME": ".cache",
    "XDG_CONFIG_HOME": ".config",
    "XDG_DATA_HOME": ".local/share",
    "XDG_STATE_HOME": ".local/state",
}


def variables_for(room: Path) -> dict[str, str]:
    home = room / "home"
    return {
        "HOME": str(home),
        "PWD": str(room / "work"),
        "OLDPWD": str(room / "work"),
        "PYTHONUSERBASE": site.getuserbase(),  # What was installed with `pip --user` stays importable.
        **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(room / "tmp")),
        **{name: str(home / folder) for name, folder in _UNDER_HOME.items() if name in os.environ},
    }


def fix_times(room: Path) -> None:
    """Gives all files one time, so that listings are stable. Hard links keep theirs, which is shared."""
    for parent, folders, files in os.walk(room):
        for path in (os.path.join(parent, name) for name in (".", *folders, *files)):
            with contextlib.suppress(OSError):
                if os.path.isdir(path) or os.lstat(path).st_nlink == 1:
                    os.utime(path, (FILE_TIME, FILE_TIME), follow_symlinks=False)


def wipe(folder: Path) -> None:
    """Deletes a folder, also what a target has made read-only."""
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        folder.chmod(0o700)
        for parent, folders, _ in os.walk(folder):
            for path in (Path(parent, name) for name in folders):
                with contextlib.suppress(OSError):
                    if not path.is_symlink():
                        path.chmod(0o700)
        shutil.rmtree(folder, ignore_errors=True)


def _copy(source: Path, place: Path) -> None:
    if source.is_dir():
        ignore = shutil.ignore_patterns(*NEVER_COPIED)
        shutil.copytree(source, place, symlinks=True, ignore=ignore, dirs_exist_ok=True)
    else:
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, place)


class Cleanroom:
    """The rooms of one worker.

    The target is imported in `entrance`, and may remember that path or leave files there. So what it left
    is copied into each room, and the path becomes a link to the room in use.
    """

    def __init__(self) -> None:
        self._base = Path(tempfile.mkdtemp(prefix="evalgate-")).resolve()
        self.entrance, self._seed = self._base / "room", self._base / "seed"
        for name in ("work", "home", "tmp"):
            (self.entrance / name).mkdir(parents=True)

    @contextlib.contextmanager
    def room_for(self, case: Case) -> Iterator[Path]:
        if not self._seed.exists():
            self.entrance.rename(self._seed)
        room = Path(tempfile.mkdtemp(prefix="case-", dir=self._base))
        try:
            shutil.copytree(self._seed, room, symlinks=True, dirs_exist_ok=True)
            for source, place in (case.files or {}).items():
                _copy(source, room / "work" / place)
            self.entrance.unlink(missing_ok=True)
            self.entrance.symlink_to(room)
            yield room
        finally:
            wipe(room)

    def close(self) -> None:
        wipe(self._base)
