"""Paces all calls to one service, and waits out its refusals within bounds."""

import asyncio
import contextlib
import math
import random
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import TypeVar

from evalgate.core.usage import Usage
from evalgate.util.clock import Clock, TimedOut
from evalgate.util.errors import CaseError, Skipped, Unavailable
from evalgate.util.phrases import clip
from evalgate.util.progress import current_watcher

T = TypeVar("T")

OUTAGE_TRIES = 6
RATE_LIMIT_TRIES = 20
STALL_TRIES = 2
LONGEST_BACKOFF = 16.0
SECONDS_BETWEEN_NOTICES = 30
# Calls that get one try after max_wait is up, in case the fault lay with the few that were waiting.
SPARE_TRIES = 8


@dataclass(slots=True)
class _Sent:
    at: float
    refused: bool = False


@dataclass(slots=True)
class _Tries:
    """The tries that one call has had."""

    answers_at_first: int  # How many the service had given by the first try, and by the latest.
    answers_at_last: int
    began_while_down: bool
    count: int = 0
    strikes: int = 0
    stalls: int = 0


class _LearntRate:
    """Finds a limit that the provider does not state, from how many calls it lets through."""

    EVIDENCE = 16
    DOUBLING_SECONDS = 12.0

    def __init__(self) -> None:
        self.recent: deque[_Sent] = deque(maxlen=128)
        self._measured = self._rate = math.inf
        self._since = 0.0

    def at(self, now: float) -> float:
        """The calls a second allowed now. It climbs ever faster, so a lifted limit is soon forgotten."""
        if self._rate == math.inf:
            return math.inf
        return self._rate * 2 ** min(((now - self._since) / self.DOUBLING_SECONDS) ** 2, 30)

    def revise(self, paused_at: float, now: float) -> None:
        """Sets the rate when a pause ends, so that a whole burst of refusals causes one slowdown."""
        rate = max(self._measured, 0.85 * self.at(paused_at))
        if len(self.recent) >= self.EVIDENCE:
            admitted = sum(not sent.refused for sent in self.recent)
            # A few scattered refusals are not a limit.
            if 0 < admitted <= len(self.recent) * 2 / 3:
                rate = self._measured = admitted / max(now - self.recent[0].at, 0.1)
            self.recent.clear()
        self._rate, self._since = rate, now


class Pacer:
    """Paces and retries calls: up to `tries` times, or without that for as long as the service is down."""

    def __init__(
        self, max_wait: float, *, rpm: float | None = None, tpm: float | None = None, tries: int | None = None
    ) -> None:
        self._max_wait, self._tries = max_wait, tries
        self._seconds_per_call = 60 / rpm if rpm else 0.0
        self._seconds_per_token = 60 / tpm if tpm else 0.0
        self._queue = asyncio.Lock()
        self._learnt = _LearntRate()
        self._next_notice = self._next_call = self._next_token = self._resume_at = self._waited_until = 0.0
        self._paused_at: float | None = None
        self._pauses = self._answers = 0
        self._failing_since: float | None = None
        self._spare_tries = SPARE_TRIES
        self._is_down = False  # A call has used up its tries, and no other was answered meanwhile.
        self._given_up: str | None = None

    def begin_run(self) -> None:
        """Makes a new lock, since each run has its own event loop and a lock serves only one."""
        self._queue = asyncio.Lock()

    def count_tokens(self, tokens: int) -> None:
        """Corrects the token estimate that a call was admitted with."""
        self._next_token += tokens * self._seconds_per_token

    async def run(
        self, send: Callable[[], Awaitable[T]], usage: Usage, clock: Clock | None = None, tokens: int = 0
    ) -> T:
        """Sends with retries, and raises Skipped if that fails. `clock` is paused during the waits."""
        tries, delay = _Tries(self._answers, self._answers, self._is_down), 0.0
        while True:
            sent = await self._admit(usage, clock, tokens, delay)
            usage.retries += tries.count > 0
            try:
                result = await send()
            except Unavailable as refusal:
                if refusal.is_final:
                    self._given_up = f"Quota or credit is spent: {refusal}"
                    raise Skipped(self._given_up) from None
                if clock:
                    clock.excuse(sent.at)
                self.count_tokens(-tokens)
                sent.refused = refusal.rate_limit
                tries.count += 1
                tries.stalls += refusal.stalled
                # While others get answers, the fault lies with this call.
                tries.strikes += self._tries is not None or self._answers > tries.answers_at_last
                tries.answers_at_last = self._answers
                delay = self._back_off(refusal, tries)
            except CaseError as error:
                if not isinstance(error, TimedOut):
                    self._answered()
                raise
            else:
                self._answered()
                return result

    def _answered(self) -> None:
        self._answers += 1
        self._failing_since, self._pauses, self._spare_tries = None, 0, SPARE_TRIES
        self._is_down = False

    def _give_up_if_due(self, refusal: Unavailable, tries: _Tries, seconds_left: float) -> None:
        message, asked = refusal.explanation, refusal.retry_after
        if asked is not None and asked > self._max_wait:
            message = self._given_up = f"{message} (it asks for a wait of {asked:.0f} s, over max_wait)"
            raise Skipped(message)
        if seconds_left <= 0:
            self._spare_tries -= tries.count == 1
        # While it is down each call gets one try, to notice its return, unless that costs a timeout.
        if self._spare_tries <= 0 or (refusal.stalled and tries.began_while_down and self._is_down):
            self._given_up = message
        most = self._tries or (RATE_LIMIT_TRIES if refusal.rate_limit else OUTAGE_TRIES)
        if self._is_down or seconds_left <= 0 or tries.strikes >= most or tries.stalls >= STALL_TRIES:
            self._is_down |= self._answers == tries.answers_at_first
            raise Skipped(message)

    def _back_off(self, refusal: Unavailable, tries: _Tries) -> float:
        """Seconds for this call to wait, on top of any pause for all."""
        now, asked = time.monotonic(), refusal.retry_after
        self._failing_since = self._failing_since or now
        left = self._failing_since + self._max_wait - now
        self._give_up_if_due(refusal, tries, left)
        if now >= self._next_notice and (watcher := current_watcher.get()):
            watcher.say(f"Waiting to try again. {clip(refusal.explanation, 200)}")
            self._next_notice = now + SECONDS_BETWEEN_NOTICES
        own = min(0.5 * 2.0 ** min(tries.count - 1, 10), LONGEST_BACKOFF, left) * random.uniform(0.75, 1)
        if asked is None and (self._tries or not refusal.rate_limit):
            return own
        if self._paused_at is None:
            self._paused_at, self._pauses = now, self._pauses + 1
        shared = min(0.25 * 2.0 ** min(self._pauses - 1, 10), LONGEST_BACKOFF, left)
        # The floor keeps a server that says "Retry-After: 0" for ever from being hammered.
        self._resume_at = max(self._resume_at, now + (shared if asked is None else max(asked, shared / 10)))
        return 0.0

    def _wait(self) -> float:
        if self._given_up:
            raise Skipped(self._given_up)
        return max(self._next_call, self._next_token, self._resume_at) - time.monotonic()

    @contextlib.contextmanager
    def _counting_wait(self, usage: Usage) -> Iterator[None]:
        """Adds the time in the block to `usage.waited`. Waits that overlap count once."""
        began = time.monotonic()
        try:
            yield
        finally:
            since, self._waited_until = max(began, self._waited_until), time.monotonic()
            usage.waited += self._waited_until - since

    async def _admit(self, usage: Usage, clock: Clock | None, tokens: int, delay: float) -> _Sent:
        if self._wait() > 0 or delay or self._queue.locked():
            with self._counting_wait(usage), clock.paused() if clock else contextlib.nullcontext():
                await asyncio.sleep(delay)
                async with self._queue:
                    while (wait := self._wait()) > 0:
                        await asyncio.sleep(min(wait, 0.5))
        now = time.monotonic()
        if self._paused_at is not None:
            self._learnt.revise(self._paused_at, now)
            self._paused_at = None
        self._next_call = now + max(self._seconds_per_call, 1 / self._learnt.at(now))
        self._next_token = max(self._next_token, now) + tokens * self._seconds_per_token
        self._learnt.recent.append(sent := _Sent(now))
        return sent
