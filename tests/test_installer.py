"""requirements/install.py, against a package index on loopback."""

import base64
import subprocess
import sys

import pytest

from requirements.install import UV_PIN, find_pip
from tests.helpers.github_server import zipped
from tests.helpers.project import REPOSITORY
from tests.helpers.server import Response, Server

pytestmark = pytest.mark.slow

WHEEL = "sample-1.0-py3-none-any.whl"
SAMPLE = {
    "sample.py": "",
    "sample-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: sample\nVersion: 1.0\n",
    "sample-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "sample-1.0.dist-info/RECORD": "",
}


@pytest.mark.parametrize("has_uv", [True, False])
def test_it_installs_from_the_index_that_pip_is_set_to(project, has_uv):
    wheels = project.scratch / "wheels"
    project.write(wheels / WHEEL, zipped(SAMPLE))
    if has_uv:
        subprocess.run(
            [*find_pip(project.scratch), "download", "--quiet", "--dest", wheels, "-r", UV_PIN], check=True
        )

    def index(request):
        if request.headers.get("authorization") != f"Basic {base64.b64encode(b'team:secret').decode()}":
            return Response({}, 401)
        name = request.path.strip("/").rpartition("/")[2]
        if name.endswith(".whl"):
            return Response((wheels / name).read_bytes(), headers={"Content-Type": "application/zip"})
        links = "".join(f'<a href="/{each.name}">{each.name}</a>' for each in wheels.glob(f"{name}-*"))
        return Response(links.encode(), headers={"Content-Type": "text/html"})

    with Server(index) as server:
        url = server.url.replace("//", "//team:secret@")
        project.env["PIP_CONFIG_FILE"] = str(
            project.write("pip.conf", f"[global]\nindex-url = {url}/simple\n")
        )
        command = [sys.executable, REPOSITORY / "requirements/install.py", "env", "sample==1.0"]
        ended = subprocess.run(command, cwd=project.path, env=project.env, capture_output=True, text=True)
    assert (ended.returncode, "so pip does" in ended.stderr) == (0, not has_uv), ended.stderr
    assert "secret" not in ended.stdout + ended.stderr
    subprocess.run([project.path / "env/bin/python", "-c", "import sample"], check=True)
