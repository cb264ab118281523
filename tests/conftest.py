import os
import shutil
import subprocess
from pathlib import Path

import pytest
from hypothesis import settings

from tests.helpers.github_server import GitHub, Repository
from tests.helpers.model_server import ModelServer
from tests.helpers.project import Project

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=100)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("EVALGATE_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may skip here: {report.longrepr}"
    return report


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def model(project):
    with ModelServer() as server:
        # Loading the machine's certificates would take longer than the rest of a run.
        project.env |= server.variables | {"SSL_CERT_DIR": str(project.scratch)}
        yield server


@pytest.fixture
def github():
    with GitHub() as server:
        yield server


@pytest.fixture
def repository(project, github):
    return Repository(project, github)


@pytest.fixture
def data():
    if not os.environ.get("EVALGATE_TEST_DATA"):
        pytest.skip("EVALGATE_TEST_DATA does not name the folder of public data")
    return Path(os.environ["EVALGATE_TEST_DATA"])


@pytest.fixture
def program():
    return lambda name: shutil.which(name) or pytest.skip(f"{name} is not installed")


@pytest.fixture(scope="session")
def node_modules(tmp_path_factory):
    """A folder in which Vercel's AI SDK can be imported."""
    if not shutil.which("npm"):
        pytest.skip("npm is not installed")
    folder = tmp_path_factory.mktemp("node")
    packages = ["ai@6.0.347", "@ai-sdk/openai@3.0.141", "zod@4.6.7"]
    subprocess.run(["npm", "install", "--silent", "--no-audit", "--prefix", folder, *packages], check=True)
    return folder
