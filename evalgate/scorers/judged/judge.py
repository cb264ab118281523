"""One judge: a model, a Python function or a command that turns a prompt into text."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from evalgate.core.errors import CaseError, Unjudged
from evalgate.core.field_types import Command, FunctionName
from evalgate.core.strict import Strict
from evalgate.core.values import Json, as_text
from evalgate.llm.call_log import Caller
from evalgate.llm.chat import ModelName, chat_request, provider_of
from evalgate.llm.faults import Rejected
from evalgate.llm.models import Send
from evalgate.llm.providers import OwnModel, Request
from evalgate.llm.replies import PLAIN_TEXT, Reply
from evalgate.scorers.judged.prompt import INSTRUCTIONS, ONCE_MORE, Question
from evalgate.scorers.judged.reply import Vote, read_vote
from evalgate.usercode.code import Code, GivenFunction, Invocation, NamedFunction, Program
from evalgate.usercode.context import Services, TrialContext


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
        return self.model or (
            self.python if isinstance(self.python, str) else "python" if self.python else "command"
        )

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
        return (
            code.digest(root) if callable(self.python) else [self.command or self.python, code.digest(root)]
        )

    async def vote(
        self, question: Question, prompt: str, graded: str, seat: int, trial: TrialContext
    ) -> Vote:
        """Asks at most twice. A usable reply is recorded under the first request, and no other is."""
        services = trial.services

        def vote_in(reply: Reply) -> Vote:
            if reply.problem:
                raise Unjudged(reply.problem)
            return read_vote(reply.text, question.criteria, question.scale, graded)

        async def usable_reply(send: Send) -> Reply:
            try:
                reply = await self._ask(send, services, prompt, question)
                if beyond := vote_in(reply).out_of_range:
                    raise Unjudged(beyond)
            except Unjudged as unusable:
                # The reply itself is not quoted: it could carry the graded text out of its fence.
                reminder = ONCE_MORE.format(problem=unusable.problem[:100])
                reply = await self._ask(send, services, f"{prompt}\n\n{reminder}", question)
                vote_in(reply)
            return reply

        request = self._request(services, prompt, question)
        return vote_in(await services.models.call(request, trial.calls, Caller("judges", seat), usable_reply))

    def _request(
        self, services: Services, prompt: str, question: Question, *, with_schema: bool = True
    ) -> Request:
        if self.model:
            provider = services.models.provider(provider_of(self.model))
            images = [image.as_part(for_anthropic=provider.speaks_messages) for image in question.images]
            content = [*images, {"type": "text", "text": prompt}] if images else prompt
            messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": content}]
            return chat_request(
                provider, self.model, messages, self.params, question.schema if with_schema else None
            )
        if id(self) not in services.judge_identities:
            services.judge_identities[id(self)] = self.identity(services.root)
        identity = [services.judge_identities[id(self)], INSTRUCTIONS, prompt]
        own_model = OwnModel(identity, lambda: self._run(services, f"{INSTRUCTIONS}\n\n{prompt}"))
        return Request(self.title, PLAIN_TEXT, None, own_model=own_model)

    async def _ask(self, send: Send, services: Services, prompt: str, question: Question) -> Reply:
        without_schema = services.models.without_structured_output
        with_schema = self.title not in without_schema
        try:
            return await send(self._request(services, prompt, question, with_schema=with_schema))
        except Rejected as rejection:
            if with_schema and rejection.about_structured_output:
                without_schema.add(self.title)
                return await self._ask(send, services, prompt, question)
            rejection.raise_if_misconfigured()
            raise Unjudged(str(rejection)) from None

    async def _run(self, services: Services, prompt: str) -> str:
        assert self.code
        invocation = Invocation(prompt, services.code.launcher.at_root, services.root)
        try:
            return as_text(await services.code.call_patiently(f"judge {self.title}", self.code, invocation))
        except CaseError as error:
            raise Unjudged(str(error)) from None


def _judge(value: Any) -> Any:
    return {"model": value} if isinstance(value, str) else {"python": value} if callable(value) else value


AnyJudge = Annotated[Judge, BeforeValidator(_judge, json_schema_input_type=str | Judge)]
