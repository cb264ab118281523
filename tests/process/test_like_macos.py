"""What differs on macOS, as far as Linux can imitate it. test_outages.py has its 256 open files."""

import os
import sys

from tests.helpers.project import numbered

AS_MACOS = f"""#!{sys.executable}
import os, runpy, sys, asyncio, socket, threading

def no_proc(event, arguments):
    if event in ("open", "os.listdir") and str(arguments[0]).startswith("/proc"):
        raise FileNotFoundError(arguments[0])

sys.addaudithook(no_proc)
sys.platform, sys.argv = "darwin", sys.argv[2:]
sys.path[0] = os.path.dirname(sys.argv[0])
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_without_proc_each_worker_imports_for_itself(project):
    project.write("python", AS_MACOS).chmod(0o755)
    app = "import os\nPID = os.getpid()\ndef answer(text):\n    return text if PID == os.getpid() else 'no'"
    for isolation in ("none", "cleanroom"):
        target = {"python": "app:answer", "interpreter": "./python", "isolation": isolation}
        project.suite(numbered(6), app, target=target).run().exits(0)
    assert not project.leftovers()


def test_a_temporary_folder_behind_a_link_shows_in_no_report(project):
    link = project.scratch.with_name("var")
    link.symlink_to(project.scratch)
    project.env["TMPDIR"] = str(link)
    app = "import os\ndef answer(text):\n    return text if text != 'c0' else open(os.path.abspath('gone'))"
    project.suite(
        numbered(3),
        app,
        target={"python": "app:answer", "isolation": "cleanroom"},
        gate={"max_regression": 0},
    )
    project.commit()
    first, second = (project.run("--base", "HEAD").exits(0, "'./gone'").text("report.json") for _ in range(2))
    assert first == second
    assert not project.leftovers()


def test_a_baseline_under_a_second_name_is_not_taken_for_an_old_report(project):
    """A hard link stands in for a name in other letter case."""
    project.recorded([True], gate={"max_regression": 0}).run(out="out")
    os.link(project.path / "out/report.json", project.path / "REPORT.JSON")
    project.recorded([False], gate={"max_regression": 0}).run("--baseline", "REPORT.JSON", out="out").exits(1)
    project.run("--baseline", "out", out="out").exits(1)
