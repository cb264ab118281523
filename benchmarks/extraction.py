"""Large exports of traces, and long lists."""

import time
from functools import partial

from benchmarks.measuring import Bench, Sample, data_folder
from evalgate.core.case import Case
from evalgate.core.trace import NO_TRACE
from evalgate.scorers.base import ScoreContext
from evalgate.scorers.json_answer import JsonAnswer


def _import(bench: Bench, trace: str, megabytes: int) -> Sample:
    """One JSON document, in which each copy of the trace has an id and a request of its own."""
    with (bench.folder / "traces.json").open("w") as file:
        for n in range(megabytes * 2**20 // len(trace)):
            own = trace.replace("9fa516c6", f"{n:08x}").replace("Look up", f"{n}: look up")
            file.write(("," if n else "[") + own.strip()[1:-1])
        file.write("]")
    (bench.folder / "imported.jsonl").unlink(missing_ok=True)
    return bench.evalgate("import", "traces.json", "--out", "imported.jsonl")


def measure(bench: Bench) -> None:
    items = [
        {"name": f"item {n}", "price": n / 7, "day": f"{n % 28 + 1} March {1900 + n % 99}"}
        for n in range(2000)
    ]
    given = [each | {"price": each["price"] + n % 3 / 100} for n, each in enumerate(reversed(items))]
    fields = {"price": {"tolerance": 0.011}, "day": {"as": "date"}}
    scorer, started = (
        JsonAnswer.model_validate({"type": "json", "key": "name", "fields": fields}),
        time.perf_counter(),
    )
    scorer.check(ScoreContext(Case(expected=items), given, "", NO_TRACE, bench.folder))
    bench.hold("Two lists of 2,000 items: seconds", time.perf_counter() - started, 1)
    if data := data_folder():
        trace = (data / "traces/openai-agents.json").read_text()
        small, large = bench.medians(*(partial(_import, bench, trace, size) for size in (15, 150)))
        bench.hold("Importing 150 MB of traces: MB", large.megabytes, 300, large.said.splitlines()[-3])
        bench.hold("Its time ÷ that of 15 MB", large.seconds / small.seconds, 12, f"{large.seconds:.1f} s")
