"""How disk and memory grow with an agent's steps."""

import shutil

from benchmarks.measuring import Bench
from benchmarks.model_server import model_server

AGENT = """
import json, os, urllib.request

def answer(steps):
    messages = []
    for step in range(steps):
        messages.append({"role": "user", "content": f"{step:04}" * 1000})
        system = {"role": "system", "content": f"This is step {step}."}
        body = json.dumps({"model": "gpt-4o", "messages": [system, *messages]}).encode()
        with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
            messages.append(json.load(reply)["choices"][0]["message"])
    return "done"
"""
CASES = 4


def measure(bench: Bench) -> None:
    def disk_and_memory(steps: int) -> tuple[float, float]:
        cases = [{"id": n, "input": steps, "expected": "done"} for n in range(CASES)]
        target = {"python": "app:answer", "record": True}
        bench.write_suite(cases, AGENT, target=target, scorers=[{"type": "exact_match"}])
        shutil.rmtree(bench.folder / ".evalgate", ignore_errors=True)
        with model_server(median=0) as variables:
            sample = bench.evalgate("run", **variables)
        return sum(path.stat().st_size for path in bench.folder.rglob("*")) / 2**20, sample.megabytes

    (small_disk, small_memory), (disk, memory) = map(disk_and_memory, (15, 150))
    bench.hold("Ten times the steps: disk", disk / small_disk, 12, f"{small_disk:.1f} to {disk:.1f} MB")
    bench.hold(
        "Ten times the steps: MB more", memory - small_memory, 60, f"{small_memory:.0f} to {memory:.0f} MB"
    )
