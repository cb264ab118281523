"""Runs the manual's examples, and holds its reference to the code."""

import re
import shlex
import subprocess
import sys

import pytest
import typer
import yaml
from markdown_it import MarkdownIt

from evalgate.app.commands import COMMANDS
from evalgate.cli import program
from evalgate.suite.file import read_config
from evalgate.suite.schema import SuiteFile
from tests.helpers.langsmith_server import LangSmith
from tests.helpers.project import REPOSITORY

PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *sorted(REPOSITORY.glob("docs/*.md"))]
TUTORIAL = REPOSITORY / "docs/tutorial.md"
MANUAL = "\n".join(page.read_text() for page in PAGES)


def blocks_of(page):
    tokens = MarkdownIt().parse(page.read_text())
    return [(token.info, token.content) for token in tokens if token.type == "fence"]


def type_into_terminal(project, lines):
    """Gives what evalgate printed."""
    printed = ""
    for line in lines.splitlines():
        program, *arguments = shlex.split(line, comments=True)
        if program == "cd":
            project.path /= arguments[0]
        elif program == "git":
            project.git(*arguments)
        elif program != "evalgate":
            assert (REPOSITORY / program).is_file()
        else:
            printed += project.evalgate(*arguments).exits(int(line.partition("# exit ")[2] or 0)).stdout
    return printed


def run_block(project, info, text):
    language, _, title = info.partition(" title=")
    if title:
        project.write(title.strip('"'), text)
    elif language == "yaml" and "jobs:" in text:
        assert text == (REPOSITORY / "example-workflows/basic.yml").read_text()
    elif language == "yaml":
        assert read_config(project.write("fragment.yml", text)).settings.model_fields_set
    elif language == "python":
        subprocess.run([sys.executable, "-c", text], cwd=project.path, env=project.env, check=True)
    elif language == "sh":
        type_into_terminal(project, text)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
@pytest.mark.long
def test_examples_run_and_links_lead_somewhere(project, model, page):
    text = page.read_text()
    with LangSmith(3) as langsmith:
        project.env |= langsmith.variables
        for info, block in blocks_of(page) if page != TUTORIAL else ():
            run_block(project, info, block)
    for path, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / (path or page.name)
        assert linked.exists()
        headings = re.findall(r"(?m)^#+ (.*)", linked.read_text()) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


@pytest.fixture
def toy_model(project):
    command = [sys.executable, REPOSITORY / "examples/toy_model.py", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        project.env |= dict(word.split("=") for word in server.stdout.readline().split()[1:])
        yield
        server.kill()


def test_the_tutorial_prints_what_it_shows_and_blocks_the_pull_request(project, repository, toy_model):
    steps = []
    for info, block in blocks_of(TUTORIAL):
        if info == "sh":
            printed = type_into_terminal(project, block)
            if "git commit" in block:
                start = repository.pull_request if steps else repository.push
                steps.append(start().code)
        elif info == "output":
            assert [line for line in block.splitlines() if line.rstrip("…") not in printed] == [], printed
        else:
            run_block(project, info, block)
    assert steps == [0, 1, 0, 0]
    [comment] = repository.github.comments
    assert "quality held" in comment["body"]


def options_of(command):
    own = {name for parameter in command.params for name in parameter.opts if name.startswith("--")}
    return own.union(*map(options_of, getattr(command, "commands", {}).values()))


def test_every_key_option_input_and_output_is_documented(project):
    schema, action = (
        SuiteFile.model_json_schema(),
        yaml.safe_load((REPOSITORY / "host/action.yml").read_text()),
    )
    run = project.suite().run()
    names = {key for section in [schema, *schema["$defs"].values()] for key in section.get("properties", ())}
    names |= {*action["inputs"], *action["outputs"], *options_of(typer.main.get_command(program(COMMANDS)))}
    names |= {*run.report, *run.result, *run.verdict, *run.stats}
    quoted = set(re.findall(r"[\w-]+", " ".join(re.findall(r"(?s)`+(.*?)`+", MANUAL))))
    assert names <= quoted


@pytest.mark.parametrize("name", ["support-bot", "judged", "rag", "chat"])
def test_an_example_passes(project, model, name):
    project.copy_example(name)
    assert project.run(out="out").exits(0).report["pass_rate"] == 1
