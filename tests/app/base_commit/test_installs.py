"""However the change's code is installed, the base runs its own or is not used."""

import json
import os
import shutil
import subprocess
import sys
import venv

import pytest

from tests.helpers.project import REPOSITORY
from tests.helpers.shop import (
    GOOD,
    GOOD_JS,
    HARMFUL,
    HARMFUL_JS,
    HARMLESS,
    HARMLESS_JS,
    UNUSABLE,
    against_head,
    shop,
)

pytestmark = pytest.mark.slow

PROJECT = """
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "shop"
version = "1.0"
scripts = {shop-bot = "shop.main:main"}
[tool.setuptools]
packages = ["shop"]
"""
MAIN = "from shop.core import answer\ndef main():\n    print(answer(input()))\n"
# The folder that is installed, that of its package, and how it says so.
LAYOUTS = {
    "flat": ("libs/shop", "libs/shop/shop", ""),
    "src": (".", "src/shop", 'package-dir = {"" = "src"}'),
    "mapped": (".", "code/inner", 'package-dir = {shop = "code/inner"}'),
}
IGNORED = "build\n*.egg-info\n.venv\nnode_modules\ndist\nvendor\n*.tgz\n"


@pytest.fixture(scope="session")
def tools(tmp_path_factory):
    """An environment with pip, uv and setuptools, and the wheel of the last."""
    folder = tmp_path_factory.mktemp("tools")
    venv.create(folder, with_pip=True)
    pip = [folder / "bin/pip", "--quiet"]
    subprocess.run([*pip, "install", "--requirement", REPOSITORY / "requirements/uv.txt"], check=True)
    subprocess.run([*pip, "download", "--dest", folder / "wheels", "setuptools", "pip"], check=True)
    return folder


@pytest.fixture
def sh(project, tools):
    """Runs a line in the project, whose `.venv` is active and knows no index."""
    env, wheels = project.path / ".venv", str(tools / "wheels")
    (programs := project.scratch.with_name("programs")).mkdir()
    (programs / "uv").symlink_to(tools / "bin/uv")
    project.env |= {"VIRTUAL_ENV": str(env), "PATH": f"{env}/bin:{programs}:{project.env['PATH']}"}
    project.env |= {"PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels, "PIP_CONFIG_FILE": os.devnull}
    project.env |= {
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": wheels,
        "UV_NO_CACHE": "1",
        "npm_config_offline": "true",
    }
    project.write(".gitignore", IGNORED)

    def run(line):
        ended = subprocess.run(
            line, shell=True, cwd=project.path, env=project.env, capture_output=True, text=True
        )
        assert ended.returncode == 0, ended.stdout + ended.stderr
        return ended.stdout

    run(f"uv venv --python {sys.executable} .venv && uv pip install pip")
    return run


def package(project, layout):
    folder, code, setting = LAYOUTS[layout]
    project.write(f"{folder}/pyproject.toml", PROJECT + setting)
    for name, text in (("__init__", ""), ("main", MAIN), ("core", GOOD)):
        project.write(f"{code}/{name}.py", text)
    return folder, f"{code}/core.py"


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    "install", ["pip install", "pip install -e", "uv pip install --reinstall", "uv pip install -e"]
)
def test_a_python_package(project, sh, layout, install):
    folder, core = package(project, layout)
    shop(project, python="shop.core:answer").commit()
    for text, code in ((HARMFUL, 1), (HARMLESS, 0)):
        project.write(core, text)
        sh(f"{install} ./{folder}")
        assert against_head(project).exits(code).verdict["regression"] == code / 2


@pytest.mark.parametrize("command", ["shop-bot", ".venv/bin/shop-bot", "python -I -m shop.run"])
def test_a_console_script(project, sh, command):
    _, core = package(project, "src")
    project.write("src/shop/run.py", "from shop.main import main\nmain()")
    shop(project, command=command).commit()
    for text, code in ((HARMFUL, 1), (HARMLESS, 0)):
        project.write(core, text)
        sh("uv pip install --reinstall .")
        against_head(project).exits(code)


@pytest.mark.parametrize(
    "install",
    [
        "pip wheel -w $HOME/wheels . && pip install --force-reinstall -f $HOME/wheels shop",
        "pip install --upgrade --target $HOME/lib .",
        "ln -sfn $PWD/src/shop $HOME/lib/shop",
        "cd src && python -m zipfile -c $HOME/shop.zip shop",
        "cp -r src/shop $HOME/lib && cd $HOME/lib && python -m compileall -b . && rm shop/*.py",
        "pip install -U --target vendor .",
    ],
)
def test_any_other_way_fails_or_names_the_line_to_add(project, sh, install):
    _, core = package(project, "src")
    shop(project, python="shop.core:answer").commit()
    home = project.env["HOME"]
    project.env["PYTHONPATH"] = f"{home}/lib:{home}/shop.zip:{project.path}/vendor"
    project.write(core, HARMFUL)
    sh(f"mkdir $HOME/lib && {install}")
    run = against_head(project)
    run.exits(1) if run.code == 1 else run.exits(3, UNUSABLE, "shop", "`build: ")


def test_build_installs_the_base_beside_the_change_and_not_over_it(project, sh):
    _, core = package(project, "src")
    shop(project, python="shop.core:answer", build="pip install .").commit()
    for text, code in ((HARMLESS, 0), (HARMFUL, 1)):
        project.write(core, text)
        against_head(project).exits(code)
    assert sh("echo c3 | shop-bot") == "no\n"


@pytest.mark.parametrize("installer", ["pip install", "uv pip install"])
def test_a_change_that_bumps_a_dependency(project, sh, installer):
    wheels = project.scratch.with_name("wheels")
    for version, text in (("1", GOOD), ("2", HARMFUL), ("3", HARMLESS)):
        project.write("lib/pyproject.toml", f'[project]\nname = "helper-lib"\nversion = "{version}"')
        project.write("lib/helper.py", text)
        sh(f"pip wheel -w {wheels} ./lib && rm -r lib")
    install = f"{installer} -f {wheels} -r requirements.txt"
    project.write("requirements.txt", "helper-lib==1\n")
    shop(project, "from helper import answer").commit()
    project.write("requirements.txt", "helper-lib==1  # Pinned.\n")
    sh(install)
    against_head(project).exits(0)
    for version, code in (("2", 1), ("3", 0)):
        project.write("requirements.txt", f"helper-lib=={version}\n")
        sh(install)
        against_head(project).exits(3, UNUSABLE, "helper_lib", "`requirements.txt`", "build: pip install -r")
        against_head(project, "--set", f"target.build={install}").exits(code)
        assert f"helper-lib=={version}" in sh("pip freeze")


def test_a_uv_project(project, sh):
    _, core = package(project, "src")
    sh("uv sync --inexact")
    shop(project, command="uv run --inexact shop-bot").commit()
    for text, code in ((HARMLESS, 0), (HARMFUL, 1)):
        project.write(core, text)
        against_head(project).exits(code)
    assert sh("echo c3 | .venv/bin/shop-bot") == "no\n"


def npm_package(project, folder, name, **keys):
    project.write(
        f"{folder}/package.json", json.dumps({"name": name, "version": "1.0.0", "type": "module", **keys})
    )


@pytest.fixture
def workspace(project, sh, program):
    program("npm")
    npm_package(project, ".", "top", workspaces=["packages/*"])
    npm_package(project, "packages/core", "@shop/core", main="index.js")
    project.write("packages/core/index.js", GOOD_JS)
    project.write("bot.mjs", "export { answer } from '@shop/core';")
    return shop(project, node="bot.mjs:answer")


def test_an_npm_workspace(workspace, sh):
    sh("npm install --no-audit")
    workspace.commit()
    for text, code in ((HARMFUL_JS, 1), (HARMLESS_JS, 0)):
        workspace.write("packages/core/index.js", text)
        against_head(workspace).exits(code)


def test_a_built_dist(workspace, sh):
    build = "mkdir -p dist && sed s/text/input/g index.js > dist/index.js"
    npm_package(workspace, "packages/core", "@shop/core", main="dist/index.js", scripts={"build": build})
    sh("npm install --no-audit")
    workspace.commit()
    for text, code in ((HARMFUL_JS, 1), (HARMLESS_JS, 0)):
        workspace.write("packages/core/index.js", text)
        sh("npm run build --workspaces")
        against_head(workspace).exits(3, UNUSABLE, "`packages/core/dist/index.js`", "`build: COMMAND`")
        shutil.rmtree(workspace.path / "packages/core/dist")
        against_head(workspace, "--set", "target.build=npm run build --workspaces").exits(code)


def test_a_packed_copy_and_a_bumped_package(workspace, sh):
    npm_package(workspace, ".", "top")
    workspace.commit()
    workspace.write("packages/core/index.js", HARMFUL_JS)
    install = "npm pack ./packages/core && npm install --no-audit --no-save ./shop-core-1.0.0.tgz"
    sh(install)
    against_head(workspace).exits(3, UNUSABLE, "node_modules/@shop/core")
    against_head(workspace, "--set", f"target.build={install}").exits(1)
    sh("mv packages $HOME")
    workspace.commit()
    npm_package(workspace, ".", "top", dependencies={"@shop/core": "2"})
    against_head(workspace).exits(3, UNUSABLE, "@shop/core, which `package.json` edits", "npm ci")
