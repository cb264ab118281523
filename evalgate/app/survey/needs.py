"""What a job needs to run a repository's code: its dependencies, and the keys that it reads."""

import contextlib
import re
import shlex
import tomllib
from dataclasses import dataclass, field
from pathlib import Path

from evalgate.app.survey.repository import Repository
from evalgate.util.values import first_of

_KEY = re.compile(r"\b(?!GITHUB_|LANGSMITH_|LANGCHAIN_)[A-Z][A-Z\d_]*(?:_API_KEY|_TOKEN|_KEY)\b")
_READS = re.compile(r"""(?:environ|getenv|process\.env|env)(?:\.get)?[\[(.]\s*["']?(\w+)""")
# The key that a client reads by itself.
_IMPLIED = {
    "OPENAI_API_KEY": r"OpenAI\(|ChatOpenAI|openai[:/(-]|@ai-sdk/openai|import openai",
    "ANTHROPIC_API_KEY": r"Anthropic\(|ChatAnthropic|anthropic[:/(]|@ai-sdk/anthropic",
    "GOOGLE_API_KEY": r"genai\.Client|google\.adk|ChatGoogle|google-gla:",
    "GOOGLE_GENERATIVE_AI_API_KEY": r"@ai-sdk/google",
    "GROQ_API_KEY": r"Groq\(|groq[:/]",
    "HF_TOKEN": r"InferenceClient",
}
# By the file that shows which manager is in use: its name, what installs that, and what it installs with.
_PYTHON = {
    "uv.lock": ("uv", "pipx install uv", "uv sync --active --frozen --all-extras"),
    "poetry.lock": ("Poetry", "pipx install poetry", "poetry install --all-extras"),
    "Pipfile.lock": ("Pipenv", "pipx install pipenv", "pipenv sync --dev"),
    "requirements.txt": ("pip", "", "python -m pip install -r requirements.txt"),
    "pyproject.toml": ("pip", "", "python -m pip install -e ."),
    "setup.py": ("pip", "", "python -m pip install -e ."),
}
_NODE = {
    "pnpm-lock.yaml": ("pnpm", "npm install --global pnpm", "pnpm install --frozen-lockfile"),
    "yarn.lock": ("Yarn", "corepack enable", "yarn install --frozen-lockfile"),
    "bun.lock": ("Bun", "npm install --global bun", "bun install --frozen-lockfile"),
    "package-lock.json": ("npm", "", "npm ci"),
    "package.json": ("npm", "", "npm install"),
}


@dataclass
class Installation:
    manager: str = ""
    steps: list[str] = field(default_factory=list)  # Of the workflow, as YAML, before the action.
    setup: str = ""
    interpreter: str | None = None  # That of a virtual environment which is here already.


def keys_read(repository: Repository, *files: str) -> list[str]:
    """Their names, from the code and from samples of .env. No file that holds their values is opened."""
    samples = repository.matching(r"(^|/)\.env[.\w]*\.(example|sample|template)$", 3, anywhere=True)
    found = [key for name in samples for key in _KEY.findall(repository.text(name))]
    for text in map(repository.text, (*files, *repository.with_models)):
        named = [name for name in _READS.findall(text) if _KEY.fullmatch(name)]
        found += named or [key for key, sign in _IMPLIED.items() if re.search(sign, text)]
    return sorted(set(found))


def _further_packages(repository: Repository, manifest: Path) -> str:
    """What pip is told besides, to install what the tests need."""
    if manifest.name == "requirements.txt":
        more = (f"requirements{sign}{kind}.txt" for kind in ("dev", "test", "eval") for sign in "-_")
        return "".join(
            f" -r {name}" for name in more if (manifest.parent / name).as_posix() in repository.names
        )
    with contextlib.suppress(ValueError):
        extras = first_of(
            tomllib.loads(repository.text(str(manifest))).get("project"), "optional-dependencies"
        )
        if own := [name for name in extras or () if re.fullmatch(r"dev|tests?|evals?", name)]:
            return f" -e '.[{','.join(own)}]'"
    return ""


def installation(repository: Repository, source: str, needs: tuple[str, ...]) -> Installation:
    is_python, start = source.endswith(".py"), Path(source).parent
    managers = _PYTHON if is_python else _NODE
    manifest = repository.nearest(start, *[*managers][:3]) or repository.nearest(start, *managers)
    manager, tool, line = managers[manifest.name] if manifest else ("", "", "")
    folder, found = manifest.parent if manifest else Path(), Installation(manager)
    language = "python" if is_python else "node"
    if version := repository.nearest(
        start, *([".python-version"] if is_python else [".nvmrc", ".node-version"])
    ):
        action = "setup-python@v7" if is_python else "setup-node@v6"
        found.steps.append(f"- uses: actions/{action}\n  with:\n    {language}-version-file: {version}")
    found.steps += [f"- run: {tool}"] if tool else []
    if is_python:
        here = (
            folder / name
            for name in (".venv", "venv")
            if (repository.top / folder / name / "pyvenv.cfg").exists()
        )
        own = next(here, None)
        found.interpreter = repository.from_suite(own / "bin/python") if own else None
        place = shlex.quote(str(own or folder / ".venv"))
        found.steps.append(
            f'- run: |\n    python -m venv {place}\n    echo VIRTUAL_ENV="$PWD"/{place} >> "$GITHUB_ENV"\n'
            f'    echo "$PWD"/{place}/bin >> "$GITHUB_PATH"'
        )
        if manager in ("pip", ""):
            more = _further_packages(repository, manifest) if manifest else ""
            line = (line.removesuffix(" -e .") if " -e " in more else line) + more
            line = " ".join([line or "python -m pip install", *needs]) if needs else line
    found.setup = f"cd {shlex.quote(str(folder))} && {line}" if line and folder != Path() else line
    return found
