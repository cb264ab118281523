"""Real packages for Node."""

import shutil
import subprocess

import pytest


def installed(folder, *packages):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", folder, *packages], check=True)
    return folder
