"""Prepares the job's environment for the target, and tidies up after the container."""

import contextlib
import importlib
import os
import subprocess
import sys
import venv
from pathlib import Path

from evalgate.util.errors import CouldNotRun, EvalgateError
from evalgate.util.phrases import suggest
from evalgate.util.redaction import add_secret

SETUP_SECONDS = 1800
BASH = ("bash", "-eo", "pipefail", "-c")
EXTRAS = ("azure", "bedrock", "langsmith", "ray", "redis", "vertex")
_TOKENS = ("GITHUB_TOKEN", "GH_TOKEN")
# Through these a process could set the step's outputs, or the environment of later steps.
_RUNNER_FILES = ("GITHUB_OUTPUT", "GITHUB_ENV", "GITHUB_PATH", "GITHUB_STATE", "GITHUB_STEP_SUMMARY")


def withhold_tokens(token: str) -> None:
    """Hides the tokens and the runner's variables from every process that is started from here on."""
    add_secret(token)
    for name, value in list(os.environ.items()):
        is_the_runners = name.startswith(("INPUT_", "ACTIONS_")) or name in (*_TOKENS, *_RUNNER_FILES)
        if is_the_runners or (len(token) > 3 and token in value):
            del os.environ[name]


def install_extras(names: list[str]) -> None:
    """Installs the extras in the container. The host action has installed them already."""
    folder = Path(__file__).parents[3] / "requirements"
    for name in (name for name in names if name not in EXTRAS):
        raise EvalgateError(f"The input `extras` has no '{name}'. {suggest(name, EXTRAS)}")
    files = [f"--requirement={folder / name}.txt" for name in names]
    install = [sys.executable, str(folder / "install.py"), sys.prefix, *files]
    if files and subprocess.call(install, timeout=SETUP_SECONDS):
        raise CouldNotRun("The input `extras` could not be installed. The reason is in the job's log.")
    importlib.invalidate_caches()


def run_setup(line: str, scratch: Path) -> None:
    """Runs the input `setup`: on the host in the job's environment, elsewhere in a new virtual one."""
    if "EVALGATE_HOST_PYTHON" not in os.environ:
        folder = scratch / "venv"
        venv.create(folder, with_pip=True, symlinks=True)
        os.environ["VIRTUAL_ENV"] = str(folder)
        os.environ["PATH"] = f"{folder / 'bin'}{os.pathsep}{os.environ.get('PATH', os.defpath)}"
    command = [*BASH, line]
    try:
        code = subprocess.call(command, stdin=subprocess.DEVNULL, timeout=SETUP_SECONDS)
    except subprocess.TimeoutExpired:
        raise EvalgateError(f"The input `setup` did not end within {SETUP_SECONDS} s.") from None
    if code:
        raise EvalgateError(
            f"The input `setup` failed with exit code {code}. Its output is in the job's log."
        )


def hand_back(workspace: Path) -> None:
    """Gives root's files to the workspace's owner, since a self-hosted runner could not remove them."""
    owner = workspace.stat()
    if os.geteuid() != 0 or owner.st_uid == 0:
        return
    for parent, folders, files in os.walk(workspace):
        for path in (os.path.join(parent, name) for name in folders + files):
            with contextlib.suppress(OSError):
                if os.lstat(path).st_uid == 0:
                    os.lchown(path, owner.st_uid, owner.st_gid)
