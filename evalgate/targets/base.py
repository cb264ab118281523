"""What every target has in common."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.core.trace import Trace
from evalgate.process.commands import run_step
from evalgate.process.context import Resources, TrialContext
from evalgate.process.fields import WHOLE, Fields
from evalgate.process.launcher import Launcher, Start
from evalgate.providers.dialects.dialogue import reply_in
from evalgate.providers.dialects.reasoning import with_reasoning, without_reasoning
from evalgate.replay.settings import Record
from evalgate.util.errors import EvalgateError
from evalgate.util.sections import Command, Flag, Strict, Text, Texts, key_error
from evalgate.util.values import Json
from evalgate.util.variables import expand

if TYPE_CHECKING:
    from evalgate.replay.endpoint import GatewayEndpoint
    from evalgate.replay.gateway import Gateway


class Target(ABC):
    """A target for the length of one run."""

    async def prepare(self, start: Start) -> None:  # noqa: B027
        """Called before the first attempt with this start, off the clock."""

    @abstractmethod
    async def answer(self, context: TrialContext) -> Answer:
        """Answers one attempt. Raises CaseError for a failure, Unavailable for what is worth waiting out."""

    async def close(self) -> None:  # noqa: B027
        pass


def _flag_or_options(given: Any) -> Any:
    if isinstance(given, dict | Record):
        return given
    if not isinstance(given, bool):
        raise ValueError("should be true, false, or a mapping with keys such as `ignore`.")
    return Record() if given else None


class TargetSettings(Strict):
    env: dict[str, Text] = Field({}, description="Variables for the target; ${NAME} reads one of yours.")
    cwd: Text | None = Field(None, description="The folder that the target starts in, and imports from.")
    fields: Fields | None = Field(None, description="Paths into what the target returns.")
    isolation: Literal["none", "cleanroom"] | None = Field(
        None, description="Default: cleanroom for task folders."
    )
    build: Text | None = Field(None, description="Makes what git does not hold, once for each commit.")
    shared: Texts = Field([], description="Paths outside git that the base commit uses as they are.")
    base: Flag = Field(True, description="False if the base commit must never be run.")
    setup: Command | None = Field(None, description="Runs before each attempt.")
    teardown: Command | None = Field(None, description="Runs after each attempt and its scorers.")
    record: Annotated[
        Record | None, BeforeValidator(_flag_or_options, json_schema_input_type=Record | bool)
    ] = Field(None, description="Record and replay the model calls of the target's own code.")
    keep_reasoning: Flag = Field(False, description="Score a leading <think> block as part of the output.")
    interpreter: Text | None = Field(None, description="The Python for the target, scorers and judges.")

    @model_validator(mode="after")
    def _gateway_is_not_bypassed(self) -> Self:
        for name in ("OPENAI_BASE_URL", "ANTHROPIC_BASE_URL"):
            if self.record and name in self.env:
                provider = name.partition("_")[0].lower()
                raise key_error(
                    "env", f"`record` sets {name} itself. Move the URL to providers.{provider}.base_url."
                )
        for name in self.env.keys() & (self.record.services if self.record else ()):
            raise key_error("env", f"`record.services` sets {name} itself. Remove it here.")
        return self

    @abstractmethod
    def open(self, resources: Resources) -> Target: ...

    def reread(self, output: Json, trace: Trace) -> tuple[Json, Trace]:
        """A baseline's output as it would be taken today, by this release and with these settings."""
        if not self.keeps_messages:
            output, spoken = reply_in(output)
            trace = trace.over(spoken)
        return (with_reasoning if self.keep_reasoning else without_reasoning)(output, trace)

    @property
    def keeps_messages(self) -> bool:
        """Whether returned messages are the output, and not the text in them."""
        return bool(self.fields and self.fields.output == WHOLE)

    def completed(self, root: Path, where: Callable[..., str]) -> Self:
        """These settings, with the files that they name read or checked and their kind's defaults set."""
        return self

    def folder(self, root: Path) -> Path:
        """Where it starts and imports from."""
        return Path(os.path.normpath(root / (self.cwd or "")))

    def surroundings(self, root: Path) -> dict[str, Any]:
        """What a Sender needs to reach a provider as the target would."""
        own = self.own_variables() if self.record else None
        return {"folders": self.env_folders(root), "own_variables": own}

    def env_folders(self, root: Path) -> list[Path]:
        """Where its code may look for .env files, and above. `load_dotenv` starts beside the caller."""
        folder = self.folder(root)
        below = (path.parent for pattern in ("*/.env", "src/*/.env") for path in sorted(folder.glob(pattern)))
        return [folder, root, *(below if self.runs_code else ())]

    def own_variables(self) -> dict[str, str]:
        return {name: expand(value, f"target.env.{name}") for name, value in self.env.items()}

    def variables(
        self, launcher: Launcher, gateway: "Gateway | None"
    ) -> tuple[dict[str, str], "GatewayEndpoint | None"]:
        """The environment variables for one of its processes, and the gateway endpoint that they lead to."""
        own = self.own_variables()
        if not gateway:
            return own, None
        endpoint = gateway.open_endpoint(launcher.environment | own, own)
        # An empty value in eval.yml keeps the gateway from setting that variable.
        unwanted = {name for name in endpoint.variables if self.env.get(name) == ""}
        variables = own | endpoint.variables
        return {name: value for name, value in variables.items() if name not in unwanted}, endpoint

    def run_build(self, root: Path, where: Callable[..., str]) -> None:
        if self.build:
            variables = {**os.environ, **self.own_variables(), "EVALGATE_ROOT": str(root)}
            if failure := run_step(self.build, root, variables):
                raise EvalgateError(f"{where('target', 'build')}: `build` failed {failure}")

    def furnish(self, folder: Path, root: Path) -> None:
        """Puts what the target needs into a fresh cleanroom."""

    def check_case(self, case: Case) -> None:
        """Raises ValueError, before anything runs, if the target cannot be given this case."""

    def columns_seen(self, case: Case) -> Collection[str] | None:
        """The keys of the case's metadata that reach the target. None where it may read them all."""
        return None

    def why_no_base(self, root: Path) -> str | None:
        """Why no other commit can ever give answers of its own."""
        return None

    @property
    def file(self) -> str | None:
        """The file that its answers are read from, if any."""
        return None

    @property
    def may_give_context(self) -> bool:
        return bool(self.fields and self.fields.context)

    @property
    def always_gets_session(self) -> bool:
        """Whether it gets a session id even for a case that is no conversation."""
        return True

    @property
    def runs_code(self) -> bool:
        """Whether evalgate starts the target's process, and so can isolate and record it."""
        return False
