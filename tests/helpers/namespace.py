"""For programs that may call home: their tests run where there is nothing but loopback."""

import os
import shutil
import subprocess
import sys

import psutil
import pytest

from tests.helpers.project import REPOSITORY


def has_only_loopback():
    return [name for name, state in psutil.net_if_stats().items() if state.isup] == ["lo"]


def rerun_in_namespace(request, variables):
    """Runs the same test again, with its servers, in a network namespace of its own."""
    if not (shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("unshare and ip are not installed")
    again = [
        sys.executable,
        "-m",
        "pytest",
        "-m",
        "",
        "--tb=short",
        "-p",
        "no:cacheprovider",
        request.node.nodeid,
    ]
    ended = subprocess.run(
        ["unshare", "--map-root-user", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh", *again],
        cwd=REPOSITORY,
        env=os.environ | variables,
        capture_output=True,
        text=True,
    )
    assert ended.returncode == 0 and " 1 passed" in ended.stdout, ended.stdout + ended.stderr
