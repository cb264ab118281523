"""Makes runs of one corpus take turns: through Redis across machines, or a file on one."""

import asyncio
import contextlib
import os
import socket
import tempfile
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

from evalgate.process.git import ask_git
from evalgate.suite.schema import LockSettings, SuiteFile
from evalgate.suite.suite import Suite
from evalgate.util.errors import CouldNotRun, EvalgateError, missing_extra
from evalgate.util.redaction import public_url
from evalgate.util.values import as_items, digest
from evalgate.util.variables import expand

POLL_SECONDS = 0.2
REDIS_SECONDS = 5
LONGEST_HEARTBEAT = 30.0

# The lock is a hash of the run that holds it, a description, and one field for each of its shards.
_TAKE = """
local run = redis.call('HGET', KEYS[1], 'run')
if run and (run ~= ARGV[4] or redis.call('HEXISTS', KEYS[1], ARGV[1]) == 1) then
  return redis.call('HGET', KEYS[1], 'holder')
end
redis.call('HSET', KEYS[1], 'run', ARGV[4], 'holder', ARGV[5], ARGV[1], ARGV[2])
redis.call('PEXPIRE', KEYS[1], ARGV[3])
"""
_RENEW = "return redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] and redis.call('PEXPIRE', KEYS[1], ARGV[3])"
_RELEASE = """
if redis.call('HGET', KEYS[1], ARGV[1]) == ARGV[2] then
  redis.call('HDEL', KEYS[1], ARGV[1])
  if redis.call('HLEN', KEYS[1]) == 2 then redis.call('DEL', KEYS[1]) end
end
"""

Say = Callable[[str], None]
IsHeld = Callable[[], bool]


def _place(source: Any, repository: list[str], folder: str) -> list[object]:
    path = getattr(source, "path", source)
    if url := getattr(source, "git", None):
        return [url, os.path.normpath(path)]
    return [repository, os.path.normpath(os.path.join(folder, path))]


def _corpus_name(suite: Suite) -> str:
    """The lock's name: the same in each checkout of a repository, even one that adds a case."""
    sources = suite.settings.cases if isinstance(suite.settings, SuiteFile) else None
    entries = as_items(sources)
    origin = ask_git(suite.root, "config", "remote.origin.url")
    if origin and all(entry and not isinstance(entry, dict) for entry in entries):
        repository = public_url(origin).removesuffix(".git").replace(":", "/").split("/")[-2:]
        folder = ask_git(suite.root, "rev-parse", "--show-prefix") or ""
        return digest([_place(entry, repository, folder) for entry in entries])
    return digest(sorted(digest(case.input) for case in suite.cases))


def _this_run(suite: Suite) -> str:
    job = os.environ.get("GITHUB_RUN_ID") or os.environ.get("CI_PIPELINE_ID")
    in_ci = f"CI run {job}, " if job else ""
    return f"{suite.settings.name} on {socket.gethostname()}, {in_ci}pid {os.getpid()}"


async def _wait_for_turn(take: Callable[[], Awaitable[str | None]], seconds: float, say: Say) -> None:
    """Polls until the lock is ours. `take` gives its holder, or None once it has been taken."""
    deadline, named = time.monotonic() + seconds, None
    while (holder := await take()) is not None:
        if holder != named:
            say(f"Waiting for the lock, which is held by {holder}.")
            named = holder
        if time.monotonic() > deadline:
            raise CouldNotRun(f"The lock was still held by {holder} after {seconds:g} s (lock.max_wait).")
        await asyncio.sleep(POLL_SECONDS)


@contextlib.asynccontextmanager
async def _file_lock(suite: Suite, settings: LockSettings, say: Say) -> AsyncIterator[IsHeld]:
    from filelock import FileLock, Timeout

    path = Path(tempfile.gettempdir(), f"evalgate-{os.getuid()}-{_corpus_name(suite)}.lock")
    lock, note = FileLock(path), path.with_suffix(".holder")

    async def take() -> str | None:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            with contextlib.suppress(OSError):
                return note.read_text(errors="replace") or "another run"
            return "another run"
        return None

    await _wait_for_turn(take, settings.max_wait, say)
    try:
        note.write_text(_this_run(suite))
        yield lambda: True
    finally:
        note.unlink(missing_ok=True)
        lock.release()


@contextlib.asynccontextmanager
async def _redis_lock(
    suite: Suite, settings: LockSettings, shard: tuple[int, int] | None, say: Say
) -> AsyncIterator[IsHeld]:
    try:
        from redis import AuthenticationError, RedisError
        from redis.asyncio import Redis
    except ImportError:
        raise missing_extra("lock.redis", "redis") from None

    url = expand(settings.redis or "", "lock.redis")
    key, token = f"evalgate:lock:{_corpus_name(suite)}", os.urandom(8).hex()
    job = [os.environ.get(name) for name in ("GITHUB_RUN_ID", "CI_PIPELINE_ID")]
    run = digest(suite.digest, ask_git(suite.root, "rev-parse", "HEAD"), job, shard[1]) if shard else token
    arguments = [f"shard {shard[0] if shard else 1}", token, max(1, round(settings.ttl * 1000)), run]
    held_until = 0.0

    async def ask(script: str) -> Any:
        asked: Any = client.eval(script, 1, key, *map(str, arguments), _this_run(suite))
        return await asked

    async def take() -> str | None:
        nonlocal held_until
        held_until = time.monotonic() + settings.ttl
        holder: str | None = await ask(_TAKE)
        return holder

    async def keep() -> None:
        nonlocal held_until
        while time.monotonic() < held_until:
            await asyncio.sleep(min(settings.ttl / 4, LONGEST_HEARTBEAT))
            with contextlib.suppress(RedisError, OSError):
                asked_at = time.monotonic()
                held_until = asked_at + settings.ttl if await ask(_RENEW) else 0.0

    try:
        client = Redis.from_url(
            url, decode_responses=True, socket_timeout=REDIS_SECONDS, socket_connect_timeout=REDIS_SECONDS
        )
        await _wait_for_turn(take, settings.max_wait, say)
    except (RedisError, OSError, ValueError) as error:
        is_misconfigured = isinstance(error, AuthenticationError | ValueError)
        raise (EvalgateError if is_misconfigured else CouldNotRun)(
            f"The Redis at {public_url(url)} cannot be reached: {str(error).rstrip('.')}. Check lock.redis."
        ) from None
    heartbeat = asyncio.create_task(keep())
    try:
        yield lambda: time.monotonic() < held_until
    finally:
        heartbeat.cancel()
        with contextlib.suppress(RedisError, OSError):
            await ask(_RELEASE)
            await client.aclose()


def corpus_lock(
    suite: Suite, shard: tuple[int, int] | None, say: Say
) -> contextlib.AbstractAsyncContextManager[IsHeld]:
    """Holds the suite's lock, and gives a test of whether it still does. Shards share a Redis lock."""
    settings = suite.settings.lock
    if settings and settings.redis is not None:
        return _redis_lock(suite, settings, shard, say)
    if settings or suite.settings.waves:
        return _file_lock(suite, settings or LockSettings(), say)
    return contextlib.nullcontext(lambda: True)
