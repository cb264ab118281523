import subprocess
import sys

from tests.support.project import numbered


def test_a_large_run_has_every_cases_file_or_says_why_not(project):
    run = project.recorded([True] * 1500, numbered(1500)).run().exits(0)
    files = list(run.folder.glob("cases/*"))
    assert sorted(path.read_text() for path in files) == sorted(f"c{n}\n" for n in range(1500))
    project.write("other/cases", "a file in the way")
    project.run(out="other").exits(2, "cannot be written")
    assert [path.name for path in (project.path / "other").iterdir()] == ["cases"]


def test_the_work_is_done_where_children_cannot_be_waited_for(tmp_path):
    code = """
import pathlib, signal
from evalgate.system.second_core import meanwhile
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
with meanwhile(pathlib.Path("done").touch, is_worth_it=True):
    pass
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "done").exists()
