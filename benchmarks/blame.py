"""How often the experiments of a red run name the right edit, with a noisy stand-in for the model."""

import json
import random
from collections import Counter
from unittest.mock import patch

from benchmarks.measuring import Bench, data_folder
from benchmarks.verdicts import GPT_35, SIZE, Fitted, Rates, read_systems
from evalgate.app.suite_run import run_suite
from evalgate.core.baseline import NO_BASELINE, Baseline
from evalgate.core.outcome import Outcome
from evalgate.providers.providers import Provider
from evalgate.providers.request import ModelRequest
from evalgate.replay.recordings import Recordings
from evalgate.runner.options import RunOptions
from evalgate.suite.file import read_config
from evalgate.suite.load import load_suite
from evalgate.util.redaction import keeping_secrets

SUITES, HARM = 100, 0.15
RULES = [f"Rule {n} holds." for n in range(20)]


class StandIn:
    """Takes the place of the provider's SDK. Each case passes with its own chance."""

    def __init__(self, seed: int, rates: Rates) -> None:
        self.seed, self.rates, self.harmed = seed, rates, set[int]()
        self._asked = Counter[str]()

    async def send(self, request: ModelRequest) -> str:
        assert request.body
        system, question = (message["content"] for message in request.body["messages"])
        self._asked[system + question] += 1
        chance = random.Random(f"{self.seed} {system} {question} {self._asked[system + question]}")
        is_right = chance.random() < self.rates[int(question)] and not (
            "void" in system and int(question) in self.harmed
        )
        message = {"role": "assistant", "content": "yes" if is_right else "no"}
        return json.dumps({"choices": [{"message": message, "finish_reason": "stop"}]})


def _worth(drop: float, rates: Rates, chance: random.Random) -> set[int]:
    """Cases whose loss is such a drop."""
    order, chosen = chance.sample(range(SIZE), SIZE), set[int]()
    while sum(rates[case] for case in chosen) < drop * SIZE:
        chosen.add(order.pop())
    return chosen


def _run(bench: Bench, lines: list[str], model: StandIn, baseline: Baseline) -> Outcome:
    cases = [{"id": n, "input": str(n), "expected": "yes"} for n in range(SIZE)]
    target = {"model": "openai/m", "system": "\n".join(lines)}
    bench.write_suite(
        cases, target=target, scorers=[{"type": "exact_match"}], max_repeats=8, gate={"max_regression": 0.05}
    )
    with patch.multiple(Provider, send=model.send, prepare=lambda *_: None, has_credentials=lambda _: True):
        suite = load_suite(read_config(bench.folder))
        return run_suite(suite, RunOptions(is_library=True, is_gate_run=True), baseline, Recordings("use"))


def _trial(bench: Bench, system: Fitted, seed: int, counts: Counter[str]) -> None:
    chance = random.Random(seed)
    model = StandIn(seed, rates := system.rates(system.pick(SIZE, chance), chance))
    baseline, edited = (
        Baseline(_run(bench, RULES, model, NO_BASELINE).run),
        chance.sample(range(len(RULES)), 5),
    )
    harmless = [
        rule.replace("holds", f"holds, v{n}") if n in edited else rule for n, rule in enumerate(RULES)
    ]
    harmful = ["This one is void." if n == edited[0] else rule for n, rule in enumerate(harmless)]
    model.harmed = _worth(HARM, rates, chance)
    verdict = _run(bench, harmful, model, baseline).verdict
    assert verdict is not None
    if found := verdict.experiments:
        named = {"void" in cause.after for cause in verdict.causes or () if cause.finding == "cause"}
        counts.update(red=1, named=True in named, misnamed=False in named)
        counts.update(calls=found.live_calls)


def tally(bench: Bench, system: Fitted, seeds: range) -> Counter[str]:
    counts = Counter[str]()
    with keeping_secrets():
        for seed in seeds:
            _trial(bench, system, seed, counts)
    return counts


def measure(bench: Bench) -> None:
    if not (data := data_folder()):
        return
    counts = tally(bench, Fitted(read_systems(data)[GPT_35[0]]), range(SUITES))
    red = counts["red"]
    bench.hold("The harmful edit is not named", 1 - counts["named"] / red, 0.05, f"of {red} red runs")
    bench.hold("A harmless edit is named", counts["misnamed"] / red, 0.02)
    bench.hold("Live calls a case", counts["calls"] / red / SIZE, 4)
