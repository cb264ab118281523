"""A coding agent, with the instructions and skills that are under review."""

import os
import re
import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.process.code import Invocation, Program
from evalgate.process.context import Resources, TrialContext
from evalgate.providers.providers import PLACEHOLDER_KEY
from evalgate.replay.settings import Record
from evalgate.replay.volatile import as_measurement
from evalgate.targets.base import Target
from evalgate.targets.command import ProgramTarget
from evalgate.util.errors import EvalgateError, missing_program
from evalgate.util.files.digests import NEVER_COPIED
from evalgate.util.files.text import read_text, shown
from evalgate.util.sections import Text, Texts

_LISTED_TIME = r"(?<= )(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec) [ \d]\d \d\d:\d\d(?= )"
_CLAUDES_TOOLS = "Bash,Edit,Glob,Grep,NotebookEdit,Read,Skill,Write"


@dataclass(frozen=True)
class CodingAgent:
    program: str
    package: str
    provider: str
    instructions: str  # The file that it reads them from.
    skills: str  # The folder that it finds them in.
    home_variable: str
    # From the variables of its process.
    arguments: Callable[[Mapping[str, str]], list[str]]
    variables: Mapping[str, str] = field(default_factory=dict)
    volatile: Sequence[str] = ()  # Regexes for what it sends that is new in each run.


def _codex_arguments(variables: Mapping[str, str]) -> list[str]:
    settings = {
        "model_provider": "evalgate",
        "model_providers.evalgate.name": "evalgate",
        "model_providers.evalgate.base_url": variables["OPENAI_BASE_URL"],
        "model_providers.evalgate.env_key": "OPENAI_API_KEY",
        "sandbox_mode": "workspace-write",
        "analytics.enabled": "false",
        "check_for_update_on_startup": "false",
    }
    given = (word for name, value in settings.items() for word in ("-c", f"{name}={value}"))
    return ["exec", "--skip-git-repo-check", *given]


AGENTS = {
    "claude-code": CodingAgent(
        "claude",
        "@anthropic-ai/claude-code",
        "anthropic",
        "CLAUDE.md",
        ".claude/skills",
        "CLAUDE_CONFIG_DIR",
        lambda _: ["--print", f"--allowedTools={_CLAUDES_TOOLS}"],
        {
            "ANTHROPIC_API_KEY": PLACEHOLDER_KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
        },
        [r"(?<=OS Version: ).*"],
    ),
    "codex": CodingAgent(
        "codex",
        "@openai/codex",
        "openai",
        "AGENTS.md",
        ".agents/skills",
        "CODEX_HOME",
        _codex_arguments,
        {"OPENAI_API_KEY": PLACEHOLDER_KEY},
        [r"(?<=Chunk ID: |Wall time: |Original token count: )[\w.]+", r"(?<=<timezone>)[^<]+"],
    ),
}


def _skill_name(folder: Path) -> str:
    """The name in its front matter, or else its folder's."""
    front_matter = re.match(r"---\n(.*?)\n---", read_text(folder / "SKILL.md"), re.DOTALL)
    name = front_matter and re.search(r"""(?m)^name: *["']?(\w[\w.-]*)["']? *(#.*)?$""", front_matter[1])
    return name[1] if name else Path(os.path.abspath(folder)).name


class _Agent(Target):
    def __init__(self, settings: "AgentTarget", program: str) -> None:
        self._settings, self._agent, self._program = settings, AGENTS[settings.agent], program

    async def answer(self, context: TrialContext) -> Answer:
        agent, model = self._agent, self._settings.model
        home = Path(context.variables["HOME"], f".{agent.program}")
        home.mkdir(exist_ok=True)
        command = [self._program, *agent.arguments(context.start.variables), *self._settings.args]
        command += ["--model", model.removeprefix(f"{agent.provider}/")] if model else []
        variables = context.variables | {agent.home_variable: str(home)}
        invocation = Invocation(context.input, context.start, context.folder, None, variables)
        said = await context.resources.code.call(Program(command), invocation, context.calls.clock)
        return Answer(said.removesuffix("\n"))


class AgentTarget(ProgramTarget):
    agent: Literal[*AGENTS] = Field(description="It runs in a cleanroom, and is recorded.")  # type: ignore[valid-type]
    model: Text | None = Field(None, description="Default: the agent's own.")
    instructions: Text | None = Field(None, description="A file that the agent gets as its instructions.")
    skills: Texts = Field([], description="Folders with a SKILL.md.")
    args: list[Text] = Field([], description="Further arguments of the agent's program.")

    def completed(self, root: Path, where: Callable[..., str]) -> Self:
        agent, record = AGENTS[self.agent], self.record or Record()
        needed = {("instructions",): self.instructions} | {
            ("skills", number): f"{skill}/SKILL.md" for number, skill in enumerate(self.skills)
        }
        for location, name in needed.items():
            if name and not (root / name).is_file():
                raise EvalgateError(
                    f"{where('target', *location)}: there is no {shown(root / name)}. Paths start at this "
                    "file's folder."
                )
        if self.isolation == "none" or "HOME" in self.env:
            raise EvalgateError(
                f"{where('target')}: an agent has a folder and a HOME of its own. Remove what sets them."
            )
        has_proxy = record.proxy and bool({"proxy", "hosts"} & record.model_fields_set)  # It reads variables.
        patterns = ({"pattern": as_measurement(pattern)} for pattern in (*agent.volatile, _LISTED_TIME))
        record = record.model_copy(update={"ignore": [*record.ignore, *patterns, "date"], "proxy": has_proxy})
        # The gateway holds the real key, so that the agent's shell cannot read it.
        env = {**agent.variables, **self.env}
        return self.model_copy(update={"isolation": "cleanroom", "record": record, "env": env})

    def skill_folders(self, root: Path) -> dict[str, Path]:
        """The folder of each skill, by its name."""
        return {_skill_name(root / skill): root / skill for skill in self.skills}

    def furnish(self, folder: Path, root: Path) -> None:
        agent = AGENTS[self.agent]
        if self.instructions:
            shutil.copyfile(root / self.instructions, folder / agent.instructions)
        # These hold the right answers, where the suite lies within the skill.
        left_out = shutil.ignore_patterns("evals", "eval.y*ml", "evalgate-out", ".evalgate*", *NEVER_COPIED)
        for name, skill in self.skill_folders(root).items():
            shutil.copytree(skill, folder / agent.skills / name, ignore=left_out, dirs_exist_ok=True)

    def open(self, resources: Resources) -> Target:
        agent = AGENTS[self.agent]
        if not (program := shutil.which(agent.program)):
            raise missing_program(agent.program, f"Install it:\n  npm install --global {agent.package}")
        return _Agent(self, program)

    def check_case(self, case: Case) -> None:
        if case.is_conversation:
            raise ValueError("a coding agent takes one task, and no conversation. Give it an `input`.")
