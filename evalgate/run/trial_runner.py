"""Performs trials: the target's attempts at a case, then its scorers."""

import asyncio
import contextlib
import functools
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from evalgate.config.suite import Suite
from evalgate.core import limits
from evalgate.core.case import Answer, Case
from evalgate.core.errors import CaseError, Skipped, Unavailable
from evalgate.core.redaction import redact, redact_json
from evalgate.core.spool import park
from evalgate.core.stats import Call, Usage
from evalgate.core.tool_calls import tool_call
from evalgate.core.trial import Trial
from evalgate.core.values import Json, as_text, is_blank, is_number
from evalgate.files.json_reader import too_deep
from evalgate.llm.models import Models, Scope
from evalgate.llm.recordings import Recordings
from evalgate.llm.replies import tokens_of
from evalgate.llm.services import Services
from evalgate.llm.transcript import condensed
from evalgate.run.environment import Environment
from evalgate.run.scoring import mark, score_trial
from evalgate.scorers.base import ScoreContext
from evalgate.system.clock import Clock, TimedOut
from evalgate.system.failures import says_rate_limit
from evalgate.system.launcher import Launcher
from evalgate.targets.base import Attempt, Target
from evalgate.targets.stored import StoredOutputs

if TYPE_CHECKING:
    from evalgate.llm.gateway import Gateway

FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 8.0


@dataclass(frozen=True, slots=True)
class TrialId:
    position: int  # Of the case in the suite.
    trial: int
    replay_only: bool = False


class Executor(Protocol):
    async def perform(self, trial_id: TrialId) -> tuple[Trial, Usage]: ...


class TrialRunner:
    """Holds the target, the scorers and the road to the models. `share` is its part of their limits."""

    def __init__(self, suite: Suite, recordings: Recordings, share: float = 1.0, spent: float = 0.0) -> None:
        self._suite, settings = suite, suite.settings
        budget = settings.budget and settings.budget * share - spent
        self._models = Models(
            settings.providers, recordings, timeout=settings.timeout, budget=budget, share=share
        )
        launcher = Launcher(suite.root, suite.target.interpreter)
        self._services = Services(
            launcher, self._models, settings.timeout, suite.stored_answers, suite.corrections
        )
        self._pacer = self._models.own_code_pacer("target", settings.retries)
        self._is_live = not isinstance(suite.target, StoredOutputs)
        self._gateway: Gateway | None = None
        self._environments: list[Environment] = []
        self._idle: list[Environment] = []
        self._target: Target

    @contextlib.asynccontextmanager
    async def opened(self, *, with_target: bool = True) -> AsyncIterator["TrialRunner"]:
        """Loads the user's code, so that what cannot be loaded fails before anything is paid for."""
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self._close_environments)
            stack.push_async_callback(self._models.close)
            if with_target and self._suite.target.record:
                from evalgate.llm.gateway import Gateway

                self._gateway = Gateway(self._models)
                stack.push_async_callback(self._gateway.close)
                await self._gateway.start()
            stack.push_async_callback(self._services.launcher.close)
            if with_target:
                self._target = self._suite.target.open(self._services)
                stack.push_async_callback(self._target.close)
                self._idle.append(await self._new_environment())
            for scorer in self._suite.scorers:
                await scorer.prepare(self._services)
            yield self

    def _close_environments(self) -> None:
        for environment in self._environments:
            environment.close()

    async def _new_environment(self) -> Environment:
        environment = Environment(self._suite.target, self._services, self._gateway)
        self._environments.append(environment)
        await self._target.prepare(environment.lane)
        return environment

    def _scope(self, trial_id: TrialId) -> Scope:
        draw = self._suite.draws[trial_id.position] if self._suite.calls_models else ""
        return Scope(draw, trial_id.trial, Usage(), trial_id.replay_only)

    async def perform(self, trial_id: TrialId) -> tuple[Trial, Usage]:
        scope, environment = self._scope(trial_id), self._environments[0]
        if environment.is_exclusive:
            environment = self._idle.pop() if self._idle else await self._new_environment()
        try:
            trial = await self._with_retries(self._suite.cases[trial_id.position], scope, environment)
        finally:
            if environment.is_exclusive:
                self._idle.append(environment)
        if scope.transcript:
            scope.usage.transcript = park(redact_json(condensed(scope.transcript)))
        if environment.failed_teardowns:
            scope.usage.warning = environment.failed_teardowns.pop()
        return trial, scope.usage

    async def rescore(self, trial_id: TrialId, trial: Trial) -> Usage:
        """Adds the scores that a stored trial lacks. Its folder is long gone."""
        scope, case, output = self._scope(trial_id), self._suite.cases[trial_id.position], trial.output
        context = ScoreContext(
            case, output, as_text(output), trial.tool_calls, self._suite.root, scope, self._services
        )
        scorer_set = self._suite.scorer_set(case)
        await score_trial(trial, scorer_set, context, is_stored=True, without_folder=self._suite.in_cleanroom)
        return scope.usage

    async def _with_retries(self, case: Case, scope: Scope, environment: Environment) -> Trial:
        attempt = functools.partial(self._attempt, case, scope, environment)
        while True:
            try:
                trial = await self._pacer.run(attempt)
            except Skipped as error:
                return mark(Trial(), "skipped", str(error), self._suite.root)
            except CaseError as error:
                trial = mark(Trial(), "target", f"Run failed: {error}", self._suite.root)
            if trial.fault != "target" or not self._is_live or scope.attempt == self._suite.settings.retries:
                return trial
            await asyncio.sleep(min(FIRST_BACKOFF * 2**scope.attempt, LONGEST_BACKOFF))
            scope.attempt += 1

    async def _attempt(self, case: Case, scope: Scope, environment: Environment) -> Trial:
        scope.replayed_seconds, scope.transcript, scope.abandoned = 0.0, [], set()
        async with environment.attempt(case, scope) as attempt:
            answer = await (
                self._recorded_answer(attempt, environment) if environment.endpoint else self._answer(attempt)
            )
            text, tool_calls = _text_of(answer.output), self._tool_calls(answer, scope)
            if tool_calls and too_deep(tool_calls):
                raise CaseError(f"a tool call is nested more than {limits.NESTING} levels deep")
            trial = Trial(park(redact_json(answer.output)), parked_tool_calls=park(redact_json(tool_calls)))
            if answer.error:
                return mark(trial, "target", f"Run failed: {answer.error}", self._suite.root)
            if is_blank(answer.output):
                return mark(trial, "target", "Empty output", self._suite.root)
            context = ScoreContext(
                case, answer.output, text, tool_calls, attempt.folder, scope, self._services
            )
            await score_trial(trial, self._suite.scorer_set(case), context)
            return trial

    async def _answer(self, attempt: Attempt) -> Answer:
        scope = attempt.scope
        clock = scope.clock = Clock(self._services.timeout)
        try:
            async with clock:
                answer = await self._target.answer(attempt)
        finally:
            if self._is_live:
                scope.usage.seconds = round(clock.elapsed + scope.replayed_seconds, 4)
        if scope.replayed_seconds and (scope.usage.seconds or 0) > self._services.timeout:
            # Else an agent that is too slow would pass once its first calls are recorded.
            raise TimedOut.after(self._services.timeout)
        if answer.usage and not scope.transcript:
            scope.usage.calls.append(self._reported_call(answer.usage))
        if answer.error and not answer.settled and says_rate_limit(answer.error):
            raise Unavailable(answer.error, rate_limit=True)
        return answer

    async def _recorded_answer(self, attempt: Attempt, environment: Environment) -> Answer:
        from evalgate.llm.gateway import Session

        assert environment.endpoint
        rooms = [str(attempt.folder.parent), str(attempt.lane.folder.parent)] if attempt.lane.fresh else []
        session = environment.endpoint.session = Session(attempt.scope, rooms)
        try:
            try:
                answer = await self._answer(attempt)
            finally:
                await environment.endpoint.end_session()
        except Exception:
            session.raise_trouble()
            raise
        session.raise_trouble()
        return answer

    def _tool_calls(self, answer: Answer, scope: Scope) -> Json:
        if answer.tool_calls is None:
            replies = [entry["reply"] for entry in scope.transcript if entry]
            return [call for reply in replies for call in reply["tool_calls"]] if replies else None
        try:
            calls = answer.tool_calls if isinstance(answer.tool_calls, list) else [answer.tool_calls]
            return [tool_call(call) for call in calls]
        except ValueError as error:
            raise CaseError(f"in `tool_calls`, {error}") from None

    def _reported_call(self, usage: Json) -> Call:
        try:
            tokens = tokens_of(usage)
        except (TypeError, ValueError, AttributeError, OverflowError):
            tokens = None
        if tokens is None:
            raise CaseError("`usage` should be a mapping such as {input_tokens, output_tokens, model, cost}")
        model, cost = redact(as_text(usage.get("model"))), usage.get("cost")
        if not (is_number(cost) and 0 <= cost < 1e9):
            cost = self._models.price_anywhere(model, tokens) if model else None
        return Call("target", model or "the target's model", "reported", tokens.input, tokens.output, cost)


def _text_of(output: Json) -> str:
    if not isinstance(output, str) and too_deep(output):
        raise CaseError(f"the output is nested more than {limits.NESTING} levels deep")
    text = as_text(output)
    if len(text) > limits.OUTPUT_BYTES:
        raise CaseError(f"the output is over the limit of {limits.megabytes(limits.OUTPUT_BYTES)}")
    return text
