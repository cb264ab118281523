"""How often the real gate is right, on CRUXEval's repeated trials of real models."""

import csv
import random
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.measuring import Bench, data_folder
from evalgate.core.baseline import Baseline
from evalgate.core.outcome import Trigger
from evalgate.core.report import Report, Result, Settings
from evalgate.core.rules import Rules
from evalgate.core.run import RunRecord
from evalgate.core.score import Score
from evalgate.core.trial import ScorerInfo, Trial
from evalgate.gating.gate import Gate

DRAWS, TRIALS, LIMIT = 3000, 4, 0.05
REAL_FALL = (0.10, 0.15)
GPT_35 = ("gpt-3.5-turbo-0613+cot@0.2", "gpt-3.5-turbo-0613@0.2")
GPT_4 = ("gpt-4-0613+cot@0.2", "gpt-4-0613@0.2")
HOT_GPT_35 = ("gpt-3.5-turbo-0613@0.8", None)
SCORERS = {"quality": ScorerInfo("")}

Scores = list[list[float]]  # By case, then trial.


@dataclass
class Rates:
    blocked: float
    trials: float
    blocked_by_one_trial: float


def read_systems(data: Path) -> dict[str, Scores]:
    systems: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in csv.DictReader((data / "cruxeval/trials.csv").read_text().splitlines()):
        systems[row["system"]][row["case_id"]].append(float(row["score"]))
    return {name: [cases[key] for key in sorted(cases)] for name, cases in systems.items()}


def graded(scores: Scores) -> Scores:
    """Four problems make one case, which scores the share of them that was solved."""
    return [list(map(fmean, zip(*scores[at : at + 4], strict=True))) for at in range(0, len(scores), 4)]


def _report(scores: Scores, trials: int, max_repeats: int) -> Report:
    results = [
        Result(
            str(n),
            "",
            None,
            (),
            "",
            SCORERS,
            0.7,
            [Trial(scores={"quality": Score(score)}) for score in case[:trials]],
        )
        for n, case in enumerate(scores)
    ]
    return Report("benchmark", Settings(0.7, 1, max_repeats, Rules(max_regression=LIMIT)), SCORERS, results)


def _decide(before: Scores, after: Scores, max_repeats: int) -> tuple[bool, int]:
    baseline = Baseline(RunRecord(_report(before, max_repeats, max_repeats)))
    for trials in range(1, max_repeats + 1):
        gate = Gate(RunRecord(_report(after, trials, max_repeats)), baseline, Trigger())
        if not gate.in_doubt:
            break
    return not gate.verdict().ok, trials


def _suites(old: Scores, new: Scores | None, size: int) -> Iterator[tuple[Scores, Scores]]:
    """Without `new`, both sides are disjoint trials of one system: a harmless change."""
    chance = random.Random(0)
    falls = [fmean(was) - fmean(now) for was, now in zip(old, new or old, strict=True)]
    while True:
        cases = chance.sample(range(len(old)), size)
        if new and not REAL_FALL[0] <= round(fmean(falls[case] for case in cases), 9) <= REAL_FALL[1]:
            continue
        drawn = [chance.sample(old[case], 2 * TRIALS) for case in cases]
        after = [chance.sample(new[case], TRIALS) for case in cases] if new else [d[TRIALS:] for d in drawn]
        yield drawn, after


def rates(old: Scores, new: Scores | None, size: int, draws: int = DRAWS) -> Rates:
    outcomes = [
        (*_decide(before, after, TRIALS), _decide(before, after, 1)[0])
        for (before, after), _ in zip(_suites(old, new, size), range(draws), strict=False)
    ]
    return Rates(*map(fmean, zip(*outcomes, strict=True)))


def measure(bench: Bench) -> None:
    if not (data := data_folder()):
        return
    systems = read_systems(data)
    rows = [(GPT_35, size, False) for size in (20, 50, 196)]
    rows += [(GPT_35, 50, True), (GPT_4, 50, False), (HOT_GPT_35, 50, False)]
    for (name, worse), size, is_graded in rows:
        shape = graded if is_graded else list
        harmless = rates(shape(systems[name]), None, size)
        harmful = rates(shape(systems[name]), shape(systems[worse]), size) if worse else None
        caught = f"{harmful.blocked:.1%} (one trial: {harmful.blocked_by_one_trial:.1%})" if harmful else "–"
        print(
            f"{name}, {size} cases{', graded' if is_graded else ''}: harmless blocked {harmless.blocked:.1%} "
            f"(one trial: {harmless.blocked_by_one_trial:.1%}), {harmless.trials:.2f} trials; "
            f"caught {caught}",
            flush=True,
        )
        if harmful and ((name, worse), size, is_graded) == (GPT_35, 50, False):
            bench.hold("  Harmless changes blocked", harmless.blocked, 0.03)
            bench.hold("  Regressions missed", 1 - harmful.blocked, 0.01)
            bench.hold("  Trials on a harmless change", harmless.trials, 2)
