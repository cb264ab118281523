"""`evalgate init`: a first suite, and the workflow that gates on it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evalgate.app.console import show
from evalgate.process.git import ask_git
from evalgate.suite.schema import json_schema
from evalgate.util.errors import EvalgateError
from evalgate.util.files.text import shown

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
        "      - run: npm install --global @anthropic-ai/claude-code@2.1.358\n",
    ),
}
Template = StrEnum("Template", {name: name for name in STARTERS})  # type: ignore[misc]


def _workflow(folder: Path, top: Path, starter: Starter) -> str:
    config = (folder.resolve() / "eval.yml").relative_to(top.resolve()).as_posix()
    remote_head = ask_git(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    local = "master" if ask_git(top, "branch", "--show-current") == "master" else "main"
    branch = remote_head.removeprefix("origin/") if remote_head else local
    options = "" if config == "eval.yml" else f"        with:\n          config: {json.dumps(config)}\n"
    if key := starter.key:
        options += f"        env:\n          {key}: ${{{{ secrets.{key} }}}}\n"
    name = "host-workflow.yml" if starter.steps is not None else "workflow.yml"
    text = (TEMPLATES / name).read_text(encoding="utf-8")
    text = text.replace("      # steps\n", starter.steps or "")
    return text.replace("[main]", f"[{branch}]").replace("        # options\n", options)


def _write_starter(folder: Path, template: str) -> Iterator[str]:
    files = {
        folder / path.relative_to(TEMPLATES / template): path.read_text(encoding="utf-8")
        for path in sorted((TEMPLATES / template).rglob("*"))
        if path.is_file() and path.suffix != ".pyc"
    }
    # Half a suite beside the user's own files of the same names would not run.
    if taken := [path for path in files if path.exists() or path.is_symlink()]:
        if folder / "eval.yml" not in taken:
            raise EvalgateError(
                f"{shown(taken[0])} exists, and is left as it is. Use a folder: `evalgate init evals`."
            )
        files = {folder / "eval.yml": ""}
    else:
        files[folder / "eval.schema.json"] = json_schema() + "\n"
    folder.mkdir(parents=True, exist_ok=True)
    top = Path(ask_git(folder, "rev-parse", "--show-toplevel") or folder)
    files[top / ".github" / "workflows" / "evalgate.yml"] = _workflow(folder, top, STARTERS[template])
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
    yield f"Next: {STARTERS[template].next_step}".replace("evalgate run", f"evalgate run{where}")


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    template: Annotated[Template, typer.Option(help="What is under test.")] = Template["python"],
) -> None:
    show("\n".join(_write_starter(folder, template.value)))
