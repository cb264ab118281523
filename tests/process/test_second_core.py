import subprocess
import sys


def test_the_work_is_done_where_children_cannot_be_waited_for(tmp_path):
    code = """
import pathlib, signal
from evalgate.process.second_core import meanwhile
signal.signal(signal.SIGCHLD, signal.SIG_IGN)
with meanwhile(pathlib.Path("done").touch, is_worth_it=True):
    pass
"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert (tmp_path / "done").exists()
