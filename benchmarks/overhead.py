"""What the gateway adds to a call, and the cleanroom to a case."""

from functools import partial

from benchmarks.measuring import Bench, Sample
from benchmarks.model_server import model_server

CASES, CALLS = 300, 500
# The first call pays for importing the SDK, once a run, and the median leaves that out.
AGENT = f"""
import os, statistics, time, openai
client = openai.OpenAI(base_url=os.environ.get("OWN_URL"))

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
    def calling(record: bool, by_proxy: bool) -> Sample:
        target = {"python": "app:answer", "record": record and {"hosts": ["localhost"]}}
        bench.write_suite([{"input": "x"}], AGENT, target=target, scorers=ANYTHING, cache="refresh")
        with model_server(median=0, trust=bench.folder / "trust.pem" if by_proxy else None) as variables:
            variables |= {"OWN_URL": variables.pop("OPENAI_BASE_URL")} if by_proxy else {}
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

    for name, by_proxy, most in (("Gateway", False, 3), ("Proxy", True, 4)):
        direct, recorded = bench.medians(partial(calling, False, by_proxy), partial(calling, True, by_proxy))
        bench.hold(f"{name}: ms added to a call", recorded.notes["ms"] - direct.notes["ms"], most)
    shared, clean = bench.medians(partial(isolating, "none"), partial(isolating, "cleanroom"))
    bench.hold("Cleanroom: ms added to a case", (clean.seconds - shared.seconds) * 1000 / CASES, 25)
