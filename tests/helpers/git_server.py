"""A private origin: git's own HTTP backend and a store of LFS files, for those who have the token."""

import base64
import shutil
import subprocess
from urllib.parse import urlencode

from tests.helpers.github_server import TOKEN, refusal
from tests.helpers.server import Response


def _serve_lfs(project, request):
    if request.path.startswith("/lfs/"):
        [file] = project.scratch.glob(f"lfs/objects/*/*/{request.path[5:]}")
        return Response(file.read_bytes())
    address = f"http://{request.headers['host']}/lfs/"
    objects = [
        each | {"actions": {"download": {"href": address + each["oid"]}}} for each in request.body["objects"]
    ]
    return Response({"objects": objects}, headers={"Content-Type": "application/vnd.git-lfs+json"})


def serve_git(project, request):
    if base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode() not in request.headers.get(
        "authorization", ""
    ):
        return refusal(403)
    if "/lfs/" in request.path:
        return _serve_lfs(project, request)
    variables = {
        "GIT_PROJECT_ROOT": str(project.scratch),
        "GIT_HTTP_EXPORT_ALL": "1",
        "GIT_PROTOCOL": request.headers.get("git-protocol", ""),
        "REQUEST_METHOD": request.method,
        "PATH_INFO": request.path,
        "QUERY_STRING": urlencode(request.query, doseq=True),
        "CONTENT_TYPE": request.headers.get("content-type", ""),
    }
    variables["HTTP_CONTENT_ENCODING"] = request.headers.get("content-encoding", "")
    said = subprocess.check_output(["git", "http-backend"], input=request.data, env=project.env | variables)
    head, _, body = said.partition(b"\r\n\r\n")
    return Response(body, headers=dict(line.split(": ", 1) for line in head.decode().splitlines()))


def as_checked_out(project, url, *options, sparse=None):
    """Moves the history to the origin. As actions/checkout, it leaves one commit and no credentials."""
    origin = project.scratch / "org/shop"
    shutil.rmtree(origin, ignore_errors=True)
    project.git("clone", "--quiet", "--bare", ".", origin)
    project.git("-C", origin, "config", "uploadpack.allowFilter", "true")
    if (project.path / ".git/lfs").exists():
        shutil.move(project.path / ".git/lfs", project.scratch)
    shutil.rmtree(project.path / ".git")
    project.git("init", "--quiet", "--initial-branch=main")
    project.git("remote", "add", "origin", origin.as_uri())
    project.git("fetch", "--quiet", "--depth=1", *options, "origin", "main")
    project.git("reset", "--quiet", "FETCH_HEAD")
    if sparse:
        project.git("sparse-checkout", "set", sparse)
    project.git("remote", "set-url", "origin", f"{url}/org/shop")
    project.env["GITHUB_SERVER_URL"] = url
