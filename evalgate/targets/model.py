"""One model call."""

from typing import Any

from pydantic import Field

from evalgate.core.answer import Answer
from evalgate.core.case import Case
from evalgate.core.errors import CaseError
from evalgate.core.field_types import Text
from evalgate.core.messages import as_messages
from evalgate.core.values import Json, as_text, is_blank
from evalgate.llm.call_log import MODEL_TARGET
from evalgate.llm.chat import ModelName, chat_request, provider_of
from evalgate.llm.faults import Rejected
from evalgate.llm.models import Models
from evalgate.targets.base import Target, TargetSettings
from evalgate.targets.templates import fill
from evalgate.usercode.context import Services, TrialContext


def _as_messages(value: Json) -> list[Json]:
    text = value["messages"] if isinstance(value, dict) and "messages" in value else value
    return as_messages(value) or [{"role": "user", "content": as_text(text)}]


class ModelTarget(TargetSettings):
    model: ModelName = Field(description="provider/name")
    prompt: Text | None = Field(None, description="A template. Default: the input itself.")
    system: Text | None = Field(None, description="A template.")
    params: dict[str, Any] = Field({}, description="Sent to the provider as they are.")

    def open(self, services: Services) -> Target:
        return _Model(self, services.models)

    def messages(self, case: Case) -> list[Json]:
        system = [{"role": "system", "content": fill(self.system, case, "system")}] if self.system else []
        return system + _as_messages(fill(self.prompt, case, "prompt") if self.prompt else case.input)

    def check_case(self, case: Case) -> None:
        self.messages(case)


class _Model(Target):
    def __init__(self, settings: ModelTarget, models: Models) -> None:
        self._settings, self._models = settings, models

    async def answer(self, context: TrialContext) -> Answer:
        settings, models = self._settings, self._models
        provider = models.provider(provider_of(settings.model))
        request = chat_request(provider, settings.model, settings.messages(context.case), settings.params)
        try:
            reply = await models.call(request, context.calls, MODEL_TARGET)
        except Rejected as rejection:
            rejection.raise_if_misconfigured()
            raise
        if not is_blank(reply.text):
            return Answer(reply.text)
        if reply.problem and not reply.tool_calls:
            raise CaseError(reply.problem)
        return Answer(reply.tool_calls or None)
