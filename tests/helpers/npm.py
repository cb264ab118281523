"""Real packages for Node."""

import platform
import shutil
import subprocess

import pytest

CLAUDE_CODE = "@anthropic-ai/claude-code@2.1.358"
PROCESSOR = "arm64" if platform.machine() == "aarch64" else "x64"


def installed(folder, *packages):
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", folder, *packages], check=True)
    return folder
