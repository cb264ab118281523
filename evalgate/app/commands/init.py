"""`evalgate init`: a first suite, and the workflow that gates on it."""

import json
import os
import shlex
import sys
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
import yaml
from rich.prompt import Prompt

from evalgate.app.console import show
from evalgate.app.survey.needs import Installation, installation, keys_read
from evalgate.app.survey.proposals import Proposal, proposals
from evalgate.app.survey.repository import Repository
from evalgate.process.git import ask_git, top_of
from evalgate.reporting.escaping import one_line
from evalgate.suite.schema import json_schema
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import shown
from evalgate.util.phrases import listed

TEMPLATES = Path(__file__).with_name("starters")


@dataclass(frozen=True)
class Starter:
    next_step: str
    key: str | None = None  # The secret that its workflow needs.
    # The steps of its workflow before the host action. None where the container action will do.
    steps: str | None = None


_USE_YOUR_OWN = "`evalgate run`. Then point `target` at your own function, and "
STARTERS = {
    "python": Starter(f"{_USE_YOUR_OWN}write your own cases."),
    "prompt": Starter(
        "set ANTHROPIC_API_KEY or name another model in eval.yml, then `evalgate run`.", "ANTHROPIC_API_KEY"
    ),
    "http": Starter("`evalgate run`. Then have `serve` start your own service.", steps=""),
    "agent": Starter("set OPENAI_API_KEY, then `evalgate run`.", "OPENAI_API_KEY"),
    "rag": Starter(f"{_USE_YOUR_OWN}`fields` at what it returns."),
    "chat": Starter(f"{_USE_YOUR_OWN}script your own turns."),
    "extraction": Starter(f"{_USE_YOUR_OWN}write your own cases."),
    "pytest": Starter(
        "install pytest, then `evalgate run`. Then point `target` at your own tests.",
        steps="      - run: python -m pip install pytest # and what your tests need\n",
    ),
    "node": Starter(
        f"{_USE_YOUR_OWN}write your own cases.", steps="      # Install your packages here: - run: npm ci\n"
    ),
    "skill": Starter(
        "install Claude Code and set ANTHROPIC_API_KEY, then `evalgate run`.",
        "ANTHROPIC_API_KEY",
        "      - run: npm install --global @anthropic-ai/claude-code@2.1.358"
        " # zizmor: ignore[adhoc-packages]\n",
    ),
}
Template = StrEnum("Template", {name: name for name in STARTERS})  # type: ignore[misc]


_JUDGES = {
    "ANTHROPIC_API_KEY": "anthropic/claude-sonnet-5-5",
    "OPENAI_API_KEY": "openai/gpt-6-luna",
}
_JUDGED = ("correctness", "rubric")
MAX_CHOICES = 9


@dataclass
class _Plan:
    files: dict[str, str]  # By their path from the suite's folder.
    next_step: str
    keys: Sequence[str] = ()
    steps: str | None = None
    setup: str = ""


def _workflow(folder: Path, top: Path, plan: _Plan) -> str:
    config = (folder.resolve() / "eval.yml").relative_to(top.resolve()).as_posix()
    remote_head = ask_git(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    local = "master" if ask_git(top, "branch", "--show-current") == "master" else "main"
    branch = remote_head.removeprefix("origin/") if remote_head else local
    inputs = {"config": config != "eval.yml" and config, "setup": plan.setup}
    options = {
        "with": [f"{name}: {json.dumps(value)}" for name, value in inputs.items() if value],
        "env": [f"{key}: ${{{{ secrets.{key} }}}}" for key in plan.keys],
    }
    lines = "".join("\n  ".join([f"{name}:", *own]) + "\n" for name, own in options.items() if own)
    name = "host-workflow.yml" if plan.steps is not None else "workflow.yml"
    text = (TEMPLATES / name).read_text(encoding="utf-8").replace("[main]", f"[{branch}]")
    text = text.replace("      # steps\n", plan.steps or "")
    return text.replace("        # options\n", textwrap.indent(lines, 8 * " "))


def _of_starter(template: str) -> _Plan:
    starter, paths = STARTERS[template], sorted((TEMPLATES / template).rglob("*"))
    files = {
        str(path.relative_to(TEMPLATES / template)): path.read_text(encoding="utf-8")
        for path in paths
        if path.is_file() and path.suffix != ".pyc"
    }
    return _Plan(files, starter.next_step, [starter.key] if starter.key else [], starter.steps)


def _chosen(found: list[Proposal]) -> Proposal:
    """Asks at a terminal. Elsewhere it takes the likeliest, and lists the others."""
    titles = [one_line(each.title, 200) for each in found]
    if found[1:] and sys.stdin.isatty() and sys.stdout.isatty():
        show("\n".join(["Found:", *(f"  {number}. {title}" for number, title in enumerate(titles, 1))]))
        choices = [str(number) for number in range(1, len(found) + 1)]
        return found[int(Prompt.ask("Which one is the suite?", choices=choices, default="1")) - 1]
    show("\n".join([f"Found {titles[0]}.", *(f"Also found {title}." for title in titles[1:])]))
    return found[0]


def _of_proposal(repository: Repository, proposal: Proposal) -> _Plan:
    settings, target = dict(proposal.settings), proposal.settings["target"]
    keys, installed = keys_read(repository, proposal.source), Installation()
    if "agent" in target:
        keys, steps = ["ANTHROPIC_API_KEY"], STARTERS["skill"].steps
    else:
        installed = installation(repository, proposal.source, proposal.needs)
        steps = textwrap.indent("".join(f"{step}\n" for step in installed.steps), 6 * " ")
        target = target | {"record": True}
        target |= {"interpreter": installed.interpreter} if installed.interpreter else {}
        if installed.interpreter and "serve" in target:
            python = os.path.relpath(installed.interpreter, target.get("cwd", "."))
            target["serve"] = {
                "command": target["serve"]["command"].replace("python", shlex.quote(python), 1)
            }
    if "judge" in settings or any(each["type"] in _JUDGED for each in settings.get("scorers", ())):
        key = next((each for each in _JUDGES if each in keys), "OPENAI_API_KEY")
        settings["judge"], keys = _JUDGES[key], sorted({*keys, key})
    settings = {key: value for key, value in settings.items() if value}
    settings |= {"target": target, "gate": {"max_regression": 0.05}}
    text = yaml.safe_dump(settings, sort_keys=False, allow_unicode=True, width=200)
    if installed.manager:
        show(f"It is installed with {installed.manager}.")
    show(f"It reads {listed(keys, 10)}." if keys else "No key was found in its code.")
    files = {"eval.yml": f"# yaml-language-server: $schema=eval.schema.json\n{text}"} | proposal.files
    secrets = (
        f" Then add {'those keys' if keys[1:] else 'that key'} to the repository's secrets." if keys else ""
    )
    return _Plan(files, f"`evalgate run`.{secrets}", keys, steps, installed.setup)


def _write(folder: Path, plan: _Plan) -> Iterator[str]:
    files = {folder / name: text for name, text in plan.files.items()}
    # Half a suite beside the user's own files of the same names would not run.
    if taken := [path for path in files if path.exists() or path.is_symlink()]:
        if folder / "eval.yml" not in taken:
            raise EvalgateError(
                f"{shown(taken[0])} exists, and is left as it is. Use a new folder: "
                f"`evalgate init {shown(folder / 'evals')}`."
            )
        files = {folder / "eval.yml": ""}
    else:
        files[folder / "eval.schema.json"] = json_schema() + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    top = top_of(folder) or folder
    files[top / ".github" / "workflows" / "evalgate.yml"] = _workflow(folder, top, plan)
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with path.open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:
            yield f"Kept  {shown(path)}"
        else:
            yield f"Wrote {shown(path)}"
    where = "" if folder.resolve() == Path.cwd() else f" {shown(folder)}"
    yield f"Next: {plan.next_step}".replace("evalgate run", f"evalgate run{where}")


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    template: Annotated[
        Template | None, typer.Option(help="A starter, in place of a suite for the evals that are here.")
    ] = None,
) -> None:
    repository = None if template or not folder.is_dir() else Repository(folder.resolve())
    if repository and (found := proposals(repository)):
        plan = _of_proposal(repository, _chosen(found[:MAX_CHOICES]))
    else:
        plan = _of_starter(template.value if template else "python")
    show("\n".join(_write(folder, plan)))
