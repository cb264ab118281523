"""How long each action takes from its start to its verdict, on a pull request that changes nothing."""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from benchmarks.measuring import Bench
from tests.helpers.github_server import TOKEN, GitHub, Repository
from tests.helpers.project import REPOSITORY, Project

BASE, TAG = "docker.io/library/python:3.13-slim-trixie", "evalgate-benchmark"
Variables = dict[str, str]


def _seconds(*command: str | Path, **options: Any) -> float:
    started = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True, **options)
    return time.perf_counter() - started


def _pull_request(folder: Path, start: Callable[[Project, Variables], float]) -> float:
    with GitHub() as github:
        project = Project(folder)
        project.copy_example("support-bot")
        repository = Repository(project, github)
        repository.push()

        def timed(run: Any, sha: str, ref: str, event: Any, _inputs: Any) -> float:
            variables = repository.variables(run, sha, ref) | {"INPUT_GITHUB_TOKEN": TOKEN}
            variables |= {
                "GITHUB_EVENT_NAME": run["event"],
                "GITHUB_EVENT_PATH": str(repository.write_event(event)),
            }
            return start(project, variables)

        repository.start = timed
        seconds: float = repository.pull_request()
        assert "quality held" in github.comments[0]["body"]
        return seconds


def host(bench: Bench) -> None:
    """No cache is warm, as on a hosted runner."""
    folder, pins = bench.folder, REPOSITORY / "requirements/base.txt"
    python = str(Path(sys.base_prefix, "bin/python3"))
    env = os.environ | {
        "PIP_NO_CACHE_DIR": "1",
        "UV_CACHE_DIR": str(folder / "cache"),
        "RUNNER_TEMP": str(folder),
    }
    env |= {"GITHUB_OUTPUT": str(folder / "output"), "PATH": f"{Path(python).parent}:{env['PATH']}"}
    with_pip = _seconds(python, "-m", "venv", folder / "pip")
    with_pip += _seconds(
        folder / "pip/bin/python", "-m", "pip", "install", "--no-compile", "-r", pins, env=env
    )
    installing = _seconds("bash", REPOSITORY / "host/install.sh", env=env)
    installed = (folder / "output").read_text().strip().removeprefix("python=")
    running = _pull_request(
        folder / "project",
        lambda project, variables: _seconds(
            installed, "-I", REPOSITORY / "entrypoint.py", cwd=project.path, env=project.env | variables
        ),
    )
    bench.hold(
        "Installing, as a share of pip's time", installing / with_pip, 0.25, f"pip takes {with_pip:.1f} s"
    )
    print(
        f"Host action: {installing + running:.1f} s to its verdict, of which {installing:.1f} s is installing"
    )


def container(bench: Bench) -> None:
    engine = shutil.which("podman") or shutil.which("docker")
    if not engine or subprocess.run([engine, "image", "inspect", BASE], capture_output=True).returncode:
        print(f"Left out: no container engine has {BASE}.")
        return

    def start(project: Project, variables: Variables) -> float:
        given = [f"--env={name}={value}" for name, value in variables.items()]
        mounted = f"--volume={bench.folder}:{bench.folder}"
        return _seconds(
            engine, "run", "--rm", "--network=host", mounted, f"--workdir={project.path}", *given, TAG
        )

    building = _seconds(engine, "build", "--quiet", "--no-cache", "--tag", TAG, REPOSITORY)
    running = _pull_request(bench.folder / "project", start)
    ours, base = (
        int(subprocess.check_output([engine, "image", "inspect", "--format", "{{.Size}}", name])) / 2**20
        for name in (TAG, BASE)
    )
    print(
        f"Container action: {building + running:.1f} s to its verdict, of which {building:.1f} s is building"
    )
    print(f"Image: {ours:.0f} MB, of which the base image is {base:.0f} MB")
