import argparse
import tempfile
from pathlib import Path

from benchmarks import (
    actions,
    base_commit,
    blame,
    causes,
    extraction,
    generation,
    growth,
    long_agent,
    overhead,
    page,
    releases,
    speed,
    survey,
    targets,
    verdicts,
)
from benchmarks.measuring import Bench

PARTS = {
    "start": speed.start_up,
    "plain": speed.plain_cases,
    "large": speed.large_outputs,
    "judged": speed.judged_cases,
    "bbh": speed.big_bench_hard,
    "releases": releases.measure,
    "init": survey.measure,
    "page": page.measure,
    "overhead": overhead.measure,
    "base": base_commit.measure,
    "targets": targets.measure,
    "extraction": extraction.measure,
    "agent": long_agent.measure,
    "causes": causes.measure,
    "blame": blame.measure,
    "generate": generation.measure,
    "growth": growth.measure,
    "verdicts": verdicts.measure,
    "host": actions.host,
    "container": actions.container,
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"Any of {', '.join(PARTS)}. Default: all.")
    parser.add_argument("--runs", type=int, default=3, help="Of each command; the median is shown.")
    parser.add_argument(
        "--peer", type=Path, default=Path(".venv/peer/bin/python"), help="Has pydantic-evals."
    )
    options = parser.parse_args()
    missed = 0
    for part in options.parts or PARTS:
        with tempfile.TemporaryDirectory(prefix="evalgate-benchmark-") as folder:
            bench = Bench(Path(folder), options.peer.absolute(), options.runs)
            PARTS[part](bench)
            missed += bench.missed
    raise SystemExit(f"{missed} targets were missed." if missed else 0)


if __name__ == "__main__":
    main()
