"""Installs pinned packages into an environment, with uv, from wherever pip is set to look.

    python requirements/install.py FOLDER --requirement FILE ...

It uses the standard library alone, since nothing else is there yet.
"""

import ast
import os
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

UV_PIN = Path(__file__).with_name("uv.txt")
SECONDS = 1200
_UV_VARIABLES = {
    "index-url": "UV_DEFAULT_INDEX",
    "extra-index-url": "UV_INDEX",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}
# The job's other settings of uv and pip are meant for its own packages.
_KEPT_FOR_UV = (
    "UV_INDEX",
    "UV_DEFAULT_INDEX",
    "UV_EXTRA_INDEX",
    "UV_FIND_LINKS",
    "UV_INSECURE",
    "UV_CACHE_DIR",
)
_NOT_FOR_PIP = {"PYTHONPATH", "PYTHONHOME", "PIP_USER", "PIP_TARGET", "PIP_PREFIX", "VIRTUAL_ENV"}


def own_environment() -> dict[str, str]:
    env = {
        name: value
        for name, value in os.environ.items()
        if name not in _NOT_FOR_PIP and (not name.startswith("UV_") or name.startswith(_KEPT_FOR_UV))
    }
    if index := env.get("UV_DEFAULT_INDEX") or env.get("UV_INDEX_URL"):
        env.setdefault("PIP_INDEX_URL", index)
    return env | {
        "PIP_REQUIRE_VIRTUALENV": "0",
        "PIP_DISABLE_PIP_VERSION_CHECK": "1",
        "PIP_ROOT_USER_ACTION": "ignore",
    }


def find_pip(scratch: Path) -> list[str]:
    for python in dict.fromkeys([sys.executable, str(Path(sys.base_prefix, "bin", "python3"))]):
        asked = [python, "-c", "import importlib.util, sys; sys.exit(not importlib.util.find_spec('pip'))"]
        if Path(python).exists() and not subprocess.call(asked, timeout=SECONDS):
            return [python, "-m", "pip"]
    venv.create(scratch / "pip", with_pip=True, symlinks=True)
    return [str(scratch / "pip/bin/python"), "-m", "pip"]


def pips_settings(listed: str) -> dict[str, str]:
    """From what `pip config list` prints. A variable beats a file, and `install` beats `global`."""
    pairs = [line.partition("=")[::2] for line in listed.splitlines()]
    return {
        key.removeprefix(section): ast.literal_eval(value)
        for section in ("global.", "install.", ":env:.")
        for key, value in pairs
        if key.startswith(section)
    }


def uv_variables(settings: dict[str, str]) -> dict[str, str]:
    """An index's address may hold a password, so none goes on a command line."""
    variables = {
        name: " ".join(settings[key].split()) for key, name in _UV_VARIABLES.items() if settings.get(key)
    }
    if links := settings.get("find-links", "").split():
        variables["UV_FIND_LINKS"] = ",".join(links)
    return variables | {"UV_SYSTEM_CERTS": "true", "UV_INDEX_STRATEGY": "unsafe-first-match"}


def install_with_uv(pip: list[str], python: Path, arguments: list[str], scratch: Path) -> bool:
    env = own_environment()
    with subprocess.Popen([*pip, "config", "list"], env=env, stdout=subprocess.PIPE, text=True) as listing:
        fetch = [
            *pip,
            "install",
            "--quiet",
            "--no-deps",
            "--only-binary=:all:",
            f"--target={scratch}",
            f"-r{UV_PIN}",
        ]
        fetched = subprocess.run(fetch, env=env, capture_output=True, timeout=SECONDS)
        settings = pips_settings(listing.communicate(timeout=SECONDS)[0])
    if fetched.returncode:
        return False
    offline = ["--no-index"] if settings.get("no-index", "0").lower() in ("1", "true", "yes", "on") else []
    command = [
        str(scratch / "bin/uv"),
        "pip",
        "install",
        "--quiet",
        "--no-config",
        f"--python={python}",
        *offline,
    ]
    return not subprocess.call(
        [*command, "--no-deps", *arguments], env=env | uv_variables(settings), timeout=SECONDS
    )


def main(folder: Path, arguments: list[str]) -> int:
    python = folder / "bin/python"
    if not python.exists():
        venv.create(folder, symlinks=True)
    with tempfile.TemporaryDirectory(prefix="evalgate-install-") as scratch:
        pip = find_pip(Path(scratch))
        if install_with_uv(pip, python, arguments, Path(scratch)):
            return 0
        print("uv could not install the packages here, so pip does, which is slower.", file=sys.stderr)
        command = [
            *pip,
            "--python",
            str(python),
            "install",
            "--quiet",
            "--no-compile",
            "--no-deps",
            *arguments,
        ]
        return subprocess.call(command, env=own_environment(), timeout=SECONDS)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]).absolute(), sys.argv[2:]))
