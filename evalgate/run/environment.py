"""The surroundings of an attempt: its folder, its line to the gateway, and `setup` and `teardown`."""

import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from evalgate.core.case import Case
from evalgate.core.errors import CaseError
from evalgate.core.variables import expand
from evalgate.llm.models import Scope
from evalgate.llm.services import Services
from evalgate.run.cleanroom import Cleanroom, variables_for
from evalgate.system.clock import Clock
from evalgate.system.commands import command_run, with_script_from
from evalgate.system.launcher import case_variables
from evalgate.targets.base import Attempt, Lane, TargetSettings

if TYPE_CHECKING:
    from evalgate.llm.gateway import Gateway


class Environment:
    """With a cleanroom or a line, it serves one attempt at a time. Without, all attempts share one."""

    def __init__(self, settings: TargetSettings, services: Services, gateway: "Gateway | None") -> None:
        self._settings, self._services = settings, services
        launcher = services.launcher
        variables = {name: expand(value, f"target.env.{name}") for name, value in settings.env.items()}
        self.endpoint = gateway.open_endpoint(launcher.environment | variables) if gateway else None
        if self.endpoint:
            variables |= self.endpoint.variables
        self._cleanroom = Cleanroom() if settings.isolation == "cleanroom" else None
        self._own_variables = set(variables)
        if self._cleanroom:
            entrance = self._cleanroom.entrance
            self.lane = Lane(entrance / "work", variables_for(entrance) | variables, fresh=True)
        else:
            self.lane = Lane(launcher.root, variables)
        self.is_exclusive = bool(self.endpoint or self._cleanroom)
        self.failed_teardowns: list[str] = []

    def attempt(self, case: Case, scope: Scope) -> contextlib.AbstractAsyncContextManager[Attempt]:
        attempt = Attempt(case, scope, self.lane, self.lane.folder, case_variables(case.id, scope.trial))
        has_steps = self._cleanroom or self._settings.setup or self._settings.teardown
        return self._prepared(attempt) if has_steps else contextlib.nullcontext(attempt)

    @contextlib.asynccontextmanager
    async def _prepared(self, attempt: Attempt) -> AsyncIterator[Attempt]:
        # Unwound in reverse: teardown, then whatever setup left running, then the folder.
        async with contextlib.AsyncExitStack() as stack:
            if self._cleanroom:
                room = stack.enter_context(self._cleanroom.room_for(attempt.case))
                attempt.folder = room / "work"
                moved = variables_for(room)
                attempt.variables |= {name: moved[name] for name in moved.keys() - self._own_variables}
            try:
                if self._settings.setup:
                    await self._run("setup", self._settings.setup, attempt, stack)
                yield attempt
            finally:
                if self._settings.teardown:
                    try:
                        await self._run("teardown", self._settings.teardown, attempt, stack)
                    except CaseError as error:
                        self.failed_teardowns.append(str(error))

    async def _run(
        self, name: str, command: str | list[str], attempt: Attempt, stack: contextlib.AsyncExitStack
    ) -> None:
        launcher = self._services.launcher
        running = command_run(
            with_script_from(launcher.root, command, attempt.folder),
            cwd=attempt.folder,
            env=launcher.environment | self.lane.variables | attempt.variables,
            keep_children=True,
        )
        try:
            async with Clock(self._services.timeout):
                finished = await stack.enter_async_context(running)
        except CaseError as error:
            raise CaseError(f"{name}: {error}") from None
        if finished.code:
            raise CaseError(f"{name}: {finished.failure}")

    def close(self) -> None:
        if self._cleanroom:
            self._cleanroom.close()
