"""One model call."""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag

from evalgate.core.answer import Answer
from evalgate.core.case import Case, target_input
from evalgate.core.trace import NO_TRACE
from evalgate.process.context import Resources, TrialContext
from evalgate.providers.chat import ModelName, chat_request, provider_of
from evalgate.providers.dialects.messages import as_messages
from evalgate.providers.dialects.reasoning import without_reasoning
from evalgate.providers.faults import Rejected
from evalgate.replay.call_log import MODEL_TARGET
from evalgate.replay.models import Models
from evalgate.targets.base import Target, TargetSettings
from evalgate.targets.templates import columns_in, fill
from evalgate.util.errors import CaseError, EvalgateError
from evalgate.util.files.json_scanner import json_values
from evalgate.util.files.text import read_text
from evalgate.util.sections import Strict, Text
from evalgate.util.values import Cell, Json, as_text, is_blank


def _as_messages(value: Json) -> list[Json]:
    if isinstance(value, Cell) and (messages := as_messages(value.as_json())):
        return messages
    text = value["messages"] if isinstance(value, dict) and "messages" in value else value
    return as_messages(value) or [{"role": "user", "content": as_text(text)}]


class PromptFile(Strict):
    file: Text = Field(description="Its text is the template.")


def _is_no_file_url(prompt: Any) -> Any:
    if isinstance(prompt, str) and prompt.startswith("file://"):
        raise ValueError(f"would be sent as it is. To read the file, write {{file: {prompt[7:].strip()}}}.")
    return prompt


Prompt = Annotated[
    Annotated[Text, Tag("<text>")] | Annotated[PromptFile, Tag("<file>")],
    Discriminator(lambda prompt: "<file>" if isinstance(prompt, dict | PromptFile) else "<text>"),
    BeforeValidator(_is_no_file_url),
]


class ModelTarget(TargetSettings):
    model: ModelName = Field(description="provider/name")
    prompt: Prompt | None = Field(None, description="A template. Default: the input itself.")
    system: Prompt | None = Field(None, description="A template.")
    params: dict[str, Any] = Field({}, description="Sent to the provider as they are.")

    def open(self, resources: Resources) -> Target:
        return _Model(self, resources.models)

    def completed(self, root: Path, where: Callable[..., str]) -> Self:
        prompts = {"prompt": self.prompt, "system": self.system}
        files = {key: given for key, given in prompts.items() if isinstance(given, PromptFile)}
        # Editors end a file with a line break, and an empty one must not pass for no prompt at all.
        texts = {key: read_text(root / given.file).removesuffix("\n") for key, given in files.items()}
        for key in (key for key, text in texts.items() if is_blank(text)):
            raise EvalgateError(f"{files[key].file} is empty. Write the {key} there, or remove target.{key}.")
        return self.model_copy(update=texts)

    def messages(self, case: Case, context: TrialContext | None = None) -> list[Json]:
        system = []
        if self.system:
            system.append({"role": "system", "content": fill(self.system, case, "system", context)})
        if self.prompt:
            return system + _as_messages(fill(self.prompt, case, "prompt", context))
        return system + _as_messages(context.input if context else target_input(case))

    def check_case(self, case: Case) -> None:
        self.messages(case)

    def columns_seen(self, case: Case) -> Collection[str]:
        return columns_in([self.system, self.prompt], case)


class _Model(Target):
    def __init__(self, settings: ModelTarget, models: Models) -> None:
        self._settings, self._models = settings, models

    async def answer(self, context: TrialContext) -> Answer:
        settings, models = self._settings, self._models
        provider = models.sender.provider(provider_of(settings.model))
        try:
            messages = settings.messages(context.case, context)
        except ValueError as error:
            raise CaseError(str(error)) from None
        request = chat_request(provider, settings.model, messages, settings.params)
        try:
            reply = await models.call(request, context.calls, MODEL_TARGET)
        except Rejected as rejection:
            rejection.raise_if_misconfigured()
            raise
        if not is_blank(reply.text):
            if not settings.fields:
                return Answer(reply.text)
            text, trace = without_reasoning(reply.text, NO_TRACE)
            return settings.fields.answer(next(iter(json_values(text)), text), Answer(text, trace=trace))
        if reply.problem and not reply.tool_calls:
            raise CaseError(reply.problem)
        return Answer(reply.tool_calls or None)
