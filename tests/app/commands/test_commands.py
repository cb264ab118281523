import json
import os
import pty
import subprocess
import sys

import pytest

from evalgate.suite.file import read_config
from tests.helpers.project import numbered

pytestmark = pytest.mark.long


def test_init_passes_at_once_and_overwrites_nothing(project):
    project.evalgate("init").exits(0, "evalgate.yml")
    assert project.run().exits(0).report["passed"] == 4
    project.commit()
    assert not [
        name for name in project.git("ls-files").split() if "evalgate-out" in name or ".evalgate" in name
    ]
    project.write("eval.yml", "mine")
    project.write(".github/workflows/evalgate.yml", "mine")
    project.evalgate("init", "--template", "agent").exits(0, "Kept")
    assert project.lines("eval.yml") == project.lines(".github/workflows/evalgate.yml") == ["mine"]


@pytest.mark.parametrize("template", ["python", "prompt", "http", "agent", "skill"])
def test_every_template_loads(project, template):
    project.commit()
    project.evalgate("init", "evals", "--template", template).exits(0)
    project.write("bin/claude", "").chmod(0o755)
    project.env["PATH"] += f":{project.path / 'bin'}"
    project.evalgate("check", "evals").exits(0, "Everything loads")
    assert '          config: "evals/eval.yml"' in project.lines(".github/workflows/evalgate.yml")
    settings = read_config(project.path / "evals").settings
    assert settings.target.record or template in ("prompt", "skill")


@pytest.mark.parametrize("template", ["python", "http", "rag", "chat", "pytest", "node", "extraction"])
def test_a_template_passes_without_a_key(project, template):
    project.evalgate("init", "--template", template).exits(0)
    assert project.run().exits(0).report["pass_rate"] == 1


def test_check_shows_calls_and_cost_and_calls_nothing(project, model):
    scorers = [{"type": "correctness", "judge": "openai/gpt-4o", "votes": 3}]
    project.suite(numbered(10), target={"model": "openai/gpt-4o"}, scorers=scorers, max_repeats=2)
    project.evalgate("check").exits(0, "10 cases", "without replay: 40", "Likely cost: $0.", "2 trials")
    project.evalgate("check", "--set", "target.model=openai/m").exits(0, "Likely cost: unknown")
    project.suite(app="raise ValueError('at import')").evalgate("check").exits(2, "at import")
    project.suite(target={"command": ["./nowhere"]}).evalgate("check").exits(2, "cannot be started")
    assert not model.requests


def test_json_is_alone_on_standard_output(project):
    result = json.loads(
        project.suite(app="print('noise')\ndef answer(text):\n    return 'no'").run("--json").exits(1).stdout
    )
    assert (result["verdict"], result["total"], result["reasons"][0]["rule"]) == ("fail", 1, "min_pass_rate")


def test_gate_takes_other_rules_and_spares_its_baseline(project):
    base = project.recorded([True, True], gate={"max_regression": 0.5}).run().text("report.json")
    project.recorded([True, False], gate={"max_regression": 0.5}).run(out="new")
    arguments = ("gate", "new", "--baseline", "evalgate-out/default")
    assert project.evalgate(*arguments).exits(0).text("report.json") == base
    project.recorded([True], gate={"max_regression": 0.1}).evalgate(*arguments, "--config", "eval.yml").exits(
        1
    )


def test_view_opens_the_page(project):
    project.suite().evalgate("view").exits(2, "evalgate run")
    project.write("browser", '#!/bin/sh\necho "$1" > opened\n').chmod(0o755)
    project.env["BROWSER"] = str(project.path / "browser")
    folder = project.run().folder
    project.evalgate("view").exits(0)
    assert project.lines("opened") == [(folder / "report.html").as_uri()]


def test_a_terminal_gets_a_bar_and_a_table_and_a_log_neither(project):
    assert "\x1b" not in project.recorded([True, False]).run().exits(1, "expected 'c1', got 'no'").said
    ours, theirs = pty.openpty()
    env = project.env | {"TERM": "xterm"}
    subprocess.run(
        [sys.executable, "-m", "evalgate", "run"], cwd=project.path, env=env, stdout=theirs, stderr=theirs
    )
    os.set_blocking(ours, False)
    with open(ours, "rb") as screen, open(theirs):
        shown = screen.read().decode()
    assert all(part in shown for part in ("━", "─", "Pass rate", "FAIL"))


def test_usage_errors_exit_2(project):
    project.run("--bogus").exits(2)
    project.run().exits(2, "evalgate init")
    project.suite().run("--shard", "3").exits(2, "I/N")
