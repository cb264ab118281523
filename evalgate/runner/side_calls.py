"""Lends the gateway to what runs beside a target's attempts: imports, and the user's own scorers."""

import contextlib
from collections.abc import AsyncIterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from evalgate.core.usage import Usage
from evalgate.process.launcher import Launcher, Start
from evalgate.replay.call_log import IMPORT, SCORER, CallLog, import_log
from evalgate.util.errors import CaseError, CouldNotRun, Skipped, Unavailable
from evalgate.util.values import Json

if TYPE_CHECKING:
    from evalgate.replay.endpoint import GatewayEndpoint
    from evalgate.replay.gateway import Gateway


class SideCalls:
    def __init__(self, gateway: "Gateway", launcher: Launcher, ignore_rules: Sequence[Json]) -> None:
        self.gateway, self._launcher = gateway, launcher
        self._imports = import_log(ignore_rules)
        self._idle: list[tuple[GatewayEndpoint, Start]] = []

    @contextlib.asynccontextmanager
    async def importing(self, endpoint: "GatewayEndpoint") -> AsyncIterator[None]:
        try:
            async with endpoint.serving(self._imports, IMPORT):
                yield
        except (Skipped, CaseError) as error:
            raise CouldNotRun(f"A call at import time, or in a shared fixture, failed. {error}") from None

    def hand_over_imports(self, usage: Usage) -> None:
        """Moves the import's calls, marked by role, to a trial, to reach a checkpoint or Ray's driver."""
        usage.add(replace(self._imports.usage, rejections={}))
        self._imports.usage = Usage()

    @contextlib.asynccontextmanager
    async def scorer_start(self, log: CallLog | None) -> AsyncIterator[Start]:
        """Lends a Start with an endpoint of its own. Without a log, it is for loading the scorers."""
        if not self._idle:
            endpoint = self.gateway.open_endpoint(self._launcher.environment)
            self._idle.append((endpoint, Start(self._launcher.root, endpoint.variables)))
        endpoint, start = self._idle.pop()
        try:
            async with endpoint.serving(log, SCORER) if log else self.importing(endpoint):
                yield start
        except CaseError:
            try:
                if log:
                    log.waits.raise_if_left_waiting()
            except Unavailable as outage:
                raise Skipped(outage.explanation) from None
            raise
        finally:
            self._idle.append((endpoint, start))
