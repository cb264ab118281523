import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.helpers import npm
from tests.helpers.github_server import GitHub, Repository
from tests.helpers.internet import Internet
from tests.helpers.model_server import ModelServer
from tests.helpers.project import REPOSITORY, Project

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
def internet(project):
    with Internet(project.scratch) as server:
        project.env = {name: value for name, value in project.env.items() if "BASE_URL" not in name}
        project.env |= server.variables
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
    """A folder in which Vercel's AI SDK and OpenAI's can be imported."""
    packages = ["ai@6.0.347", "@ai-sdk/openai@3.0.141", "openai@7.79.0", "zod@4.6.7"]
    return npm.installed(tmp_path_factory.mktemp("node"), *packages)


@pytest.fixture(scope="session")
def python(tmp_path_factory):
    """One that has the frameworks, and no evalgate."""
    folder = os.environ.get("EVALGATE_TEST_FRAMEWORKS") or tmp_path_factory.mktemp("frameworks")
    pins = REPOSITORY / "requirements/frameworks.txt"
    subprocess.run(
        [sys.executable, REPOSITORY / "requirements/install.py", folder, "--requirement", pins], check=True
    )
    return f"{folder}/bin/python"
