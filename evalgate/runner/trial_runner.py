"""Performs trials: the target's attempts at a case, then its scorers."""

import asyncio
import contextlib
import functools
import itertools
import time
import uuid
from collections.abc import AsyncIterator, Callable, Iterable
from dataclasses import replace
from typing import TYPE_CHECKING

from evalgate.core.answer import Answer
from evalgate.core.case import target_input, target_view
from evalgate.core.matchup import Matchup
from evalgate.core.preference import Preference
from evalgate.core.trace import NO_TRACE, Trace
from evalgate.core.trial import Trial
from evalgate.core.usage import Usage
from evalgate.process.context import Resources, TrialContext
from evalgate.process.launcher import Launcher, Start, case_variables
from evalgate.process.opened_files import data_read
from evalgate.process.python_workers import interpreter_for
from evalgate.process.user_code import UserCode
from evalgate.providers.pacing import Pacer
from evalgate.replay.call_log import Caller, CallLog, CallScope
from evalgate.replay.models import Models
from evalgate.replay.recordings import Recordings
from evalgate.replay.sending import Sender
from evalgate.runner.answering import check_is_picked, checked, timed_answer, with_whole_trace
from evalgate.runner.conversation import Conversation
from evalgate.runner.environment import Environment
from evalgate.runner.scoring import mark, score_trial
from evalgate.runner.side_calls import SideCalls
from evalgate.runner.trial_id import TrialId
from evalgate.scorers.base import ScoreContext
from evalgate.scorers.judged.judge import Judge
from evalgate.scorers.judged.prompt import Task
from evalgate.scorers.own_code import OwnScorer
from evalgate.suite.suite import Suite
from evalgate.targets.base import Target
from evalgate.targets.run import RunTarget
from evalgate.targets.stored import StoredOutputs
from evalgate.util.clock import Clocks
from evalgate.util.errors import CaseError, RefusedProxy, SetAside, Skipped, StaleReplay, Unavailable
from evalgate.util.redaction import redact_json
from evalgate.util.spool import Spool
from evalgate.util.values import as_text, is_blank

if TYPE_CHECKING:
    from evalgate.runner.batches import Batches

FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 8.0


class TrialRunner:
    """Holds the target, the scorers and the road to the models. `share` is its part of their limits."""

    def __init__(
        self,
        suite: Suite,
        recordings: Recordings,
        spool: Spool,
        share: float = 1.0,
        spent: float = 0.0,
        pacers: dict[str, Pacer] | None = None,
    ) -> None:
        self._suite, self._spool, settings = suite, spool, suite.settings
        self._clocks = Clocks(settings.timeout)
        spent += suite.first_batch.pending_spend if suite.first_batch else 0.0
        budget = settings.budget and settings.budget * share - spent
        sender = Sender(
            settings.providers, self._clocks, budget, share, pacers, **suite.target.surroundings(suite.root)
        )
        self.models = Models(sender, recordings, spool)
        self._started = time.time()
        launcher = Launcher(suite.root, suite.target.interpreter, {*suite.scorer_functions.values()})
        code = UserCode(launcher, self._clocks)
        stored = suite.stored_answers, suite.corrections
        self._resources = Resources(
            suite.root, settings.timeout, code, self.models, *stored, self._scorer_start
        )
        self._for_scorers = self._resources
        if root := suite.scorer_root:
            elsewhere = Launcher(root, interpreter_for(suite.root, suite.target.interpreter))
            self._for_scorers = replace(self._resources, root=root, code=UserCode(elsewhere, self._clocks))
        self._pacer = code.pacer("target", settings.retries)
        self._is_live = not isinstance(suite.target, StoredOutputs)
        self._side_calls: SideCalls | None = None
        self._environments: list[Environment] = []
        self._idle: list[Environment] = []
        self._recordings = recordings
        self._target: Target
        self._batches: Batches | None = None

    @contextlib.asynccontextmanager
    async def opened(self, *, with_target: bool = True) -> AsyncIterator["TrialRunner"]:
        """Loads the user's code, so that what cannot be loaded fails before anything is paid for."""
        async with contextlib.AsyncExitStack() as stack:
            stack.callback(self._close_environments)
            stack.push_async_callback(self.models.close)
            if record := self._suite.target.record:
                from evalgate.replay.gateway import Gateway

                gateway = Gateway(self.models, record, self._suite.root)
                stack.push_async_callback(gateway.close)
                await gateway.start()
                self._side_calls = SideCalls(gateway, self._for_scorers.code.launcher, record.rules)
            for launcher in {self._resources.code.launcher, self._for_scorers.code.launcher}:
                stack.push_async_callback(launcher.close)
            if isinstance(target := self._suite.target, RunTarget):
                from evalgate.runner.batches import Batches
                from evalgate.suite.batch import OtherRunner

                own = self._side_calls.gateway if self._side_calls else None
                other = OtherRunner.of(target, self._suite.settings, self._resources.code.launcher, own)
                self._batches = Batches(self._suite, other, self._recordings)
                self._environments.append(Environment(target, self._resources, None))
            elif with_target:
                self._target = self._suite.target.open(self._resources)
                stack.push_async_callback(self._target.close)
                self._idle.append(await self._new_environment())
            launcher = self._for_scorers.code.launcher
            scorers = [scorer.code for scorer in self._suite.scorers if isinstance(scorer, OwnScorer)]
            async with self._scorer_start(None) as start:
                for code in self._suite.codes:
                    await code.load(launcher, start if code in scorers else launcher.at_root)
            yield self

    @property
    def failed_teardowns(self) -> list[str]:
        """The errors of shared fixtures' teardowns, once the runner is closed."""
        return self._resources.code.launcher.failed_teardowns

    def scorer_files(self) -> dict[str, dict[str, str]]:
        launcher = self._resources.code.launcher
        read = {
            name: data_read(launcher.root, function, launcher.opened_by(function), self._started)
            for name, function in self._suite.scorer_functions.items()
        }
        return {name: files for name, files in read.items() if files}

    def _scorer_start(self, log: CallLog | None) -> contextlib.AbstractAsyncContextManager[Start]:
        if self._side_calls:
            return self._side_calls.scorer_start(log)
        return contextlib.nullcontext(self._for_scorers.code.launcher.at_root)

    def _close_environments(self) -> None:
        for environment in self._environments:
            environment.close()

    async def _new_environment(self) -> Environment:
        environment = Environment(self._suite.target, self._resources, self._side_calls)
        self._environments.append(environment)
        async with environment.start.outside_cases():
            await self._target.prepare(environment.start)
        return environment

    def _context(self, trial_id: TrialId, start: Start, usage: Usage, attempt: int = 0) -> TrialContext:
        suite, trial = self._suite, trial_id.trial
        case = suite.cases[trial_id.position]
        draw = suite.draws[trial_id.position] if suite.calls_models else ""
        variables, session = case_variables(case.id, trial), ""
        if suite.has_sessions:
            session = variables["EVALGATE_SESSION"] = str(uuid.uuid4())
        rules = suite.target.record.rules if suite.target.record else None
        given = as_text([case.input, target_view(case, trial)["metadata"]]) if suite.target.record else ""
        source, intervention = trial_id.source, trial_id.intervention
        scope = CallScope(draw, trial, attempt, case.id, session, source, rules, given, intervention)
        calls = CallLog(scope, usage)
        return TrialContext(
            case, trial, self._resources, calls, start, start.folder, variables, session, target_input(case)
        )

    def expect(self, trial_ids: Iterable[TrialId]) -> None:
        if self._batches:
            self._batches.expect(trial_ids)

    async def perform(self, trial_id: TrialId) -> Trial:
        environment = self._environments[0]
        if environment.is_exclusive:
            environment = self._idle.pop() if self._idle else await self._new_environment()
        try:
            trial = await self._with_retries(trial_id, environment)
        finally:
            if environment.is_exclusive:
                self._idle.append(environment)
        if self._side_calls and trial_id.source != "replay":
            self._side_calls.hand_over_imports(trial.usage)
        if environment.failed_teardowns:
            trial.warnings += (environment.failed_teardowns.pop(),)
        return trial

    async def rescore(self, trial_id: TrialId, trial: Trial) -> None:
        """Adds the scores that a stored trial lacks. Its folder is long gone."""
        suite, output = self._suite, trial.output
        context = self._context(trial_id, self._resources.code.launcher.at_root, trial.usage)
        scored = ScoreContext(context.case, output, as_text(output), trial.trace, suite.root)
        scorers = suite.scorer_set(context.case)
        await score_trial(trial, scorers, scored, context, is_stored=True, without_folder=suite.in_cleanroom)

    async def prefer(self, trial_id: TrialId, both: Matchup, usage: Usage) -> Preference:
        assert self._suite.pairwise
        context = self._context(trial_id, self._resources.code.launcher.at_root, usage)
        return await self._suite.pairwise.prefer(both, context)

    async def ask(self, model: Judge, task: Task, usage: Usage, read: Callable[[str, bool], str]) -> str:
        """What a model says to a task that belongs to no case. Raises Skipped or Unjudged."""
        context = self._context(TrialId(0, 0), self._resources.code.launcher.at_root, usage)
        context = replace(context, calls=CallLog(CallScope("no case"), usage))
        return await model.ask(task, Caller("judges", seat=0), context, read)

    async def _with_retries(self, trial_id: TrialId, environment: Environment) -> Trial:
        usage, root = Usage(), self._suite.root
        for number in itertools.count():
            try:
                attempt = functools.partial(self._attempt, trial_id, environment, usage, number)
                trial = await self._pacer.run(attempt, usage)
            except Skipped as error:
                skipped = Trial(usage=usage, is_set_aside=isinstance(error, SetAside))
                trial = mark(skipped, "skipped", str(error), root)
            except CaseError as error:
                trial = mark(Trial(usage=usage), "target", f"Run failed: {error}", root)
            if trial.fault != "target" or not self._is_live or number == self._suite.settings.retries:
                break
            usage.retries += 1
            await asyncio.sleep(min(FIRST_BACKOFF * 2**number, LONGEST_BACKOFF))
        return trial

    async def _attempt(self, trial_id: TrialId, environment: Environment, usage: Usage, number: int) -> Trial:
        first_call, usage.was_denied, usage.seconds = len(usage.calls), False, None
        try:
            return await self._answer_and_score(trial_id, environment, usage, number)
        except (Unavailable, Skipped) as error:
            # An outage must not make the target look slow or dear.
            usage.seconds = None
            usage.calls[first_call:] = [replace(call, was_wasted=True) for call in usage.calls[first_call:]]
            if trial_id.source == "replay" or not isinstance(error, StaleReplay | RefusedProxy):
                raise
            if isinstance(error, StaleReplay):
                if trial_id.source == "live":
                    raise
                trial_id = replace(trial_id, source="live")
        usage.rejections.clear()
        usage.retries += 1
        return await self._attempt(trial_id, environment, usage, number)

    async def _answer_and_score(
        self, trial_id: TrialId, environment: Environment, usage: Usage, number: int
    ) -> Trial:
        async with environment.prepared(self._context(trial_id, environment.start, usage, number)) as context:
            conversation = None
            if context.case.is_conversation and self._is_live:
                ask = functools.partial(self._answer, environment=environment)
                conversation = Conversation(context, self._suite.settings.simulator, ask)
            if self._batches:
                answer = checked(await self._batches.answer(trial_id, context), context)
            else:
                answer = await (conversation.hold() if conversation else self._answer(context, environment))
            trial = self._trial_of(answer, context)
            if failure := conversation and conversation.simulator_failure:
                why = f"The simulator gave no usable message: {failure}"
                return mark(trial, "unjudged", why, self._suite.root)
            if answer.error:
                return mark(trial, "target", f"Run failed: {answer.error}", self._suite.root)
            if is_blank(answer.output) and answer.scores is None:
                return mark(trial, "target", "Empty output", self._suite.root)
            output, case = answer.output, context.case
            case = case if answer.trace.given is None else replace(case, input=answer.trace.given)
            if answer.is_unpicked:
                check_is_picked(answer, self._suite.scorer_set(case))
            folder = context.folder if self._suite.in_cleanroom else self._suite.root
            scored = ScoreContext(case, output, as_text(output), answer.trace, folder, answer.scores)
            context = replace(context, resources=self._for_scorers) if self._suite.scorer_root else context
            await score_trial(trial, self._suite.scorer_set(context.case), scored, context)
            return trial

    async def _answer(self, context: TrialContext, environment: Environment) -> Answer:
        """Asks the target. Its own failure is an answer too, so that what led up to it is kept."""
        if self._is_live and (
            given := self._suite.stored_answers.get(context.case.id, {}).get(context.trial)
        ):
            return given.get()  # An old case that needs only to be scored.
        calls, is_watched = context.calls, self._suite.sees_model_calls
        first_call = len(calls.transcript) if is_watched else 0
        try:
            if self._is_live:
                async with environment.recording(context):
                    answer = await timed_answer(self._target, context, self._clocks)
            else:
                answer = await self._target.answer(context)
            answer = checked(answer, context)
        except CaseError as error:
            answer, calls.usage.was_denied = Answer(error.partial_output, str(error)), error.was_denied
        calls.waits.raise_if_left_waiting()
        observed = calls.transcript.trace(since=first_call) if is_watched else NO_TRACE
        return with_whole_trace(answer, observed, self._suite.target)

    def _trial_of(self, answer: Answer, context: TrialContext) -> Trial:
        """An unscored trial for the answer. Its text is masked, while scorers see it as it was."""
        trial = Trial(self._spool.park(redact_json(answer.output)), usage=context.calls.usage)
        if answer.warning:
            trial.warnings = (answer.warning,)
        if answer.trace is not NO_TRACE:
            trial.parked_trace = self._spool.park(Trace(**redact_json(answer.trace.as_json())))
        if self._suite.sees_model_calls:
            trial.transcript = self._spool.park(redact_json(context.calls.transcript.as_json()))
        return trial
