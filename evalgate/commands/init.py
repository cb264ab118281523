"""`evalgate init`: a first suite, and the workflow that gates on it."""

import json
from collections.abc import Iterator
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from evalgate.config.schema import json_schema
from evalgate.files.text import shown
from evalgate.pipeline.console import show
from evalgate.support.errors import EvalgateError
from evalgate.system.git import ask_git

TEMPLATES = Path(__file__).with_name("starters")
_NEXT_STEPS = {
    "python": "Next: `evalgate run`. Then point `target` at your own function, and write your own cases.",
    "prompt": "Next: set ANTHROPIC_API_KEY or name another model in eval.yml, then `evalgate run`.",
    "http": "Next: `evalgate run`. Then have `serve` start your own service.",
    "agent": "Next: set OPENAI_API_KEY, then `evalgate run`.",
    "rag": "Next: `evalgate run`. Then point `target` at your own function, and `fields` at what it returns.",
    "chat": "Next: `evalgate run`. Then point `target` at your own function, and script your own turns.",
}
_KEYS = {"prompt": "ANTHROPIC_API_KEY", "agent": "OPENAI_API_KEY"}


class Template(StrEnum):
    python = "python"
    prompt = "prompt"
    http = "http"
    agent = "agent"
    rag = "rag"
    chat = "chat"


def _workflow(folder: Path, top: Path, template: str) -> str:
    config = (folder.resolve() / "eval.yml").relative_to(top.resolve()).as_posix()
    remote_head = ask_git(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD")
    local = "master" if ask_git(top, "branch", "--show-current") == "master" else "main"
    branch = remote_head.removeprefix("origin/") if remote_head else local
    options = "" if config == "eval.yml" else f"        with:\n          config: {json.dumps(config)}\n"
    if key := _KEYS.get(template):
        options += f"        env:\n          {key}: ${{{{ secrets.{key} }}}}\n"
    name = "host-workflow.yml" if template == "http" else "workflow.yml"
    text = (TEMPLATES / name).read_text(encoding="utf-8")
    return text.replace("[main]", f"[{branch}]").replace("        # options\n", options)


def _write_starter(folder: Path, template: str) -> Iterator[str]:
    files = {
        folder / path.name: path.read_text(encoding="utf-8")
        for path in sorted((TEMPLATES / template).iterdir())
        if path.is_file()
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
    files[top / ".github" / "workflows" / "evalgate.yml"] = _workflow(folder, top, template)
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
    yield _NEXT_STEPS[template].replace("evalgate run", f"evalgate run{where}")


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]")] = Path(),
    template: Annotated[Template, typer.Option(help="What is under test.")] = Template.python,
) -> None:
    show("\n".join(_write_starter(folder, template.value)))
