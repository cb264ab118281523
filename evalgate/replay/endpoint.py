"""One worker's address on the gateway, and the attempt that its calls belong to."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field

from aiohttp import web
from yarl import URL

from evalgate.core.usage import ModelCall
from evalgate.providers.replies import Reply
from evalgate.providers.request import ModelRequest
from evalgate.replay.call_log import AGENT, Caller, CallLog
from evalgate.replay.credentials import Credentials
from evalgate.replay.stand_ins import GATEWAY
from evalgate.util.errors import RefusedProxy, Skipped

ReplyTo = Callable[[ModelRequest], Awaitable[Reply]]


@dataclass
class Attempt:
    """One attempt's calls."""

    log: CallLog
    caller: Caller
    handlers: set["asyncio.Task[object]"] = field(default_factory=set)
    # What went wrong on the provider's side. It outranks whatever the agent makes of it.
    trouble: Exception | None = None
    in_background: dict[str, str] = field(default_factory=dict)  # Finished responses, by id.
    reply: ReplyTo | None = None  # For a process that runs many cases, and so has a log for each call.

    def raise_trouble(self) -> None:
        if self.trouble:
            raise self.trouble


@dataclass
class GatewayEndpoint:
    """The address of one worker. It runs one case at a time, which is how a call finds its case."""

    url: str
    variables: dict[str, str]
    credentials: Credentials
    handle: Callable[[URL, web.BaseRequest], Awaitable[web.StreamResponse]]  # A request through the proxy.
    may_call: bool
    attempt: Attempt | None = None

    def note_refusal(self, host: str) -> None:
        if self.attempt and self.attempt.caller is AGENT:
            why = f"A client has refused the proxy's certificate for {host}, so its calls cannot be replayed."
            self.attempt.trouble = RefusedProxy(why) if self.may_call else Skipped(why)

    def note_tunnel(self, host: str) -> Callable[[], None] | None:
        """Each attempt that uses the connection has made a live call, of which nothing else is known."""
        if not self.may_call or (self.attempt and self.attempt.log.scope.source == "replay"):
            if self.attempt:
                self.attempt.trouble = Skipped(
                    f"A call to {host} cannot be replayed, since its client refuses the proxy."
                )
            return None
        users: list[Attempt] = []

        def on_request() -> None:
            if (attempt := self.attempt) and not (users and users[0] is attempt):
                attempt.log.usage.tunnelled += not users
                attempt.log.usage.calls.append(ModelCall(attempt.caller.role, host, "live", 0, 0, None))
                users[:] = [attempt]

        return on_request

    @contextlib.asynccontextmanager
    async def serving(
        self, log: CallLog, caller: Caller = AGENT, reply: ReplyTo | None = None
    ) -> AsyncIterator[None]:
        """Calls that arrive within the block are this attempt's."""
        interrupted, attempt = self.attempt, Attempt(log, caller, reply=reply)
        self.attempt = attempt
        log.made_up = {**log.made_up, self.url: GATEWAY} if caller is AGENT else log.made_up
        try:
            try:
                yield
            finally:
                self.attempt = interrupted
                for handler in attempt.handlers:
                    handler.cancel()
                if attempt.handlers:
                    await asyncio.wait(attempt.handlers)
        except Exception:
            attempt.raise_trouble()
            raise
        attempt.raise_trouble()
