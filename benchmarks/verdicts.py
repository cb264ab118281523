"""How often the real gate is right, over histories of suites whose cases pass as often as CRUXEval's do."""

import csv
import itertools
import math
import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from statistics import fmean

from benchmarks.measuring import Bench, data_folder
from evalgate.core.gate_settings import GateSettings, TagLimits
from evalgate.core.report import ReportSettings
from evalgate.core.result import CaseResult
from evalgate.core.trial import ScorerInfo, Trial
from evalgate.gating.resampling import Drawn, Played, first_run, play, play_pull_request, play_push

DRAWS, TRIALS, LIMIT, SIZE = 2000, 8, 0.05, 50
LARGE_DROP, SMALL_DROP = (0.10, 0.15), (0.07, 0.09)
SPREAD_DROP, NEW_FLAKINESS, STEP = 0.12, 0.10, 0.02
GPT_35 = ("gpt-3.5-turbo-0613+cot@0.2", "gpt-3.5-turbo-0613@0.2")
GPT_4 = ("gpt-4-0613+cot@0.2", "gpt-4-0613@0.2")
SCORERS = {"quality": ScorerInfo("")}
SETTINGS = ReportSettings(0.7, 1, TRIALS, GateSettings(max_regression=LIMIT))
_TRIALS = [Trial(scores={"quality": score}) for score in (0.0, 1.0)]

Scores = list[list[float]]  # By case, then trial.
Rates = list[float]  # Each case's chance to pass.
Changes = Iterator[tuple[Rates, Rates]]  # A suite before and after, again and again.


def read_systems(data: Path) -> dict[str, Scores]:
    systems: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in csv.DictReader((data / "cruxeval/trials.csv").read_text().splitlines()):
        systems[row["system"]][row["case_id"]].append(float(row["score"]))
    return {name: [cases[key] for key in sorted(cases)] for name, cases in systems.items()}


class Fitted:
    """Ten trials are too few for a history, so a beta distribution is fitted to a system's cases."""

    def __init__(self, system: Scores) -> None:
        self._counts = [(sum(case), len(case) - sum(case)) for case in system]
        grid = [0.01 * 1.1**step for step in range(60)]
        self._prior = max(itertools.product(grid, grid), key=lambda prior: self._likelihood(*prior))

    def _likelihood(self, a: float, b: float) -> float:
        def log_beta(x: float, y: float) -> float:
            return math.lgamma(x) + math.lgamma(y) - math.lgamma(x + y)

        seen = Counter(self._counts).items()
        return sum(
            times * (log_beta(a + passed, b + failed) - log_beta(a, b)) for (passed, failed), times in seen
        )

    def rates(self, cases: Iterable[int], chance: random.Random) -> Rates:
        """Each is drawn from what that case's own trials leave likely."""
        (a, b), counts = self._prior, map(self._counts.__getitem__, cases)
        return [chance.betavariate(a + passed, b + failed) for passed, failed in counts]

    def pick(self, size: int, chance: random.Random) -> list[int]:
        return chance.sample(range(len(self._counts)), size)


def harmless(system: Fitted, size: int = SIZE) -> Changes:
    chance = random.Random(0)
    while True:
        rates = system.rates(system.pick(size, chance), chance)
        yield rates, rates


def worse_system(
    old: Fitted, new: Fitted, size: int = SIZE, drop: tuple[float, float] = LARGE_DROP
) -> Changes:
    chance = random.Random(0)
    while True:
        cases = old.pick(size, chance)
        before, after = old.rates(cases, chance), new.rates(cases, chance)
        if drop[0] <= fmean(before) - fmean(after) <= drop[1]:
            yield before, after


def random_failures(changes: Changes, drop: float) -> Changes:
    """Any trial of any case may fail, just often enough for that drop."""
    return ((rates, [rate * (1 - drop / fmean(rates)) for rate in rates]) for rates, _ in changes)


def tried(rates: Rates, chance: random.Random) -> list[CaseResult]:
    every = ([_TRIALS[chance.random() < rate] for _ in range(TRIALS)] for rate in rates)
    return [CaseResult(str(n), n, None, (), str(n), SCORERS, 0.7, trials) for n, trials in enumerate(every)]


def rates(changes: Changes, settings: ReportSettings = SETTINGS, draws: int = DRAWS) -> Played:
    chance = random.Random(1)

    def drawn(before: Rates, after: Rates) -> list[Drawn]:
        sides = zip(*(tried(side, chance) for side in (before, before, after)), strict=True)
        return [Drawn(past, past.trials, old.trials, new.trials) for past, old, new in sides]

    return play(itertools.starmap(drawn, itertools.islice(changes, draws)), settings)


def with_four_scorers(system: Fitted, gate: GateSettings, draws: int = DRAWS // 2) -> Played:
    """Harmless changes. Each scorer of a case has the pass rate of another problem."""
    chance, scorers = random.Random(1), {f"scorer{n}": ScorerInfo("") for n in range(4)}

    def drawn(number: int) -> Drawn:
        own = dict(zip(scorers, system.rates(system.pick(4, chance), chance), strict=True))
        trials = [
            Trial(scores={name: float(chance.random() < own[name]) for name in own})
            for _ in range(3 * TRIALS)
        ]
        case = CaseResult(str(number), number, None, ["all"], str(number), scorers, 0.7, trials[:1])
        return Drawn(case, trials[::3], trials[1::3], trials[2::3])

    return play(([*map(drawn, range(SIZE))] for _ in range(draws)), replace(SETTINGS, gate=gate))


def red_pushes(system: Fitted, series: int, pushes: int = 20) -> float:
    """The share of them, on a main that does not change."""
    chance, red = random.Random(1), 0
    for rates, _ in itertools.islice(harmless(system), series):
        main = first_run(tried(rates, chance), SETTINGS)
        for _ in range(pushes):
            is_red, main = play_push(tried(rates, chance), main)
            red += is_red
    return red / (series * pushes)


def stopped_in_time(system: Fitted, series: int) -> float:
    """The share of series in which a pull request or a push is red before the steps total 0.15."""
    chance = random.Random(1)

    def is_stopped(rates: Rates) -> bool:
        main, start = first_run(tried(rates, chance), SETTINGS), fmean(rates)
        for step in range(1, int(0.15 / STEP) + 1):
            while (pending := SIZE * (fmean(rates) - start + step * STEP)) > 1e-9:
                case = chance.randrange(SIZE)
                rates[case] -= min(rates[case], pending)
            is_blocked, _ = play_pull_request(tried(rates, chance), main)
            is_red, main = play_push(tried(rates, chance), main)
            if is_blocked or is_red:
                return True
        return False

    return fmean(is_stopped(rates) for rates, _ in itertools.islice(harmless(system), series))


def kinds_of_drop(old: Fitted, new: Fitted) -> dict[str, tuple[Changes, float]]:
    """Each with the share that must be caught."""
    flawless = itertools.repeat(([1.0] * SIZE, [1.0] * SIZE))
    return {
        "A drop of 0.10 to 0.15": (worse_system(old, new), 0.995),
        "A drop of 0.07 to 0.09": (worse_system(old, new, drop=SMALL_DROP), 0.94),
        "Random failures worth 0.12": (random_failures(harmless(old), SPREAD_DROP), 0.97),
        "New flakiness of 10%": (random_failures(flawless, NEW_FLAKINESS), 0.95),
    }


def measure(bench: Bench) -> None:
    if not (data := data_folder()):
        return
    systems = read_systems(data)
    old, new = (Fitted(systems[name]) for name in GPT_35)
    quiet, plain = rates(harmless(old)), rates(harmless(old), replace(SETTINGS, max_repeats=1))
    print(f"With one trial, {plain.blocked:.1%} of harmless changes are blocked.")
    bench.hold("Harmless changes blocked", quiet.blocked, 0.01)
    bench.hold(
        "Trials on a harmless change", quiet.trials, 1.45, f"{quiet.baseline_trials:.2f} for a baseline"
    )
    for title, (changes, least) in kinds_of_drop(old, new).items():
        bench.hold(f"{title}, missed", 1 - rates(changes).blocked, 1 - least)
    bench.hold("Unchanged pushes that are red", red_pushes(old, 200), 0.005)
    bench.hold("Steps of 0.02 that reach 0.15", 1 - stopped_in_time(old, 400), 0.05)
    parts = with_four_scorers(old, SETTINGS.gate)
    # A limit on a tag that every case has is one on the mean alone.
    alone = with_four_scorers(old, GateSettings(tags={"all": TagLimits(max_regression=LIMIT)}))
    detail = (
        f"{parts.blocked:.1%} with {parts.trials:.2f} trials, "
        f"against {alone.blocked:.1%} with {alone.trials:.2f}"
    )
    bench.hold("Four scorers, blocked beyond the mean", parts.blocked - alone.blocked, 0.01, detail)
    for (name, worse), size in ((GPT_35, 20), (GPT_35, 196), (GPT_4, 50)):
        old, new = Fitted(systems[name]), Fitted(systems[worse])
        quiet, caught = (
            rates(each, draws=DRAWS // 4) for each in (harmless(old, size), worse_system(old, new, size))
        )
        print(
            f"{name}, {size} cases: harmless blocked {quiet.blocked:.1%}, "
            f"{quiet.trials:.2f} trials; caught {caught.blocked:.1%}",
            flush=True,
        )
