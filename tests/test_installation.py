import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from evalgate.app.commands.init import STARTERS
from tests.helpers.project import REPOSITORY, Project

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_evalgate_works_in_an_empty_folder(project, model, program, tmp_path, source):
    clone = Project(tmp_path / "clone")
    shutil.copytree(
        REPOSITORY, clone.path, ignore=shutil.ignore_patterns(".venv", ".git"), dirs_exist_ok=True
    )
    clone.commit()
    package = f"git+{clone.path.as_uri()}"
    if source == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--wheel", clone.path], check=True)
        [package] = clone.path.glob("dist/evalgate_action-*.whl")
    venv.create(tmp_path / "env", with_pip=True)
    programs = tmp_path / "env/bin"
    subprocess.run([programs / "pip", "install", "--quiet", "--no-compile", package], check=True)
    env = project.env | {"PATH": f"{programs}:/usr/bin:/bin"}
    # Claude Code has tests of its own. Here a script stands for it.
    project.write("bin/claude", "#!/bin/sh\necho Done.\n").chmod(0o755)
    env["PATH"] += f":{project.path / 'bin'}:{Path(program('node')).parent}"
    for name in STARTERS:
        tests = f"--set target.interpreter={sys.executable}" * (name == "pytest")
        line = f"evalgate init {name} --template {name} && evalgate run {name} {tests}"
        ended = subprocess.run(line, shell=True, cwd=project.path, env=env, capture_output=True, text=True)
        # Those that need a key get an echo for a model, which need not pass.
        assert ended.returncode in ((0, 1) if STARTERS[name].key else (0,)), ended.stdout + ended.stderr
        assert " passed" in ended.stdout
    line = "evalgate init && evalgate run && evalgate run --set executor=ray"
    (empty := tmp_path / "empty").mkdir()
    ended = subprocess.run(line, shell=True, cwd=empty, env=env, capture_output=True, text=True)
    assert "PASS" in ended.stdout
    assert (ended.returncode, "needs the extra 'ray'" in ended.stderr) == (2, True)
