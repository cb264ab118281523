"""One judge: a model, a Python function or a command that turns a prompt into text."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from evalgate.core.errors import CaseError, Unjudged
from evalgate.core.field_types import Command, FunctionName
from evalgate.core.redaction import redact
from evalgate.core.strict import Strict
from evalgate.core.values import Json, as_text
from evalgate.llm.chat import ModelName, chat_request, provider_of
from evalgate.llm.faults import Rejected
from evalgate.llm.models import Models
from evalgate.llm.providers import Request
from evalgate.llm.replies import PLAIN_TEXT, Reply, read_reply
from evalgate.scorers.base import ScoreContext
from evalgate.scorers.judged.prompt import INSTRUCTIONS, ONCE_MORE, Question
from evalgate.scorers.judged.reply import Vote, read_vote
from evalgate.system.clock import Clock
from evalgate.system.commands import run_command
from evalgate.system.failures import command_failure, raised_failure
from evalgate.system.in_process import call_in_process, code_digest
from evalgate.system.source_digest import command_digest, function_digest
from evalgate.system.workers import Raised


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

    def identity(self, root: Path) -> Json:
        if self.command:
            return [self.command, command_digest(root, self.command)]
        if isinstance(self.python, str):
            return [self.python, function_digest(root, self.python)]
        return code_digest(self.python) if self.python else [self.model, self.params]

    async def vote(self, question: Question, prompt: str, context: ScoreContext, seat: int) -> Vote:
        """Asks at most twice. A usable reply is recorded under the first request, and no other is."""
        services, scope = context.services, context.scope
        models = services.models
        if self.model:
            request = self._request(models, prompt, question.schema)
            key = scope.key(models.identity(request), seat)
        else:
            request = Request(self.title, PLAIN_TEXT, None)
            if id(self) not in services.judge_identities:
                services.judge_identities[id(self)] = self.identity(services.launcher.root)
            key = scope.key(services.judge_identities[id(self)], INSTRUCTIONS, prompt, seat)

        def vote_in(reply: Reply) -> Vote:
            if reply.problem:
                raise Unjudged(reply.problem)
            return read_vote(reply.text, question.criteria, question.scale, context.text)

        if reply := models.replay(key, request, scope, "judges"):
            return vote_in(reply)
        try:
            reply = await self._ask(prompt, question, context)
            vote = vote_in(reply)
            if vote.out_of_range:
                raise Unjudged(vote.out_of_range)
        except Unjudged as unusable:
            # The reply itself is not quoted: it could carry the graded text out of its fence.
            reminder = ONCE_MORE.format(problem=unusable.problem[:100])
            reply = await self._ask(f"{prompt}\n\n{reminder}", question, context)
            vote = vote_in(reply)
        models.record(key, reply, scope)
        return vote

    def _request(self, models: Models, prompt: str, schema: Json) -> Request:
        assert self.model
        messages = [{"role": "system", "content": INSTRUCTIONS}, {"role": "user", "content": prompt}]
        return chat_request(
            models.provider(provider_of(self.model)), self.model, messages, self.params, schema
        )

    async def _ask(self, prompt: str, question: Question, context: ScoreContext) -> Reply:
        models = context.services.models
        if not self.model:
            text = await models.own_code_pacer(self.title).run(
                lambda: self._run(f"{INSTRUCTIONS}\n\n{prompt}", context)
            )
            reply = read_reply(self.title, PLAIN_TEXT, redact(text))
            models.count_live(Request(self.title, PLAIN_TEXT, None), reply, context.scope, "judges")
            return reply
        schema = None if self.model in models.without_structured_output else question.schema
        try:
            return await models.live(self._request(models, prompt, schema), context.scope, "judges")
        except Rejected as rejection:
            if schema and rejection.about_structured_output:
                models.without_structured_output.add(self.model)
                return await self._ask(prompt, question, context)
            rejection.raise_if_misconfigured()
            raise Unjudged(str(rejection)) from None

    async def _run(self, prompt: str, context: ScoreContext) -> str:
        launcher = context.services.launcher
        try:
            async with Clock(context.services.timeout):
                if self.command:
                    finished = await run_command(
                        self.command, cwd=launcher.root, env=launcher.environment, stdin=prompt
                    )
                    if finished.code:
                        raise command_failure(finished)
                    return finished.stdout
                if isinstance(self.python, str):
                    request = {"value": prompt, "case": {}, "cwd": str(launcher.root)}
                    return as_text(await launcher.shared_pool(self.python).call(request))
                assert self.python
                return as_text(await call_in_process(self.python, prompt))
        except Raised as raised:
            error = raised_failure(raised)
            raise (Unjudged(str(error)) if isinstance(error, CaseError) else error) from None
        except CaseError as error:
            raise Unjudged(str(error)) from None


def _judge(value: Any) -> Any:
    return {"model": value} if isinstance(value, str) else {"python": value} if callable(value) else value


AnyJudge = Annotated[Judge, BeforeValidator(_judge, json_schema_input_type=str | Judge)]
