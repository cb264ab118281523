import os
import signal

import psutil
import pytest

from tests.helpers.bbh import bbh_suite
from tests.helpers.project import numbered, wait_until

pytestmark = pytest.mark.slow

SLOW_START = """
    import os, time

    if os.path.exists(os.path.join(os.path.dirname(__file__), "on")):
        time.sleep(5)
"""


def test_a_cluster_that_loses_a_worker_gives_the_same_report(project, data):
    plain = bbh_suite(project, data, "cot").run(out="plain").exits(0)
    slow_start = project.write("slow-start/sitecustomize.py", SLOW_START).parent
    project.env["PYTHONPATH"] = str(slow_start)
    process = project.start("run", "--set", "executor=ray")
    wait_until(
        lambda: any(path.stat().st_size > 200_000 for path in project.path.glob(".evalgate/checkpoint*")), 120
    )
    family = psutil.Process(process.pid).children(recursive=True)
    listening = [
        each.laddr.ip for member in family for each in member.net_connections() if each.status == "LISTEN"
    ]
    assert {address.removeprefix("::ffff:") for address in listening} <= {"127.0.0.1", "::1"}
    raylet = next(member for member in family if member.name() == "raylet")
    assert raylet.environ()["RAY_USAGE_STATS_ENABLED"] == "0"
    workers = [member for member in family if "RemoteRunner" in " ".join(member.cmdline())]
    (slow_start / "on").touch()  # As on a busy node, the worker takes a while to come back.
    os.kill(workers[0].pid, signal.SIGKILL)
    assert project.finish(process).exits(0).text("report.json") == plain.text("report.json")
    wait_until(lambda: not any(member.is_running() and member.status() != "zombie" for member in family))


def test_code_judges_and_recordings_work_on_a_cluster(project, model):
    project.suite(numbered(10), scorers=[{"type": "correctness", "judge": "openai/j"}], executor="ray")
    assert project.finish(project.start("run")).exits(0).stats["live_calls"] == 10
    assert project.run("--set", "executor=local").stats["live_calls"] == 0
    project.write("app.py", "import nowhere")
    project.finish(project.start("run")).exits(2, "cannot be loaded")
