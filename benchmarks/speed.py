"""evalgate beside pydantic-evals, as whole processes."""

import contextlib
import shutil
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.measuring import Bench, Sample, data_folder
from benchmarks.model_server import counts, model_server

ECHO = "def answer(text):\n    return text\n"
PLAIN = [{"type": "exact_match"}, {"type": "includes", "value": "case"}, {"type": "regex", "pattern": r"\d"}]
JUDGED, CALLS, RATE = 196, 392, 20


def numbered_cases(total: int) -> list[dict[str, str]]:
    texts = (f"This is case number {n}, of a length that questions have." for n in range(total))
    return [{"id": f"case-{n}", "input": text, "expected": text} for n, text in enumerate(texts)]


def write_plain(bench: Bench, total: int) -> None:
    bench.write_suite(numbered_cases(total), ECHO, target={"python": "app:answer"}, scorers=PLAIN)


def write_large(bench: Bench) -> None:
    app = "def answer(text):\n    return (text + ' ') * (100_000 // len(text))\n"
    bench.write_suite(
        numbered_cases(10_000), app, target={"python": "app:answer"}, scorers=[{"type": "includes"}]
    )


def write_judged(bench: Bench, concurrency: int) -> None:
    judge = {"type": "rubric", "judge": "openai/gpt-4o", "criteria": [{"name": "correct"}]}
    bench.write_suite(
        numbered_cases(JUDGED), target={"model": "openai/gpt-4o"}, scorers=[judge], concurrency=concurrency
    )


def write_big_bench_hard(bench: Bench) -> bool:
    """False if the data is not there."""
    if data := data_folder():
        scorer = {"type": "exact_match", "extract": r"So the answer is (.*?)\.?\s*$"}
        target = {"outputs": str(data / "bbh/outputs.cot.jsonl")}
        bench.write_suite([], target=target, scorers=[scorer], gate={"max_regression": 0.05})
        shutil.copy(data / "bbh/cases.jsonl", bench.folder)
    return bool(data)


def fresh_run(bench: Bench, **variables: str) -> Sample:
    for name in ("evalgate-out", ".evalgate"):
        # Moved aside, since ext4 is slow to create files just after many have been deleted.
        with contextlib.suppress(FileNotFoundError):
            (bench.folder / name).rename(Path(tempfile.mkdtemp(dir=bench.folder), name))
    return bench.evalgate("run", **variables)


def _beside(ours: Sample, peer: Sample) -> str:
    return (
        f"{ours.seconds:.2f} s, {ours.megabytes:.0f} MB; peer {peer.seconds:.2f} s, {peer.megabytes:.0f} MB"
    )


def start_up(bench: Bench) -> None:
    ours, peer = bench.medians(
        partial(bench.evalgate, "--help"),
        partial(bench.timed, bench.peer_python, "-c", "import pydantic_evals"),
    )
    bench.hold("--help ÷ the peer's import", ours.seconds / peer.seconds, 0.25, _beside(ours, peer))


def plain_cases(bench: Bench) -> None:
    def run(total: int) -> Sample:
        write_plain(bench, total)
        return fresh_run(bench)

    ours, peer, large = bench.medians(
        partial(run, 10_000), partial(bench.peer, "plain", "4"), partial(run, 100_000)
    )
    bench.hold("A: time ÷ the peer's", ours.seconds / peer.seconds, 0.45, _beside(ours, peer))
    bench.hold("A: MB", ours.megabytes, 100)
    bench.hold(
        "A at 100,000: time ÷ that of 10,000", large.seconds / ours.seconds, 11, f"{large.seconds:.1f} s"
    )
    bench.hold("A at 100,000: MB", large.megabytes, 600)


def large_outputs(bench: Bench) -> None:
    write_large(bench)
    [ours] = bench.medians(partial(fresh_run, bench))
    bench.hold("10,000 outputs of 100 KB: MB", ours.megabytes, 500, f"{ours.seconds:.1f} s")


def _judged(bench: Bench, concurrency: int, per_second: int = 0) -> list[Sample]:
    write_judged(bench, concurrency)

    def ours() -> Sample:
        with model_server(per_second=per_second) as variables:
            sample = fresh_run(bench, **variables)
            sample.notes = counts(variables) | {"lost": JUDGED - bench.output("report.json")["passed"]}
            sample.notes["replay"] = bench.evalgate("run", **variables).seconds
            imports = bench.evalgate("run", PYTHONPROFILEIMPORTTIME="1", **variables).said
            sample.notes["sdks"] = sum(
                line.endswith((" openai", " anthropic")) for line in imports.splitlines()
            )
            sample.notes["live again"] = counts(variables)["answered"] - sample.notes["answered"]
        return sample

    def peer() -> Sample:
        with model_server(per_second=per_second) as variables:
            sample = bench.peer("judged", str(concurrency), **variables)
            sample.notes = counts(variables)
        return sample

    return bench.medians(ours, peer)


def judged_cases(bench: Bench) -> None:
    ours, peer = _judged(bench, 8)
    limit, replay = ours.notes["latency"] / 8, ours.notes["replay"]
    bench.hold(
        "B8: time ÷ the limit", ours.seconds / limit, 1.3, f"limit {limit:.1f} s; {_beside(ours, peer)}"
    )
    bench.hold("B8 replayed: time ÷ the first run's", replay / ours.seconds, 0.1, f"{replay:.2f} s")
    bench.hold("B8 replayed: live calls", ours.notes["live again"], 0)
    bench.hold("B8 replayed: SDKs imported", ours.notes["sdks"], 0)
    ours, peer = _judged(bench, 64)
    bench.hold("B64: time ÷ the peer's", ours.seconds / peer.seconds, 0.6, _beside(ours, peer))
    ours, peer = _judged(bench, 64, RATE)
    bench.hold("C: time ÷ the limit", ours.seconds / ((CALLS - RATE) / RATE), 1.3, _beside(ours, peer))
    bench.hold("C: replies of 429", ours.notes["refused"], 80, f"peer {peer.notes['refused']:.0f}")
    bench.hold("C: cases lost", ours.notes["lost"], 0)


def big_bench_hard(bench: Bench) -> None:
    if write_big_bench_hard(bench):
        bench.evalgate("run", "--out", "base")
        for name, options in (("", ()), (", with a baseline", ("--baseline", "base"))):
            [ours] = bench.medians(partial(bench.evalgate, "run", *options))
            bench.hold(f"BIG-Bench Hard{name}: seconds", ours.seconds, 5)
            bench.hold(f"BIG-Bench Hard{name}: MB", ours.megabytes, 250)
