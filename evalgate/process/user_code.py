"""Every call of the user's code passes here: timed, classified, and waited for if it is unavailable."""

from evalgate.core.usage import Usage
from evalgate.process.code import Code, Invocation
from evalgate.process.failures import Failed, Failure, classify
from evalgate.process.launcher import Launcher
from evalgate.process.workers import Raised
from evalgate.providers.pacing import OUTAGE_TRIES, Pacer
from evalgate.providers.settings import ProviderSettings
from evalgate.util.clock import Clock, Clocks
from evalgate.util.values import Json, as_text


class UserCode:
    def __init__(self, launcher: Launcher, clocks: Clocks) -> None:
        self.launcher, self._clocks = launcher, clocks
        self._pacers: dict[str, Pacer] = {}

    def pacer(self, name: str, retries: int = 0) -> Pacer:
        """The pacer of this name. It limits tries, since a refusal may be the code's own fault."""
        if name not in self._pacers:
            self._pacers[name] = Pacer(ProviderSettings().max_wait, tries=OUTAGE_TRIES + retries)
        return self._pacers[name]

    async def call(self, code: Code, invocation: Invocation, clock: Clock | None = None) -> Json:
        """Runs the code on `clock`, or else on a new one. Raises a failure as `classify` reads it."""
        try:
            if clock:
                return await code.run(self.launcher, invocation, clock)
            async with self._clocks.new() as own:
                return await code.run(self.launcher, invocation, own)
        except (Raised, Failed) as error:
            failure = Failure.raised(error) if isinstance(error, Raised) else error.failure
            scored = as_text([invocation.value, invocation.case]) if invocation.is_scorer else None
            raise classify(failure, scored=scored) from None

    async def call_patiently(self, name: str, code: Code, invocation: Invocation, usage: Usage) -> Json:
        """Calls the code and waits out outages. Raises Skipped if it stays unavailable."""
        return await self.pacer(name).run(lambda: self.call(code, invocation), usage)
