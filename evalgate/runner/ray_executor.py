"""Performs trials on a Ray cluster. The driver keeps the schedule, checkpoint, budget and lock."""

import asyncio
import contextlib
import logging
import os
import tempfile
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import Any

from evalgate.core.trial import Trial
from evalgate.replay.recordings import Recordings
from evalgate.runner.trial_id import TrialId
from evalgate.runner.trial_runner import TrialRunner
from evalgate.suite.suite import Suite
from evalgate.util.errors import EvalgateError, MachineLimit, missing_extra
from evalgate.util.redaction import keeping_secrets
from evalgate.util.spool import Spool

RESTARTS = 10
TRIES_PER_TRIAL = 3
START_SECONDS = 600
RESTART_POLL_SECONDS = 0.5
CLOSE_SECONDS = 30


class _RemoteRunner:
    """A TrialRunner as a Ray actor. It opens on first use, so a restart needs nothing from the driver."""

    def __init__(self, suite: Suite, recordings: Recordings, share: float, variables: dict[str, str]) -> None:
        os.environ.update(variables)
        self._secrets: list[str] = []  # Each remote call starts in a context of its own.
        self._runner = TrialRunner(suite, recordings, Spool(), share)
        self._stack = contextlib.AsyncExitStack()
        self._opening: asyncio.Future[TrialRunner] | None = None

    async def perform(self, trial_id: TrialId | None) -> Trial | Exception | None:
        """Performs a trial, or only opens. An error is returned: Ray would wrap a raised one."""
        with keeping_secrets(self._secrets):
            if not self._opening:
                self._opening = asyncio.ensure_future(self._stack.enter_async_context(self._runner.opened()))
            try:
                await self._opening
                return await self._runner.perform(trial_id) if trial_id else None
            except (EvalgateError, MachineLimit) as error:
                return error

    async def close(self) -> None:
        await self._stack.aclose()


class RayExecutor:
    def __init__(self, actors: list[Any], spool: Spool) -> None:
        self._spool = spool
        self._load = dict.fromkeys(actors, 0)
        self._living = list(actors)

    def expect(self, trial_ids: Iterable[TrialId]) -> None:
        pass

    async def perform(self, trial_id: TrialId) -> Trial:
        from ray.exceptions import RayError

        for _ in range(TRIES_PER_TRIAL):
            if not self._living:
                break
            actor = min(self._living, key=self._load.__getitem__)
            self._load[actor] += 1
            try:
                result: Trial | Exception = await actor.perform.remote(trial_id)
            except RayError:
                if not await _comes_back(actor) and actor in self._living:
                    self._living.remove(actor)
                continue
            finally:
                self._load[actor] -= 1
            if isinstance(result, Exception):
                raise result
            result.park_in(self._spool)
            return result
        return Trial(fault="skipped", error="Unavailable: the Ray worker died each time.")


async def _comes_back(actor: Any) -> bool:
    """Waits for an actor to restart, and says whether it did. Refused calls would use up a trial's tries."""
    from ray.exceptions import ActorUnavailableError, RayError

    with contextlib.suppress(RayError, TimeoutError):
        async with asyncio.timeout(START_SECONDS):
            while True:
                await asyncio.sleep(RESTART_POLL_SECONDS)
                with contextlib.suppress(ActorUnavailableError):
                    await actor.perform.remote(None)
                    return True
    return False


@contextlib.contextmanager
def _local_cluster(ray: Any) -> Iterator[dict[str, str]]:
    """Runs a cluster on this machine, and gives the variables that actors must have back."""
    home = os.environ.get("HOME", str(Path.home()))
    parent = None if len(tempfile.gettempdir()) < 25 else "/tmp"  # Its sockets' paths must stay short.
    with tempfile.TemporaryDirectory(prefix="ray-", dir=parent, ignore_cleanup_errors=True) as scratch:
        # Without this file Ray asks cloud metadata addresses where it runs, even with usage statistics off.
        Path(scratch, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        Path(scratch, ".ray").mkdir()
        Path(scratch, ".ray", "auth_token").write_text(os.urandom(32).hex())
        os.environ["HOME"] = scratch
        try:
            ray.init(
                address="local",
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                object_store_memory=256 * 1024 * 1024,
                _node_ip_address="127.0.0.1",
                _temp_dir=scratch,
            )
        finally:
            os.environ["HOME"] = home
        try:
            yield {"HOME": home}
        finally:
            ray.shutdown()


@contextlib.contextmanager
def _connection(ray: Any) -> Iterator[dict[str, str]]:
    if not os.environ.get("RAY_ADDRESS"):
        with _local_cluster(ray) as variables:
            yield variables
        return
    try:
        ray.init(log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise EvalgateError(f"The Ray cluster at RAY_ADDRESS cannot be reached: {error}") from None
    try:
        yield {}
    finally:
        ray.shutdown()


@contextlib.asynccontextmanager
async def open_ray_executor(
    suite: Suite, recordings: Recordings, spool: Spool, share: float
) -> AsyncIterator[RayExecutor]:
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    if not os.environ.get("RAY_ADDRESS"):
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # Read at import: binds to loopback.
    try:
        import ray
    except ImportError:
        raise missing_extra("executor: ray", "ray") from None

    with _connection(ray) as variables:
        in_flight = suite.settings.in_flight
        size = max(1, min(in_flight, int(ray.available_resources().get("CPU", 1))))
        as_actor: Any = ray.remote(num_cpus=0, max_restarts=RESTARTS, scheduling_strategy="SPREAD")
        actor = as_actor(_RemoteRunner)
        actors = [actor.remote(suite, recordings, share / size, variables) for _ in range(size)]
        try:
            try:
                async with asyncio.timeout(START_SECONDS):
                    problems = await asyncio.gather(*(each.perform.remote(None) for each in actors))
            except (ray.exceptions.RayError, TimeoutError) as error:
                raise EvalgateError(
                    "A Ray worker could not start. Each node needs evalgate, and the suite at the same path. "
                    f"{str(error).strip().rpartition(chr(10))[2]}"
                ) from None
            if problem := next(filter(None, problems), None):
                raise problem
            yield RayExecutor(actors, spool)
        finally:
            closing = asyncio.gather(*(each.close.remote() for each in actors), return_exceptions=True)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(closing, CLOSE_SECONDS)
