"""What it takes to make the base commit ready, in a repository of 5,000 files."""

import subprocess
import tempfile
import time
from functools import partial

from benchmarks.measuring import Bench, Sample

FILES = 5000
APP = """
import os, time
def answer(text):
    print(time.time(), file=open(os.environ["ASKED"], "a"), flush=True)
    return text
"""


def _until_first_case(bench: Bench, *options: str) -> Sample:
    with tempfile.NamedTemporaryFile("r") as asked:
        started = time.time()
        sample = bench.evalgate("run", *options, ASKED=asked.name)
        sample.seconds = float(asked.readline()) - started
    return sample


def measure(bench: Bench) -> None:
    suite = {"target": {"python": "app:answer"}, "scorers": [{"type": "exact_match"}], "repeats": 1}
    bench.write_suite([{"input": "a", "expected": "a"}], APP, gate={"max_regression": 0.05}, **suite)
    for number in range(FILES):
        (folder := bench.folder / f"package{number % 100}").mkdir(exist_ok=True)
        (folder / f"module{number}.py").write_text(f"NUMBER = {number}\n" * 100)
    for line in ("init", "add .", "-c user.name=test -c user.email=test@example.invalid commit -m Base"):
        subprocess.run(["git", *line.split()], cwd=bench.folder, check=True, capture_output=True)
    bench.evalgate("run", "--out", "evalgate-out/main", ASKED="/dev/null")
    (bench.folder / "app.py").write_text(APP.replace("return text", "return str(text)"))
    alone, both = bench.medians(
        partial(_until_first_case, bench, "--baseline", "evalgate-out/main"),
        partial(_until_first_case, bench, "--base", "HEAD"),
    )
    bench.hold(
        "The base commit: seconds to ready", both.seconds - alone.seconds, 1, f"beyond {alone.seconds:.2f} s"
    )
