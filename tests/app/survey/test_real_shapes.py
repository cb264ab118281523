"""From `evalgate init` to a blocked change, with real runners and clients, where there is only loopback."""

import os
import shutil
import subprocess
import sys

import pytest

from tests.helpers import npm, shapes
from tests.helpers.namespace import has_only_loopback, rerun_in_namespace
from tests.helpers.project import REPOSITORY

pytestmark = pytest.mark.slow

QUIET = {
    **dict.fromkeys(
        ("PROMPTFOO_DISABLE_TELEMETRY", "PROMPTFOO_DISABLE_UPDATE", "HF_HUB_DISABLE_TELEMETRY"), "1"
    ),
    "npm_config_offline": "true",
}
KEYS = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY", "HF_TOKEN"), "Zq7aKey4x9Lm2Pw")
VITEST = ("evalite@0.19.0", "vitest@4", "ai@4.0", "@ai-sdk/openai@1.0", "zod@3")
PACKAGES = {
    "evalite": VITEST,
    "vitest": VITEST,
    "promptfoo": ("promptfoo@0.121.20", "--omit=optional", f"@libsql/linux-{npm.PROCESSOR}-gnu"),
    "skill": (npm.CLAUDE_CODE,),
}


@pytest.fixture(scope="session")
def installed(tmp_path_factory):
    """Gives the folder with a shape's packages."""
    kept = os.environ.get("EVALGATE_TEST_RUNNERS") or tmp_path_factory.mktemp("runners")

    def install(shape):
        folder = f"{kept}/{'evalite' if shape == 'vitest' else shape if shape in PACKAGES else 'python'}"
        if not os.path.exists(folder) and shape in PACKAGES:
            # evalite's SQLite would be compiled, and is not used.
            npm.installed(folder, *PACKAGES[shape], *["--ignore-scripts"] * (shape != "skill"))
        elif not os.path.exists(folder):
            requirements = REPOSITORY / "requirements"
            command = [
                sys.executable,
                requirements / "install.py",
                folder,
                "-r",
                requirements / "runners.txt",
            ]
            subprocess.run(command, check=True)
        return folder

    return install


@pytest.mark.parametrize("shape", shapes.SHAPES)
def test_it_is_gated_as_it_is(request, project, internet, shape):
    if not has_only_loopback() or not (folder := os.environ.get("EVALGATE_TEST_INSTALLED")):
        rerun_in_namespace(request, {"EVALGATE_TEST_INSTALLED": request.getfixturevalue("installed")(shape)})
        return
    internet.answer = shapes.model
    project.env |= QUIET | KEYS | {"PATH": f"{folder}/bin:{folder}/node_modules/.bin:{project.env['PATH']}"}
    if shape not in PACKAGES:
        project.env["VIRTUAL_ENV"] = folder
    elif shape != "skill":
        shutil.copytree(f"{folder}/node_modules", project.path / "node_modules", True, copy_function=os.link)
    prompt, suite = shapes.write_shape(project, shape), "evals/support" if shape == "monorepo" else "."
    project.commit()
    project.evalgate("init", suite).exits(0, "Found")
    project.commit()

    def run(*options, out="evalgate-out/default"):
        return project.run(suite, *options, out=out)

    assert run(out="main").exits(0, "4 of 4 cases passed").stats["live_calls"] >= 4
    internet.requests.clear()
    run("--baseline", "main").exits(0, "0 live")
    assert not [each for each in internet.requests if "Where is order" in str(each.body)]
    project.edit(prompt, shapes.RULE, shapes.HARMFUL)
    for options in (("--baseline", "main"), ("--base", "HEAD")):
        failed = run(*options).exits(1)
        [cause] = [each for each in failed.verdict["causes"] if each["finding"] == "cause"]
        assert cause["file"] == prompt and project.lines(prompt)[cause["line"] - 1] == shapes.HARMFUL
        assert shape not in ("evalite", "pydantic-evals") or 0 < failed.report["mean_score"] < 0.7
    project.edit(prompt, shapes.HARMFUL, shapes.HARMLESS)
    run("--base", "HEAD").exits(0, "quality held")
