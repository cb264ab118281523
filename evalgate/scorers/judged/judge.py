"""One judge: a model, a Python function or a command that turns a prompt into text."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from evalgate.process.code import Code, GivenFunction, Invocation, NamedFunction, Program
from evalgate.process.context import TrialContext
from evalgate.providers.chat import ModelName, chat_request, provider_of
from evalgate.providers.faults import Rejected
from evalgate.providers.replies import PLAIN_TEXT, Reply
from evalgate.providers.request import ModelRequest, OwnModel
from evalgate.replay.call_log import Caller
from evalgate.replay.models import Send
from evalgate.scorers.judged.prompt import ONCE_MORE, Task
from evalgate.util.errors import CaseError, Unjudged
from evalgate.util.sections import Command, FunctionName, Strict
from evalgate.util.values import Json, as_text

T = TypeVar("T")


class Judge(Strict):
    model: ModelName | None = Field(None, description="provider/model")
    params: dict[str, Any] = Field({}, description="Sent to the provider as they are.")
    python: FunctionName | SkipJsonSchema[Callable[[str], Any]] | None = Field(
        None, description="module:function, from prompt to reply."
    )
    command: Command | None = Field(None, description="Prompt on stdin, reply on stdout.")

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if sum(kind is not None for kind in (self.model, self.python, self.command)) != 1:
            raise ValueError("needs exactly one of `model`, `python` and `command`.")
        if self.params and not self.model:
            raise ValueError("`params` goes only with `model`.")
        return self

    @property
    def title(self) -> str:
        function = self.python if isinstance(self.python, str) else "python"
        return self.model or (function if self.python else "command")

    @property
    def code(self) -> Code | None:
        if self.command:
            return Program(self.command)
        if isinstance(self.python, str):
            return NamedFunction(self.python)
        return GivenFunction(self.python) if self.python else None

    def identity(self, root: Path) -> Json:
        if not (code := self.code):
            return [self.model, self.params]
        digest = code.digest(root)
        return digest if callable(self.python) else [self.command or self.python, digest]

    async def ask(self, task: Task, caller: Caller, trial: TrialContext, read: Callable[[str, bool], T]) -> T:
        """Gets a verdict in at most two tries. Only a usable reply is recorded, under the first request.

        `read` gets a reply and whether it is the last one, and raises Unjudged if it will not do.
        """
        resources = trial.resources

        def value_in(reply: Reply, *, is_last: bool = True) -> T:
            if reply.problem:
                raise Unjudged(reply.problem)
            return read(reply.text, is_last)

        async def usable_reply(send: Send) -> Reply:
            try:
                reply = await self._send(send, trial, task)
                value_in(reply, is_last=False)
            except Unjudged as unusable:
                # The reply itself is not quoted: it could carry the graded text out of its fence.
                reminder = ONCE_MORE.format(problem=unusable.problem[:100])
                reply = await self._send(send, trial, replace(task, prompt=f"{task.prompt}\n\n{reminder}"))
                value_in(reply)
            return reply

        request = self._request(trial, task)
        try:
            return value_in(await resources.models.call(request, trial.calls, caller, usable_reply))
        except Unjudged:
            if not trial.calls.usage.calls or not trial.calls.usage.calls[-1].replayed:
                raise
        # An earlier release has recorded what this one cannot use.
        live = replace(caller, may_replay=False)
        return value_in(await resources.models.call(request, trial.calls, live, usable_reply))

    def _request(self, trial: TrialContext, task: Task) -> ModelRequest:
        resources = trial.resources
        if self.model:
            provider = resources.models.sender.provider(provider_of(self.model))
            images = [*map(provider.api.image_part, task.images)]
            content = [*images, {"type": "text", "text": task.prompt}] if images else task.prompt
            messages = [
                {"role": "system", "content": task.instructions},
                {"role": "user", "content": content},
            ]
            return chat_request(provider, self.model, messages, self.params, task.schema)
        if id(self) not in resources.judge_identities:
            resources.judge_identities[id(self)] = self.identity(resources.root)
        identity = [resources.judge_identities[id(self)], task.instructions, task.prompt]
        own_model = OwnModel(identity, lambda: self._run(trial, f"{task.instructions}\n\n{task.prompt}"))
        return ModelRequest(self.title, PLAIN_TEXT, None, own_model=own_model)

    async def _send(self, send: Send, trial: TrialContext, task: Task) -> Reply:
        """Sends the task. Providers word the refusal of a schema variously, so any 400 is retried without."""
        without_schema = trial.resources.models.sender.without_structured_output
        task = replace(task, schema=None) if self.title in without_schema else task
        try:
            return await send(self._request(trial, task))
        except Rejected as rejection:
            if not (task.schema and rejection.status in (400, 422)):
                rejection.raise_if_misconfigured()
                raise Unjudged(str(rejection)) from None
        reply = await self._send(send, trial, replace(task, schema=None))
        without_schema.add(self.title)
        return reply

    async def _run(self, trial: TrialContext, prompt: str) -> str:
        resources = trial.resources
        assert self.code
        invocation = Invocation(prompt, resources.code.launcher.at_root, resources.root)
        try:
            name, usage = f"judge {self.title}", trial.calls.usage
            return as_text(await resources.code.call_patiently(name, self.code, invocation, usage))
        except CaseError as error:
            raise Unjudged(str(error)) from None


def _judge(value: Any) -> Any:
    return {"model": value} if isinstance(value, str) else {"python": value} if callable(value) else value


AnyJudge = Annotated[Judge, BeforeValidator(_judge, json_schema_input_type=str | Judge)]
