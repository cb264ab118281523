"""The size of the action's image, and how long it takes to build."""

import shutil
import subprocess
import time

from benchmarks.measuring import Bench

BASE, TAG = "docker.io/library/python:3.13-slim-trixie", "evalgate-benchmark"


def measure(_: Bench) -> None:
    engine = shutil.which("podman") or shutil.which("docker")
    if not engine or subprocess.run([engine, "image", "inspect", BASE], capture_output=True).returncode:
        print(f"Left out: no container engine has {BASE}.")
        return
    started = time.perf_counter()
    subprocess.run(
        [engine, "build", "--quiet", "--no-cache", "--tag", TAG, "."], check=True, capture_output=True
    )
    seconds = time.perf_counter() - started
    ours, base = (
        int(subprocess.check_output([engine, "image", "inspect", "--format", "{{.Size}}", name])) / 2**20
        for name in (TAG, BASE)
    )
    print(f"Image: built in {seconds:.0f} s; {ours:.0f} MB, of which the base image is {base:.0f} MB")
