import subprocess

import pytest
import redis

from tests.helpers.project import numbered, wait_until
from tests.helpers.server import free_port

pytestmark = pytest.mark.long

WAITS = """
    import os, time
    def answer(text):
        with open("calls.log", "a") as log:
            log.write(os.environ["WHO"] + "\\n")
        while os.path.exists("hold-" + os.environ["WHO"]):
            time.sleep(0.02)
        return text
"""


@pytest.fixture
def redis_url(program, tmp_path):
    port = free_port()
    command = [program("redis-server"), "--port", str(port), "--bind", "127.0.0.1", "--save", ""]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as server:
        next(line for line in server.stdout if "Ready to accept" in line)
        yield f"redis://127.0.0.1:{port}"
        server.kill()


def holding(project, who, *arguments):
    project.write(f"hold-{who}", "")
    project.env["WHO"] = who
    process = project.start("run", "--out", who, *arguments)
    wait_until(lambda: who in project.lines("calls.log"))
    return process


def waiting(project, holder):
    project.env["WHO"] = "second"
    process = project.start("run", "--out", "second")
    line = process.stderr.readline()
    assert "Waiting for the lock" in line
    assert f"pid {holder.pid}" in line
    return process


@pytest.mark.parametrize("kind", ["redis", "file"])
def test_two_runs_take_turns(project, request, kind):
    lock = {"lock": {"redis": request.getfixturevalue("redis_url"), "ttl": 3}} if kind == "redis" else {}
    first = holding(project.suite(numbered(4), WAITS, waves=2, **lock), "first")
    second = waiting(project, first)
    project.run("--set", "lock.max_wait=3.5").exits(3, "still held")  # Longer than the TTL.
    (project.path / "hold-first").unlink()
    for process in (first, second):
        project.finish(process).exits(0)
    assert project.lines("calls.log") == ["first"] * 4 + ["second"] * 4


def test_a_dead_holders_lock_expires(project, redis_url):
    first = holding(project.suite(numbered(4), WAITS, lock={"redis": redis_url, "ttl": 3}), "first")
    second = waiting(project, first)
    first.kill()
    project.finish(first)
    assert project.finish(second, "second").exits(0).report["passed"] == 4


def test_a_run_that_loses_its_lock_starts_no_more_cases(project, redis_url):
    first = holding(
        project.suite(numbered(4), WAITS, lock={"redis": redis_url, "ttl": 3}, concurrency=1), "first"
    )
    with redis.Redis.from_url(redis_url) as client:
        client.flushall()
        client.config_resetstat()
        wait_until(lambda: "cmdstat_eval" in client.info("commandstats"))
    (project.path / "hold-first").unlink()
    assert project.finish(first, "first").exits(3, "the lock was lost").report["passed"] == 1


def test_shards_of_one_run_share_the_lock(project, redis_url):
    project.suite(numbered(4), WAITS, lock={"redis": redis_url})
    shards = [holding(project, f"shard{n}", "--shard", f"{n}/2") for n in (1, 2)]
    project.run("--set", "lock.max_wait=0.1").exits(3, "still held")
    for n, shard in enumerate(shards, 1):
        (project.path / f"hold-shard{n}").unlink()
        project.finish(shard).exits(0)
    with redis.Redis.from_url(redis_url) as client:
        assert client.keys() == []


def test_an_unreachable_redis_is_an_outage(project):
    run = project.suite(lock={"redis": f"redis://:secret-password@127.0.0.1:{free_port()}"}).run()
    assert "secret-password" not in run.exits(3, "cannot be reached", "lock.redis").said
