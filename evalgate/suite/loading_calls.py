"""Starts the user's code while a suite loads, where only that code can tell what its cases are."""

import contextlib
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING

from evalgate.process.launcher import Launcher
from evalgate.replay.models import Models
from evalgate.replay.recordings import Recordings
from evalgate.replay.sending import Sender
from evalgate.suite.file import Config
from evalgate.targets.base import TargetSettings
from evalgate.util.clock import Clocks
from evalgate.util.errors import CouldNotRun, Skipped, Unavailable
from evalgate.util.spool import Spool

if TYPE_CHECKING:
    from evalgate.replay.gateway import Gateway

Started = tuple[Launcher, "Gateway | None"]


@contextlib.asynccontextmanager
async def started(
    target: TargetSettings, config: Config, recordings: Callable[[], Recordings]
) -> AsyncIterator[Started]:
    """`recordings` is asked only for a recorded target, since it may have to fetch the baseline."""
    settings, root, gateway = config.settings, config.root, None
    async with contextlib.AsyncExitStack() as stack:
        if target.record:
            from evalgate.replay.gateway import Gateway

            clocks = Clocks(settings.timeout)
            sender = Sender(settings.providers, clocks, settings.budget, **target.surroundings(root))
            stack.push_async_callback((models := Models(sender, recordings(), Spool())).close)
            stack.push_async_callback((gateway := Gateway(models, target.record, root)).close)
            await gateway.start()
        stack.push_async_callback((launcher := Launcher(root, target.interpreter)).close)
        try:
            yield launcher, gateway
        except (Skipped, Unavailable) as error:
            raise CouldNotRun(
                f"A call at import time, or before the first results, failed. {error}"
            ) from None
