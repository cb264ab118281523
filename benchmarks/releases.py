"""This checkout beside earlier releases, which take turns with it. Needs the git history."""

import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import speed
from benchmarks.measuring import Bench, Sample
from benchmarks.model_server import model_server

CHECKOUT = Path(__file__).parent.parent.absolute()
COMMITS = {"1.1": "ac12a00", "1.2": "d3f3f29"}
SLOWER = 1.05
REPLAYS = 4  # Each takes under a second, which a moment of noise can double.


def _source(bench: Bench, release: str) -> Path:
    """A folder with that release's package, compiled as an installed one would be."""
    folder = bench.folder / "releases" / release
    folder.mkdir(parents=True)
    archive = subprocess.check_output(["git", "archive", COMMITS[release], "evalgate"], cwd=CHECKOUT)
    subprocess.run(["tar", "x"], input=archive, cwd=folder, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder], check=True)
    return folder


def _plain(bench: Bench, source: Path) -> Sample:
    return speed.fresh_run(bench, PYTHONPATH=str(source))


def _judged(bench: Bench, source: Path) -> Sample:
    with model_server() as variables:
        variables["PYTHONPATH"] = str(source)
        sample = speed.fresh_run(bench, **variables)
        sample.notes["replay"] = min(bench.evalgate("run", **variables).seconds for _ in range(REPLAYS))
    return sample


def _fastest(rounds: int, run: Callable[[Path], Sample], then: Path) -> list[list[float]]:
    """The least of each time, now and then. A busy machine only adds, and by more than is to be told."""
    taken = [[run(source) for source in (CHECKOUT, then)] for _ in range(rounds)]
    sides = ([[each.seconds, *each.notes.values()] for each in side] for side in zip(*taken, strict=True))
    return [[*map(min, zip(*side, strict=True))] for side in sides]


def measure(bench: Bench) -> None:
    sources = {release: _source(bench, release) for release in COMMITS}
    subprocess.run([sys.executable, "-m", "compileall", "-q", CHECKOUT / "evalgate"], check=True)

    def hold(name: str, now: float, then: float, release: str = "1.2") -> None:
        bench.hold(f"{name} ÷ {release}'s time", now / then, SLOWER, f"{now:.2f} s against {then:.2f} s")

    def plain(name: str, rounds: int, release: str = "1.2") -> None:
        [now], [then] = _fastest(rounds, partial(_plain, bench), sources[release])
        hold(name, now, then, release)

    speed.write_plain(bench, 10_000)
    plain("A", 5 * bench.runs)
    speed.write_large(bench)
    plain("10,000 outputs of 100 KB", bench.runs, "1.1")
    if speed.write_big_bench_hard(bench):
        plain("BIG-Bench Hard", 5 * bench.runs)
    for concurrency, rounds in ((8, bench.runs), (64, 3 * bench.runs)):
        speed.write_judged(bench, concurrency)
        now, then = _fastest(rounds, partial(_judged, bench), sources["1.2"])
        hold(f"B{concurrency}", now[0], then[0])
        hold(f"B{concurrency} replayed", now[1], then[1])
