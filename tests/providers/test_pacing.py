import asyncio
import itertools

import pytest

from evalgate.core.usage import Usage
from evalgate.providers.pacing import Pacer
from evalgate.util.clock import Clocks
from evalgate.util.errors import Skipped, Unavailable
from tests.helpers.fake_time import in_fake_time


def paced(pacer, respond, calls=1, at_once=1, tokens=0):
    """When each request was sent, and how many calls were skipped. `respond(now)` may raise."""
    sent, skipped = [], []

    async def scenario(now):
        async def send():
            sent.append(now())
            respond(now())
            await asyncio.sleep(0.01)

        async def work(queue):
            for _ in queue:
                try:
                    await pacer.run(send, Usage(), tokens=tokens)
                except Skipped as error:
                    skipped.append(error)

        queue = iter(range(calls))
        await asyncio.gather(*(work(queue) for _ in range(at_once)))

    in_fake_time(scenario)
    return sent, len(skipped)


def refusing(until=1e9, **how):
    def respond(now):
        if now < until:
            raise Unavailable("No.", **how)

    return respond


def test_rpm_and_tpm_space_the_calls():
    assert paced(Pacer(60, rpm=30), refusing(0), calls=3, at_once=3) == ([0, 2, 4], 0)
    assert paced(Pacer(60, tpm=600), refusing(0), calls=3, at_once=3, tokens=50) == ([0, 5, 10], 0)


def test_retry_after_holds_back_every_call():
    assert paced(Pacer(60), refusing(1, rate_limit=True, retry_after=7), 3, 3) == ([0, 7, 7, 7], 0)


def test_a_wait_over_max_wait_skips_every_call_at_once():
    assert paced(Pacer(60), refusing(rate_limit=True, retry_after=61), calls=5) == ([0], 5)


def test_a_spent_quota_is_not_asked_again():
    def respond(now):
        raise Unavailable("No credit.", is_final=True)

    assert paced(Pacer(60), respond, calls=5) == ([0], 5)


def test_the_backoff_doubles_up_to_16_seconds_and_ends_at_max_wait():
    sent, skipped = paced(Pacer(100), refusing())
    gaps = [later - earlier for earlier, later in itertools.pairwise(sent[:8])]
    for gap, longest in zip(gaps, [0.5, 1, 2, 4, 8, 16, 16], strict=True):
        assert 0.75 * longest - 0.002 <= gap <= longest + 0.002
    assert (skipped, sent[-1]) == (1, pytest.approx(100, abs=0.01))


def test_a_call_with_a_number_of_tries_gets_no_more():
    sent, skipped = paced(Pacer(100, tries=3), refusing())
    assert (len(sent), skipped) == (3, 1)


def test_a_limit_that_is_not_stated_is_learnt():
    bucket = {"tokens": 20.0, "at": 0.0}

    def respond(now):
        tokens = min(20, bucket["tokens"] + (now - bucket["at"]) * 20)
        bucket.update(tokens=tokens - (tokens >= 1), at=now)
        if tokens < 1:
            refused.append(now)
            raise Unavailable("Slow down.", rate_limit=True, retry_after=0.05)

    refused = []
    sent, skipped = paced(Pacer(60), respond, calls=400, at_once=64)
    assert skipped == 0
    assert len(refused) < 80
    assert sent[-1] < 1.25 * (400 - 20) / 20


def test_waiting_does_not_use_up_the_callers_clock():
    async def scenario(now):
        async def send():
            await asyncio.sleep(1)
            refusing(30, rate_limit=True, retry_after=10)(now())

        async with Clocks(2).new() as clock:
            await Pacer(60).run(send, Usage(), clock)
        return now(), round(clock.elapsed, 3)

    assert in_fake_time(scenario) == (34, 1)


def test_once_a_service_is_down_the_other_calls_do_not_wait():
    sent, skipped = paced(Pacer(100, tries=6), refusing(), calls=50)
    assert (len(sent), skipped, sent[-1]) == (55, 50, sent[5])


def test_a_service_that_comes_back_is_waited_for_again():
    turns = iter([False] * 3 + [True, False, True])
    assert paced(Pacer(100, tries=2), lambda now: next(turns) or refusing()(now), calls=4)[1] == 2


def test_a_service_that_stalls_costs_three_timeouts_in_all():
    sent, skipped = paced(Pacer(100), refusing(stalled=True), calls=50)
    assert (len(sent), skipped) == (3, 50)
