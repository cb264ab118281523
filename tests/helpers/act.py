"""Runs real workflows under act, with stand-ins for the actions that would have to be downloaded."""

import contextlib
import shutil
import subprocess

import yaml

from tests.helpers.github_server import TOKEN, WORKFLOW, GitRepository
from tests.helpers.project import REPOSITORY, Finished

_HEAD = "import io, json, os, pathlib, shutil, urllib.request as web, zipfile\nE = os.environ\n"
_SERVER = "E['GITHUB_API_URL'].removesuffix('/api/v3')"
_STAND_INS = {
    "actions/setup-python@v7": (["python-version"], "pass"),
    "actions/upload-artifact@v7": (
        ["name", "path", "overwrite"],
        f"""
archive = shutil.make_archive('/tmp/' + E['NAME'], 'zip', E['PATH_'])
web.urlopen({_SERVER} + f"/upload?run={{E['RUN']}}&name={{E['NAME']}}", open(archive, 'rb').read())
""",
    ),
    "actions/download-artifact@v8": (
        ["pattern", "path", "name", "run-id", "github-token"],
        f"""
for name, url in json.load(web.urlopen({_SERVER} + f"/download?run={{E['FROM'] or E['RUN']}}")).items():
    if E['NAME'] in ('', name):
        folder = pathlib.Path(E['PATH_'], '' if E['NAME'] else name)
        zipfile.ZipFile(io.BytesIO(web.urlopen(url).read())).extractall(folder)
""",
    ),
}


def _write_stand_in(folder, inputs, script):
    env = {
        name: f"${{{{ inputs.{given} }}}}"
        for name, given in (("NAME", "name"), ("PATH_", "path"), ("FROM", "run-id"))
        if given in inputs
    }
    step = {"shell": "python", "run": _HEAD + script, "env": env}
    action = {
        "name": "stand-in",
        "description": "-",
        "inputs": {name: {"description": "-"} for name in inputs},
    }
    folder.mkdir(parents=True)
    (folder / "action.yml").write_text(
        yaml.safe_dump(action | {"runs": {"using": "composite", "steps": [step]}})
    )


class ActRepository(GitRepository):
    def __init__(self, project, github, workflow):
        super().__init__(project, github)
        project.write(WORKFLOW, (REPOSITORY / "example-workflows" / workflow).read_text())
        project.write(".gitignore", "shards\n")
        self._actions = {"org/evalgate@v1": project.scratch / "evalgate"}
        shutil.copytree(
            REPOSITORY,
            self._actions["org/evalgate@v1"],
            ignore=shutil.ignore_patterns(".venv", ".git", ".*_cache", "__pycache__", "evalgate-out"),
        )
        for name, (inputs, script) in _STAND_INS.items():
            self._actions[name] = project.scratch / name
            _write_stand_in(self._actions[name], inputs, script)
        self.start = self._start_workflow

    def give_node(self, step, node_modules):
        """The image has none. This takes the place of the workflow's step that installs."""
        self.project.write(".gitignore", "node_modules\n")
        shutil.copytree(node_modules / "node_modules", self.project.path / "node_modules", symlinks=True)
        (programs := self.project.path / "node_modules/.bin").mkdir(exist_ok=True)
        shutil.copy(shutil.which("node"), programs / "node")
        self.project.edit(WORKFLOW, step, '- run: echo "$PWD/node_modules/.bin" >> "$GITHUB_PATH"')

    @contextlib.contextmanager
    def without_act(self):
        """For the runs that only lead up to the one under test."""
        self.start = self.start_action
        yield
        self.start = self._start_workflow

    def _start_workflow(self, run, sha, ref, event, _inputs):
        project = self.project
        for leftover in ("evalgate-out", "shards", ".evalgate"):  # A real job starts from a fresh checkout.
            shutil.rmtree(project.path / leftover, ignore_errors=True)
        variables = self.variables(run, sha, ref) | {"RUN": str(run["id"])}
        variables |= {name: value for name, value in project.env.items() if name == "GITHUB_SERVER_URL"}
        command = [
            *("act", run["event"], "--eventpath", self.write_event(event), "--bind", "--pull=false"),
            *("--action-offline-mode", "--no-cache-server", "--container-daemon-socket", "-"),
            *("--platform", "ubuntu-latest=python:3.13-slim-trixie", "--secret", f"GITHUB_TOKEN={TOKEN}"),
            *("--action-cache-path", project.scratch / "act"),
            *(word for name, value in variables.items() for word in ("--env", f"{name}={value}")),
            *(
                word
                for name, path in self._actions.items()
                for word in ("--local-repository", f"{name}={path}")
            ),
        ]
        ended = subprocess.run(command, cwd=project.path, capture_output=True, text=True, timeout=1200)
        return Finished(
            ended.returncode, ended.stdout, ended.stderr, project.path / "evalgate-out/support-bot"
        )
