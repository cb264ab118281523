"""What the gateway adds to a call, and the cleanroom to a case."""

from functools import partial

from benchmarks.measuring import Bench, Sample
from benchmarks.model_server import model_server

CASES, CALLS = 300, 500
# The first call pays for importing the SDK, once a run, and the median leaves that out.
AGENT = f"""
import statistics, time, openai
client = openai.OpenAI()

def answer(text):
    times = []
    for n in range({CALLS}):
        messages, started = [{{"role": "user", "content": f"{{n}} " * 500}}], time.perf_counter()
        client.chat.completions.create(model="gpt-4o", messages=messages)
        times.append(time.perf_counter() - started)
    return statistics.median(times) * 1000
"""
ANYTHING = [{"type": "regex", "pattern": "."}]


def measure(bench: Bench) -> None:
    def calling(record: bool) -> Sample:
        target = {"python": "app:answer", "record": record}
        bench.write_suite([{"input": "x"}], AGENT, target=target, scorers=ANYTHING, cache="refresh")
        with model_server(median=0) as variables:
            sample = bench.evalgate("run", **variables)
        sample.notes["ms"] = bench.output("report.json")["results"][0]["output"]
        return sample

    def isolating(isolation: str) -> Sample:
        target = {"python": "app:answer", "isolation": isolation}
        app = "import openai  # A slow import.\ndef answer(text):\n    return text\n"
        bench.write_suite(
            [{"input": n} for n in range(CASES)], app, target=target, scorers=ANYTHING, concurrency=1
        )
        return bench.evalgate("run")

    direct, recorded = bench.medians(partial(calling, False), partial(calling, True))
    bench.hold("Gateway: ms added to a call", recorded.notes["ms"] - direct.notes["ms"], 5)
    shared, clean = bench.medians(partial(isolating, "none"), partial(isolating, "cleanroom"))
    bench.hold("Cleanroom: ms added to a case", (clean.seconds - shared.seconds) * 1000 / CASES, 25)
