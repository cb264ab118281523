"""Times whole processes, and holds figures to their targets."""

import json
import os
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

PEER_SCRIPT = Path(__file__).with_name("peer.py").absolute()
# A small process in between, since a child's peak memory starts at its parent's.
STOPWATCH = """
import os, sys, time
started = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print(f"\\n{status} {time.perf_counter() - started} {usage.ru_maxrss}")
"""


@dataclass
class Sample:
    seconds: float
    megabytes: float  # The peak of its largest process.
    said: str
    notes: dict[str, float] = field(default_factory=dict)


@dataclass
class Bench:
    folder: Path
    peer_python: Path
    runs: int
    missed: int = 0

    def write_suite(self, cases: Iterable[dict[str, Any]], app: str = "", **settings: Any) -> None:
        (self.folder / "cases.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
        (self.folder / "app.py").write_text(app)
        (self.folder / "eval.yml").write_text(json.dumps({"cases": "cases.jsonl"} | settings))

    def timed(self, *command: str | Path, **variables: str) -> Sample:
        env = {"PATH": os.environ["PATH"], "HOME": str(self.folder), **variables}
        ended = subprocess.run(
            [sys.executable, "-S", "-c", STOPWATCH, *command],
            cwd=self.folder,
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        said, _, figures = ended.stdout.rstrip().rpartition("\n")
        status, seconds, kilobytes = map(float, figures.split())
        if status:
            raise SystemExit(f"{command} failed:\n{said[-3000:]}")
        return Sample(seconds, kilobytes / 1024, said)

    def evalgate(self, *arguments: str, **variables: str) -> Sample:
        return self.timed(sys.executable, "-m", "evalgate", *arguments, **variables)

    def peer(self, *arguments: str, **variables: str) -> Sample:
        return self.timed(self.peer_python, PEER_SCRIPT, *arguments, **variables)

    def output(self, name: str) -> Any:
        return json.loads((self.folder / "evalgate-out/default" / name).read_text())

    def medians(self, *commands: Callable[[], Sample]) -> list[Sample]:
        """The commands take turns, so that a busy moment is shared among them."""
        rounds = [[command() for command in commands] for _ in range(self.runs)]
        return [
            Sample(
                statistics.median(each.seconds for each in samples),
                statistics.median(each.megabytes for each in samples),
                samples[-1].said,
                {key: statistics.median(each.notes[key] for each in samples) for key in samples[0].notes},
            )
            for samples in zip(*rounds, strict=True)
        ]

    def hold(self, name: str, value: float, most: float, detail: str = "") -> None:
        self.missed += value > most
        verdict = "ok" if value <= most else "MISSED"
        print(f"{name:<42}{value:>9.3g}  at most {most:<5g} {verdict:<7}{detail}", flush=True)


def data_folder() -> Path | None:
    if not os.environ.get("EVALGATE_TEST_DATA"):
        print("Left out: EVALGATE_TEST_DATA does not name the folder of public data.")
        return None
    return Path(os.environ["EVALGATE_TEST_DATA"]).absolute()
