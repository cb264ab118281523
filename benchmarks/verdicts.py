"""How often the real gate is right, on CRUXEval's repeated trials of real models."""

import csv
import itertools
import random
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

from benchmarks.measuring import Bench, data_folder
from evalgate.analysis.resampling import Drawn, Played, play
from evalgate.model.gate_settings import GateSettings, TagLimits
from evalgate.model.report import ReportSettings
from evalgate.model.result import CaseResult
from evalgate.model.trial import ScorerInfo, Trial

DRAWS, TRIALS, LIMIT = 3000, 4, 0.05
LARGE_FALL, SMALL_FALL = (0.10, 0.15), (0.07, 0.09)
SPREAD_FALL, NEW_FLAKINESS = 0.12, 0.10
GPT_35 = ("gpt-3.5-turbo-0613+cot@0.2", "gpt-3.5-turbo-0613@0.2")
GPT_4 = ("gpt-4-0613+cot@0.2", "gpt-4-0613@0.2")
HOT_GPT_35 = ("gpt-3.5-turbo-0613@0.8", None)
SCORERS = {"quality": ScorerInfo("")}

Scores = list[list[float]]  # By case, then trial.
Changes = Iterator[tuple[Scores, Scores]]  # A suite's trials before and after, again and again.


def read_systems(data: Path) -> dict[str, Scores]:
    systems: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in csv.DictReader((data / "cruxeval/trials.csv").read_text().splitlines()):
        systems[row["system"]][row["case_id"]].append(float(row["score"]))
    return {name: [cases[key] for key in sorted(cases)] for name, cases in systems.items()}


def graded(scores: Scores) -> Scores:
    """Four problems make one case, which scores the share of them that was solved."""
    return [list(map(fmean, zip(*scores[at : at + 4], strict=True))) for at in range(0, len(scores), 4)]


def harmless(system: Scores, size: int) -> Changes:
    """Both sides are disjoint trials of one system."""
    chance = random.Random(0)
    while True:
        drawn = [chance.sample(case, 2 * TRIALS) for case in chance.sample(system, size)]
        yield [case[:TRIALS] for case in drawn], [case[TRIALS:] for case in drawn]


def worse_system(old: Scores, new: Scores, size: int, fall: tuple[float, float] = LARGE_FALL) -> Changes:
    chance = random.Random(0)
    falls = [fmean(was) - fmean(now) for was, now in zip(old, new, strict=True)]
    while True:
        cases = chance.sample(range(len(old)), size)
        if fall[0] <= round(fmean(falls[case] for case in cases), 9) <= fall[1]:
            before, after = ([chance.sample(side[case], TRIALS) for case in cases] for side in (old, new))
            yield before, after


def random_failures(system: Scores, size: int, fall: float) -> Changes:
    """Any trial of any case may fail, just often enough for that fall."""
    chance, rate = random.Random(1), fall / fmean(map(fmean, system))
    for before, after in harmless(system, size):
        yield before, [[score * (chance.random() >= rate) for score in case] for case in after]


def _drawn(before: Scores, after: Scores) -> list[Drawn]:
    old, new = ([[Trial(scores={"quality": s}) for s in case] for case in side] for side in (before, after))
    return [
        (CaseResult(str(n), "", None, (), "", SCORERS, 0.7, was[:1]), was, now)
        for n, (was, now) in enumerate(zip(old, new, strict=True))
    ]


def rates(changes: Changes, max_repeats: int = TRIALS, draws: int = DRAWS) -> Played:
    settings = ReportSettings(0.7, 1, max_repeats, GateSettings(max_regression=LIMIT))
    return play(itertools.starmap(_drawn, itertools.islice(changes, draws)), settings)


def with_four_scorers(system: Scores, gate: GateSettings, draws: int = DRAWS) -> Played:
    """Harmless changes to 50 cases. Each scorer has the trials of another problem."""
    scorers = {f"scorer{n}": ScorerInfo("") for n in range(4)}

    def trials(side: Scores, case: int) -> list[Trial]:
        return [
            Trial(scores=dict(zip(scorers, four, strict=True))) for four in zip(*side[case::50], strict=True)
        ]

    def drawn(before: Scores, after: Scores) -> list[Drawn]:
        both = [(trials(before, case), trials(after, case)) for case in range(50)]
        return [
            (CaseResult(str(n), n, None, ["all"], "", scorers, 0.7, old[:1]), old, new)
            for n, (old, new) in enumerate(both)
        ]

    changes = itertools.islice(harmless(system + system[:4], 200), draws)
    return play(itertools.starmap(drawn, changes), ReportSettings(0.7, 1, TRIALS, gate))


def kinds_of_fall(systems: dict[str, Scores]) -> dict[str, tuple[Changes, float]]:
    """At 50 cases, each with the share that must be caught."""
    old, new = (systems[name] for name in GPT_35)
    return {
        "A fall of 0.10 to 0.15": (worse_system(old, new, 50), 0.99),
        "A fall of 0.07 to 0.09": (worse_system(old, new, 50, SMALL_FALL), 0.94),
        "Random failures worth 0.12": (random_failures(old, 50, SPREAD_FALL), 0.94),
        "New flakiness of 10%": (random_failures([[1.0] * 2 * TRIALS] * 50, 50, NEW_FLAKINESS), 0.94),
    }


def measure(bench: Bench) -> None:
    if not (data := data_folder()):
        return
    systems = read_systems(data)
    quiet = rates(harmless(systems[GPT_35[0]], 50))
    plain = rates(harmless(systems[GPT_35[0]], 50), max_repeats=1)
    print(f"With one trial, {plain.blocked:.1%} of harmless changes are blocked.")
    bench.hold("Harmless changes blocked", quiet.blocked, 0.026)
    bench.hold("Trials on a harmless change", quiet.trials, 1.5)
    for title, (changes, least) in kinds_of_fall(systems).items():
        bench.hold(f"{title}, missed", 1 - rates(changes).blocked, 1 - least)
    parts = with_four_scorers(systems[GPT_35[0]], GateSettings(max_regression=LIMIT))
    # A limit on a tag that every case has is one on the mean alone.
    alone = with_four_scorers(systems[GPT_35[0]], GateSettings(tags={"all": TagLimits(max_regression=LIMIT)}))
    print(f"With four scorers, {parts.blocked:.1%} are blocked, with {parts.trials:.2f} trials.")
    print(f"By the mean alone, {alone.blocked:.1%}, with {alone.trials:.2f}.")
    bench.hold("Four scorers, blocked beyond the mean's rule", parts.blocked - alone.blocked, 0.01)
    rows = [(GPT_35, 20, False), (GPT_35, 196, False), (GPT_35, 50, True), (GPT_4, 50, False)]
    for (name, worse), size, is_graded in [*rows, (HOT_GPT_35, 50, False)]:
        shape = graded if is_graded else list
        old = shape(systems[name])
        quiet = rates(harmless(old, size))
        caught = f"{rates(worse_system(old, shape(systems[worse]), size)).blocked:.1%}" if worse else "–"
        print(
            f"{name}, {size} cases{', graded' if is_graded else ''}: harmless blocked {quiet.blocked:.1%}, "
            f"{quiet.trials:.2f} trials; caught {caught}",
            flush=True,
        )
