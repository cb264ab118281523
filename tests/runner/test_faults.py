"""A thousand judged cases, with everything going wrong at once."""

import random
import resource
import signal
import time
import zlib

import pytest

from tests.helpers.model_server import error
from tests.helpers.project import numbered, wait_until
from tests.helpers.server import Response

pytestmark = pytest.mark.long

APP = """
    import os, signal
    def answer(text):
        if os.path.exists("stormy") and int(text[1:]) % 97 == 0:
            os.kill(os.getppid() if int(text[1:]) % 2 else os.getpid(), signal.SIGKILL)
        return text
"""
MISHAPS = [
    lambda: error(429, headers={"retry-after-ms": 20}),
    lambda: error(500),
    lambda: error(529),
    lambda: Response(mishap="reset"),
    lambda: time.sleep(4) or error(500),
    lambda: Response(b'{"choices": [{"message": {"content": "cut short"}}]}', mishap="cut"),
    lambda: Response({"error": {"message": "Overloaded", "type": "overloaded_error"}}),
]


def test_every_case_is_accounted_for(project, model):
    def grade(call):
        return call.verdict(1 + zlib.crc32(call.graded.encode()) % 5)

    tries = {}

    def stormy(call):
        tries[call.graded] = tries.get(call.graded, 0) + 1
        chance = random.Random(f"{call.graded} {tries[call.graded]}")
        return chance.choice(MISHAPS)() if chance.random() < 0.2 else grade(call)

    model.answer = grade
    scorers = [{"type": "rubric", "judge": "openai/j", "criteria": [{"name": "q"}]}]
    project.suite(numbered(1000), APP, scorers=scorers, concurrency=32, timeout=3, cache="off")
    clean = project.run(out="clean").results
    model.answer = stormy
    project.write("stormy", "")
    results = project.run().results
    assert [result["id"] for result in results] == [result["id"] for result in clean]
    lost = [now for now, then in zip(results, clean, strict=True) if now["score"] != then["score"]]
    assert all(result["status"] in ("error", "skipped") and result["error"] for result in lost)
    assert 0 < len(lost) < 50
    wait_until(lambda: not project.leftovers())


def test_a_full_disk_leaves_the_old_report(project):
    def allow_little():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (60_000, 60_000))

    project.suite(numbered(500)).run().exits(0)
    run = project.finish(project.start("run", preexec_fn=allow_little)).exits(2, "cannot be written")
    assert (run.report["total"], [*run.folder.glob(".evalgate-partial-*")]) == (500, [])


def test_an_unwritable_folder_is_found_before_anything_is_paid(project, model):
    project.suite(target={"model": "openai/m"}).write("taken", "a file")
    project.run(out="taken/out").exits(2, "cannot be written", "--out")
    assert not model.requests
