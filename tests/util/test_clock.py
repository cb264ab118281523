import asyncio

import pytest

from evalgate.util.clock import Clocks, TimedOut
from tests.helpers.fake_time import in_fake_time


def timed_out_at(work, seconds=10):
    async def scenario(now):
        with pytest.raises(TimedOut, match=f"timed out after {seconds} s"):
            async with Clocks(seconds).new() as clock:
                await work(clock)
                await asyncio.sleep(1000)
        return now()

    return in_fake_time(scenario)


async def pause(clock, start, length):
    await asyncio.sleep(start)
    with clock.paused():
        await asyncio.sleep(length)


def test_it_runs_out_on_time():
    assert timed_out_at(lambda clock: asyncio.sleep(3)) == 10


def test_a_pause_may_be_longer_than_the_timeout():
    assert timed_out_at(lambda clock: pause(clock, 2, 60)) == 70


def test_pauses_that_overlap_count_once():
    assert timed_out_at(lambda clock: asyncio.gather(pause(clock, 1, 4), pause(clock, 3, 4))) == 16


def test_time_that_is_excused_twice_counts_once():
    async def work(clock):
        since = asyncio.get_running_loop().time()
        for _ in range(2):
            await asyncio.sleep(3)
            clock.excuse(since)

    assert timed_out_at(work) == 16


def test_elapsed_leaves_the_pauses_out():
    async def scenario(now):
        async with Clocks(10).new() as clock:
            await pause(clock, 2, 5)
            await asyncio.sleep(1)
        return clock.elapsed

    assert in_fake_time(scenario) == pytest.approx(3)


@pytest.mark.parametrize(("reply_after", "end"), [(0.5, 10), (3, 12), (1000, 14)])
def test_a_provider_gets_half_the_timeout_for_a_late_call(reply_after, end):
    async def work(clock):
        await asyncio.sleep(9)
        with clock.awaiting_provider():
            await asyncio.sleep(reply_after)

    assert timed_out_at(work) == end


def test_the_timer_starts_again_after_a_time_without_attempts():
    async def scenario(now):
        clocks = Clocks(10)
        async with clocks.new():
            pass
        await asyncio.sleep(5)
        with pytest.raises(TimedOut):
            async with clocks.new():
                await asyncio.sleep(1000)
        return now()

    assert in_fake_time(scenario) == 15
