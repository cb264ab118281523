"""The top level of eval.yml."""

import json
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from evalgate.core.gate_settings import GateSettings
from evalgate.providers.dialects.kinds import APIS
from evalgate.providers.settings import ProviderSettings
from evalgate.replay.recordings import CacheMode
from evalgate.scorers.judged.judge import AnyJudge
from evalgate.scorers.judged.pairwise import Pairwise
from evalgate.scorers.kinds import AnyScorer
from evalgate.suite.cases.sources import Sources
from evalgate.targets.kinds import AnyTarget
from evalgate.util import limits
from evalgate.util.sections import Flag, NotNegative, Off, Positive, Share, Strict, SuiteName, Text, key_error

DEFAULT_NAME = "default"

_InFlight = Annotated[int, Field(ge=1, le=1024)]
_Trials = Annotated[int, Field(ge=1, le=limits.TRIALS)]


class LockSettings(Strict):
    redis: Text | None = Field(None, description="Its URL. Without one, a file lock serves on this machine.")
    ttl: Positive = Field(600, description="Seconds after which the lock of a dead run expires.")
    max_wait: Positive = Field(3600, description="Seconds to wait for the lock.")


class GateSection(GateSettings):
    pairwise: Pairwise | None = Field(None, description="A judge compares outputs with the baseline's.")


class RunSettings(Strict):
    """All but what is run and how it is scored, which the library takes as Python values."""

    name: SuiteName = Field(DEFAULT_NAME, description="Names the output folder, artifact and comment.")
    threshold: Share = Field(0.7, description="A case passes at or above this weighted score.")
    concurrency: _InFlight = Field(4, description="Cases in flight.")
    retries: Annotated[int, Field(ge=0, le=20)] = Field(0, description="Extra attempts after a target error.")
    timeout: Positive = Field(300, le=86_400, description="Seconds per attempt, wall clock.")
    repeats: _Trials = Field(1, description="Trials per case.")
    max_repeats: _Trials | None = Field(
        None, description="The most trials of a case, where a result is in doubt. Default: 8."
    )
    gate: GateSection = Field(default_factory=GateSection, description="Without it, every case must pass.")
    baseline: Text | None = Field(None, description="A committed report, used in place of the artifact.")
    cache: CacheMode = Field("use", description="How recorded model calls are used.")
    max_age: NotNegative | Off = Field(7, description="Days after which a push asks for a reply again.")
    blame: Flag = Field(True, description="A red run undoes its edits, to find the one that is the cause.")
    judge: AnyJudge | None = Field(None, description="The judge of scorers that name none.")
    simulator: AnyJudge | None = Field(None, description="Plays the user in cases with `simulated_user`.")
    corrections: Text | None = Field(None, description="People's corrected scores, shown to the judge.")
    waves: _InFlight | None = Field(None, description="Run in waves of this size, in place of `concurrency`.")
    lock: LockSettings | None = Field(None, description="Runs of one corpus take turns.")
    budget: NotNegative | None = Field(None, description="Dollars of live calls, after which the run stops.")
    executor: Literal["local", "ray"] = "local"
    providers: dict[str, ProviderSettings] = {}

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.max_repeats is not None and self.max_repeats < self.repeats:
            raise key_error("max_repeats", f"is below repeats ({self.repeats}). Raise it, or remove it.")
        for name, provider in self.providers.items():
            if not (provider.base_url or provider.type or name in APIS):
                raise key_error("providers", f"'{name}' needs a `base_url`.")
            if provider.tier and provider.type_for(name) not in ("openai", "gemini"):
                raise key_error("providers", f"'{name}' has no flex tier. Only OpenAI and Gemini have one.")
        return self

    @property
    def max_trials(self) -> int:
        """The trials that a case gets ahead of time, where no base commit can be run."""
        return self.max_repeats or self.repeats

    @property
    def in_flight(self) -> int:
        return self.waves or self.concurrency


class SuiteFile(RunSettings):
    """An evalgate suite: its cases, the system under test, the scorers and the gate."""

    cases: Sources | None = Field(
        None, description="A file, glob or task folder, a list of those, or inline cases."
    )
    target: AnyTarget | None = Field(None, description="The system under test.")
    scorers: list[AnyScorer] = []


def json_schema() -> str:
    schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **SuiteFile.model_json_schema()}
    return json.dumps(schema | {"title": "eval.yml"}, indent=2)
