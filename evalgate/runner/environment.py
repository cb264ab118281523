"""The surroundings of an attempt: its folder, its gateway endpoint, and `setup` and `teardown`."""

import contextlib
import functools
from collections.abc import AsyncIterator
from dataclasses import replace

from evalgate.process.code import Invocation, Program
from evalgate.process.context import Resources, TrialContext
from evalgate.process.launcher import Start
from evalgate.replay.stand_ins import names_for_rooms
from evalgate.runner.cleanroom import Cleanroom, fix_times, variables_for
from evalgate.runner.side_calls import SideCalls
from evalgate.targets.base import TargetSettings
from evalgate.util.errors import CaseError, Unavailable
from evalgate.util.redaction import redact_error


class Environment:
    """Where attempts run: one at a time with a cleanroom or an endpoint, and otherwise all in one."""

    def __init__(self, settings: TargetSettings, resources: Resources, side_calls: SideCalls | None) -> None:
        self._settings, self._resources = settings, resources
        launcher = resources.code.launcher
        variables, self.endpoint = settings.variables(launcher, side_calls.gateway if side_calls else None)
        self._cleanroom = Cleanroom() if settings.isolation == "cleanroom" else None
        self._own_variables = set(variables)
        if self._cleanroom:
            entrance = self._cleanroom.entrance
            self.start = Start(entrance / "work", variables_for(entrance) | variables, fresh=True)
        else:
            self.start = Start(settings.folder(launcher.root), variables)
        self.start = replace(self.start, imports_from=settings.folder(launcher.root))
        if side_calls and self.endpoint:
            importing = functools.partial(side_calls.importing, self.endpoint)
            self.start = replace(self.start, outside_cases=importing)
        self.is_exclusive = bool(self.endpoint or self._cleanroom)
        self.failed_teardowns: list[str] = []

    def prepared(self, context: TrialContext) -> contextlib.AbstractAsyncContextManager[TrialContext]:
        has_steps = self._cleanroom or self._settings.setup or self._settings.teardown
        return self._prepared(context) if has_steps else contextlib.nullcontext(context)

    def recording(self, context: TrialContext) -> contextlib.AbstractAsyncContextManager[None]:
        return self.endpoint.serving(context.calls) if self.endpoint else contextlib.nullcontext()

    @contextlib.asynccontextmanager
    async def _prepared(self, context: TrialContext) -> AsyncIterator[TrialContext]:
        # Unwound in reverse: teardown, then whatever setup left running, then the folder.
        async with contextlib.AsyncExitStack() as stack:
            if self._cleanroom:
                room = stack.enter_context(self._cleanroom.room_for(context.case))
                moved = variables_for(room)
                moved = {name: moved[name] for name in moved.keys() - self._own_variables}
                context = replace(context, folder=room / "work", variables=context.variables | moved)
                entrance = self._cleanroom.entrance
                context.calls.made_up = names_for_rooms(room, entrance) if self.endpoint else {}
                self._settings.furnish(context.folder, self._resources.root)
            try:
                if self._settings.setup:
                    await self._run("setup", self._settings.setup, context, stack)
                if self._cleanroom:
                    fix_times(room)
                yield context
            finally:
                if self._settings.teardown:
                    try:
                        await self._run("teardown", self._settings.teardown, context, stack)
                    except (CaseError, Unavailable) as error:
                        self.failed_teardowns.append(redact_error(str(error)))

    async def _run(
        self, name: str, command: str | list[str], context: TrialContext, stack: contextlib.AsyncExitStack
    ) -> None:
        invocation = Invocation("", self.start, context.folder, None, context.variables, keeper=stack)
        try:
            await self._resources.code.call(Program(command), invocation)
        except (CaseError, Unavailable) as error:
            error.args = (f"{name}: {error}",)
            raise

    def close(self) -> None:
        if self._cleanroom:
            self._cleanroom.close()
