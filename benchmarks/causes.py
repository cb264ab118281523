"""What finding causes adds to a replayed run of a recorded agent."""

import time

from benchmarks.measuring import Bench
from benchmarks.model_server import model_server
from evalgate.causes.file_edits import NO_FILES
from evalgate.causes.request_diffs import causes
from evalgate.core.outcome import Trigger
from evalgate.gating.context import GateContext
from evalgate.gating.decision import decide
from evalgate.storage.baseline import read_baseline
from evalgate.storage.stored_run import add_transcripts, read_run

AGENT = """
import json, os, urllib.request

def answer(case):
    rules = [f"Rule {n}: be kind." for n in range(200)]
    messages = [{"role": "system", "content": "\\n".join(rules)}]
    for step in range(20):
        messages.append({"role": "user", "content": f"Step {step} of case {case}."})
        body = json.dumps({"model": "gpt-4o", "messages": messages}).encode()
        with urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body) as reply:
            messages.append(json.load(reply)["choices"][0]["message"])
    return "done"
"""
CASES = 1000


def measure(bench: Bench) -> None:
    cases = [{"id": n, "input": n, "expected": "done"} for n in range(CASES)]
    bench.write_suite(
        cases, AGENT, target={"python": "app:answer", "record": True}, scorers=[{"type": "exact_match"}]
    )
    with model_server(median=0) as variables:
        bench.evalgate("run", "--out", "base", **variables)
        replay = bench.evalgate("run", "--baseline", "base", "--out", "replay", **variables)
    baseline, run = read_baseline(bench.folder / "base"), read_run(bench.folder / "replay")
    add_transcripts(bench.folder / "replay", run.report)
    verdict = decide(GateContext.of(run, baseline, Trigger()))
    assert baseline.run and verdict.comparison

    def hold(name: str) -> None:
        started = time.perf_counter()
        causes(run, baseline.run, verdict, NO_FILES)
        seconds = time.perf_counter() - started
        bench.hold(name, seconds / replay.seconds, 0.1, f"{seconds:.3f} of {replay.seconds:.1f} s")

    hold("Causes: share of a replayed run")
    run.stats.replayed_cases.clear()
    hold("The same, with every request compared")
