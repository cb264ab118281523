import os
import pty
import subprocess

import pytest
import yaml

from tests.helpers import shapes
from tests.helpers.project import REPOSITORY

WORKFLOW = ".github/workflows/evalgate.yml"


def action_of(project):
    return yaml.safe_load((project.path / WORKFLOW).read_text())["jobs"]["evalgate"]["steps"][-1]


@pytest.mark.parametrize(
    ("shape", "setup", "key"),
    [
        ("package", "python -m pip install -e '.[dev]' pytest", "OPENAI_API_KEY"),
        ("judge", "python -m pip install -r requirements.txt pytest", "DEEPSEEK_API_KEY"),
        ("rag", "pipenv sync --dev", "OPENAI_API_KEY"),
        ("adk", "uv sync --active --frozen --all-extras", "GOOGLE_API_KEY"),
        ("typed", "poetry install --all-extras", "OPENAI_API_KEY"),
        ("evalite", "npm ci", "OPENAI_API_KEY"),
    ],
)
def test_the_workflow_installs_and_passes_the_keys(project, shape, setup, key):
    shapes.write_shape(project, shape)
    run = project.evalgate("init").exits(0, key)
    assert (action_of(project)["with"], [*action_of(project)["env"]]) == ({"setup": setup}, [key])
    assert "Zq7" not in run.said


@pytest.mark.slow
def test_each_workflow_passes_the_linters(project, program):
    for shape in shapes.SHAPES:
        for name, content in shapes.SHAPES[shape].items():
            project.write(f"{shape}/{name}", content)
        project.evalgate("init", shape).exits(0, "Found")
    files = [*project.path.glob(f"*/{WORKFLOW}")]
    assert len(files) == len(shapes.SHAPES)
    for linter, *options in (
        ["actionlint"],
        ["check-jsonschema", "--builtin-schema", "vendor.github-workflows"],
        ["zizmor", "--offline", "--strict-collection", "--config", ".github/zizmor.yml"],
    ):
        ended = subprocess.run(
            [program(linter), *options, *files], cwd=REPOSITORY, capture_output=True, text=True
        )
        assert not ended.returncode, ended.stdout + ended.stderr


def test_it_runs_no_code_overwrites_nothing_and_takes_a_virtual_environment(project):
    shapes.write_shape(project, "judge")
    project.edit("bot.py", "import dotenv;", "open('ran', 'w'); import dotenv;")
    for name in (WORKFLOW, ".venv/pyvenv.cfg", "eval/broken.json", "agent/broken.py"):
        project.write(name, "{ question import openai")
    project.evalgate("init").exits(0, f"Kept  {WORKFLOW}")
    assert "  interpreter: .venv/bin/python" in (written := project.lines("eval.yml"))
    project.evalgate("init", "--template", "rag").exits(0, "Kept  eval.yml")
    assert project.lines("eval.yml") == written and not (project.path / "ran").exists()


def test_with_a_choice_it_lists_the_rest_or_asks(project):
    shapes.write_shape(project, "promptfoo")
    shapes.write_shape(project, "rag")
    project.evalgate("init").exits(0, "Found promptfoo's", "Also found the cases in data/ground-truth.csv")
    (project.path / "eval.yml").unlink()
    ours, theirs = pty.openpty()
    os.write(ours, b"2\n")
    subprocess.run(
        ["evalgate", "init"], cwd=project.path, env=project.env, stdin=theirs, stdout=theirs, check=True
    )
    assert "  python: rag:rag" in project.lines("eval.yml")


def test_cases_beside_a_plain_function_run_at_once(project):
    project.write("bot/core.py", "def answer_question(text):\n    return {'took': 1, 'reply': text[:-1]}")
    project.write("data/qa.csv", "Customer request;Gold label\nRefund?;Refund\n")
    project.evalgate("init").exits(0, "answer_question in bot/core.py")
    project.run().exits(0, "1 of 1 case passed")


BOT = "import openai\nclass Bot:\n    def answer(self, text):\n        return openai.chat.create(text)\n"
LABELS = "text,label\na,spam\nb,not spam\nc,spam\nd,not spam\n"


@pytest.mark.parametrize(
    ("files", "line"),
    [
        ({"bot.py": BOT + "def run_query(sql): pass", "data.csv": LABELS}, "  python: bot:Bot.answer"),
        ({"bot.py": BOT + "shop = Bot()", "data.csv": LABELS}, "- type: label"),
        (
            {"bot.py": BOT.replace("text):", "text, user):"), "data.csv": LABELS},
            "  python: your_module:your_function",
        ),
        (
            {
                "a/bot.py": f"from . import b\nopen('p.txt')\n{BOT}",
                "a/p.txt": "",
                "a/__init__.py": "",
                "data.csv": LABELS,
            },
            "  python: a.bot:Bot.answer",
        ),
        (
            {"bot.py": BOT, "test_retrieval.py": "import bot, mock", "test_a.py": "import bot"},
            "  pytest: test_a.py",
        ),
        (
            {"conftest.py": BOT, "test_a.py": "def test(bot): 0", "test_b.py": "def test(): 0"},
            "  pytest: test_a.py",
        ),
    ],
)
def test_it_chooses_what_reaches_the_model(project, files, line):
    for name, content in files.items():
        project.write(name, content)
    project.evalgate("init").exits(0)
    assert line in project.lines("eval.yml")
