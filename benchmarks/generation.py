"""How good the cases of `evalgate generate` are, with a stand-in whose drafts are half useless."""

import contextlib
import io
import itertools
import json
import random
import re
import shutil
import subprocess
from collections import Counter, defaultdict
from unittest.mock import patch

import typer

from benchmarks.measuring import Bench
from evalgate.app.commands import generate
from evalgate.app.evaluate import evaluate
from evalgate.providers.providers import Provider
from evalgate.providers.request import ModelRequest
from evalgate.runner.options import BaselineSources, RunOptions
from evalgate.util.redaction import keeping_secrets

SUITES, SIZE, LINES = 25, 20, 4
RIGHT, GUESSED = 0.92, 0.1  # The chance of a right answer with its line, and without it.
RULES = [f"Rule {n} holds." for n in range(LINES)]


class StandIn:
    """A useless draft is answered as well without its line, or is wrong either way."""

    def __init__(self, seed: int) -> None:
        self._chance, self.calls = random.Random(seed), 0

    def _draft(self, rule: str) -> dict[str, str]:
        kind = self._chance.choice(["good", "good", "easy", "wrong"])
        return {"input": f"{kind} {rule} {self._chance.getrandbits(32)}", "expected": "yes"}

    async def send(self, request: ModelRequest) -> str:
        assert request.body
        self.calls += 1
        *system, asked = (message["content"] for message in request.body["messages"])
        if line := re.search(r"<line-\w+>\nRule (\d+)", asked):
            said = json.dumps({"cases": [self._draft(line[1]) for _ in range(5)]})
        else:
            kind, rule, _ = asked.split()
            knows = kind == "easy" or (kind == "good" and f"Rule {rule} " in "".join(system))
            said = "yes" if self._chance.random() < (RIGHT if knows else GUESSED) else "no"
        message = {"role": "assistant", "content": said}
        return json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]})


def _write(bench: Bench, cases: list[dict[str, str]], rules: list[str]) -> None:
    target = {"model": "openai/m", "system": "\n".join(rules)}
    bench.write_suite(cases, target=target, scorers=[{"type": "exact_match"}], gate={"max_regression": 0.05})


def _commit(bench: Bench) -> None:
    who = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for arguments in (["init"], ["add", "--all"], [*who, "commit", "--message", "main"]):
        subprocess.run(["git", *arguments], cwd=bench.folder, check=True, capture_output=True)


def _is_blocked(bench: Bench) -> bool:
    """As a pull request would be, whose base commit is run."""
    shutil.rmtree(bench.folder / ".evalgate", ignore_errors=True)
    options = RunOptions(bench.folder, ["blame=false"], baselines=BaselineSources(ref="HEAD"))
    return evaluate(options).exit_code == 1


def _trial(bench: Bench, model: StandIn, counts: Counter[str]) -> None:
    out = bench.folder / "cases.jsonl"
    _write(bench, [], RULES)
    quiet = io.StringIO()
    with (
        contextlib.suppress(typer.Exit),
        contextlib.redirect_stdout(quiet),
        contextlib.redirect_stderr(quiet),
    ):
        generate.command(bench.folder, out, "openai/writer", "easy 0 0", overrides=["cache=off"])
    kept = [*map(json.loads, out.read_text().splitlines())]
    counts.update(
        kept=len(kept), good=sum(each["input"].startswith("good") for each in kept), calls=model.calls
    )
    seen = defaultdict(itertools.count)
    kept.sort(key=lambda each: next(seen[each["metadata"]["covers"]]))  # Each line loses its last ones first.
    cases = (kept + [{"input": f"easy 0 {n}", "expected": "yes"} for n in range(SIZE)])[:SIZE]
    _write(bench, cases, RULES)
    _commit(bench)
    for rule in {each["metadata"]["covers"] for each in cases if "metadata" in each}:
        _write(bench, cases, [each for each in RULES if each != rule])
        counts.update(deleted=1, caught=_is_blocked(bench))


def measure(bench: Bench) -> None:
    counts = Counter[str]()
    for model in map(StandIn, range(SUITES)):
        stand_in = {"send": model.send, "prepare": lambda *_: None, "has_credentials": lambda _: True}
        with keeping_secrets(), patch.multiple(Provider, **stand_in):
            _trial(bench, model, counts)
    calls = f"{counts['calls'] / counts['kept']:.1f} calls for each of {counts['kept']} kept"
    bench.hold("Kept cases that miss their line", 1 - counts["good"] / counts["kept"], 0.1, calls)
    missed = 1 - counts["caught"] / counts["deleted"]
    bench.hold("Deleted lines that pass", missed, 0.1, f"of {counts['deleted']} that were covered")
