"""Lets a signal end some work, so that what was finished can still be written."""

import asyncio
import signal
from collections.abc import Callable, Coroutine

from evalgate.process.commands import STOP_SIGNALS


async def until_a_signal(work: Coroutine[None, None, None], on_signal: Callable[[int], None]) -> None:
    """Awaits the work. The first signal is passed to `on_signal`, and cancels it."""
    task, loop, received = asyncio.create_task(work), asyncio.get_running_loop(), list[int]()

    def interrupt(number: int) -> None:
        if not received:
            received.append(number)
            on_signal(number)
            task.cancel()

    handlers = {number: signal.getsignal(number) for number in STOP_SIGNALS}
    if handlers.get(signal.SIGHUP) is signal.SIG_IGN:  # Under nohup.
        del handlers[signal.SIGHUP]
    for number in handlers:
        loop.add_signal_handler(number, interrupt, number)
    try:
        await task
    except asyncio.CancelledError:
        if not received:
            raise
    finally:
        # The loop would leave the default, which ends the process in the middle of a file.
        for number, handler in handlers.items():
            loop.remove_signal_handler(number)
            signal.signal(number, handler)
