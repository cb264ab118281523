"""How often the real gate is right, over histories of suites whose cases pass as often as CRUXEval's do."""

import csv
import functools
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
from evalgate.gating.resampling import (
    Drawn,
    Played,
    Waiting,
    Way,
    first_run,
    play,
    play_pull_request,
    play_push,
)

DRAWS, TRIALS, LIMIT, SIZE = 2000, 8, 0.05, 50
LARGE_DROP, SMALL_DROP = (0.10, 0.15), (0.07, 0.09)
SPREAD_DROP, NEW_FLAKINESS, STEP = 0.12, 0.10, 0.02
GPT_35 = ("gpt-3.5-turbo-0613+cot@0.2", "gpt-3.5-turbo-0613@0.2")
SCORERS = {"quality": ScorerInfo("")}
SETTINGS = ReportSettings(0.7, 1, TRIALS, GateSettings(max_regression=LIMIT))
WAY = Way(SETTINGS)
A_FILE = Way(replace(SETTINGS, max_repeats=1), has_base=False, is_of_a_file=True)
_TRIALS = [Trial(scores={"quality": score}) for score in (0.0, 1.0)]

Scores = list[list[float]]  # By case, then trial.
Rates = list[float]  # Each case's chance to pass.
# Again and again: a suite before and after a change, and its base commit today if that has changed too.
Changes = Iterator[tuple[Rates, ...]]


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
    return ((rates, [rate * (1 - drop / fmean(rates)) for rate in rates]) for rates, *_ in changes)


@functools.cache
def _case(number: int) -> CaseResult:
    return CaseResult(str(number), number, None, (), str(number), SCORERS, 0.7, _TRIALS[:1])


def tried(rates: Rates, chance: random.Random) -> Waiting:
    return [
        (_case(n), [_TRIALS[chance.random() < rate] for _ in range(TRIALS)]) for n, rate in enumerate(rates)
    ]


def provider_change(changes: Changes) -> Changes:
    """What each change did is now the provider's doing."""
    return ((before, after, after) for before, after in changes)


def two_cases_half_broken(changes: Changes) -> Changes:
    for rates, _ in changes:
        best = sorted(range(len(rates)), key=lambda case: -rates[case])[:2]
        yield rates, [rate / 2 if case in best else rate for case, rate in enumerate(rates)]


def rates(
    changes: Changes, way: Way = WAY, draws: int = DRAWS, *, has_history: bool = True, merges: bool = False
) -> Played:
    chance = random.Random(1)

    def drawn(before: Rates, after: Rates, today: Rates | None = None) -> list[Drawn]:
        sides = zip(*(tried(side, chance) for side in (before, before, after, today or before)), strict=True)
        return [Drawn(case, past * has_history, *(each for _, each in rest)) for (case, past), *rest in sides]

    return play(itertools.starmap(drawn, itertools.islice(changes, draws)), way, merges=merges)


def with_four_scorers(system: Fitted, gate: GateSettings, draws: int = DRAWS // 4) -> Played:
    """Harmless changes. Each scorer of a case has the pass rate of another problem."""
    chance, scorers = random.Random(1), {f"scorer{n}": ScorerInfo("") for n in range(4)}

    def drawn(number: int) -> Drawn:
        own = dict(zip(scorers, system.rates(system.pick(4, chance), chance), strict=True))
        trials = [
            Trial(scores={name: float(chance.random() < own[name]) for name in own})
            for _ in range(4 * TRIALS)
        ]
        case = CaseResult(str(number), number, None, ["all"], str(number), scorers, 0.7, trials[:1])
        return Drawn(case, *(trials[start::4] for start in range(4)))

    return play(([*map(drawn, range(SIZE))] for _ in range(draws)), Way(replace(SETTINGS, gate=gate)))


def red_pushes(system: Fitted, series: int, pushes: int = 20) -> float:
    """The share of them, on a main that does not change."""
    chance, red = random.Random(1), 0
    for rates, _ in itertools.islice(harmless(system), series):
        main = first_run(tried(rates, chance), WAY)
        for _ in range(pushes):
            is_red, main = play_push(tried(rates, chance), main, WAY)
            red += is_red
    return red / (series * pushes)


def stopped_in_time(system: Fitted, series: int) -> float:
    """The share of series in which a pull request or a push is red before the steps total 0.2."""
    chance = random.Random(1)

    def is_stopped(rates: Rates) -> bool:
        main, start = first_run(tried(rates, chance), WAY), fmean(rates)
        for step in range(1, round(0.2 / STEP)):
            base = tried(rates, chance)
            while (pending := SIZE * (fmean(rates) - start + step * STEP)) > 1e-9:
                case = chance.randrange(SIZE)
                rates[case] -= min(rates[case], pending)
            verdict, _ = play_pull_request(tried(rates, chance), base, main, WAY)
            is_red, main = play_push(tried(rates, chance), main, WAY)
            if is_red or not verdict.passed:
                return True
        return False

    return fmean(is_stopped(rates) for rates, _ in itertools.islice(harmless(system), series))


def kinds_of_drop(old: Fitted, new: Fitted) -> dict[str, tuple[Changes, float]]:
    """Each with the share that must be caught."""
    flawless = itertools.repeat(([1.0] * SIZE, [1.0] * SIZE))
    return {
        "A drop of 0.10 to 0.15": (worse_system(old, new), 0.99),
        "A drop of 0.07 to 0.09": (worse_system(old, new, drop=SMALL_DROP), 0.9),
        "Random failures worth 0.12": (random_failures(harmless(old), SPREAD_DROP), 0.96),
        "New flakiness of 10%": (random_failures(flawless, NEW_FLAKINESS), 0.95),
    }


def _of_fifty_cases(bench: Bench, old: Fitted, new: Fitted) -> None:
    quiet, moved = rates(harmless(old), merges=True), rates(provider_change(worse_system(old, new)))
    bench.hold(
        "Harmless changes blocked", quiet.blocked, 0.004, f"{quiet.provider_changes:.1%} named the provider"
    )
    bench.hold(
        "The same, after a provider change", moved.blocked, 0.01, f"{moved.provider_changes:.1%} named it"
    )
    for title, (changes, least) in kinds_of_drop(old, new).items():
        bench.hold(f"{title}, missed", 1 - rates(changes).blocked, 1 - least)
    large = rates(harmless(old, 200), draws=DRAWS // 4, merges=True)
    for size, played, most in ((SIZE, quiet, 2.5), (200, large, 1.2)):
        total, detail = played.trials + played.merge_trials, f"{played.merge_trials:.3f} at the merge"
        bench.hold(f"Live trials a case, {size} cases", total, most, detail)


def _of_ten_cases(bench: Bench, old: Fitted) -> None:
    """From the first push on. The two cases that start to fail are caught less often among flaky ones."""
    for title, has_history in (("after one push", False), ("with history", True)):
        quiet, among_stable, among_flaky = (
            rates(each, has_history=has_history)
            for each in (
                harmless(old, 10),
                two_cases_half_broken(itertools.repeat(([1.0] * 10, [1.0] * 10))),
                two_cases_half_broken(harmless(old, 10)),
            )
        )
        bench.hold(f"10 cases {title}, blocked", quiet.blocked, 0.04, f"{quiet.trials:.2f} trials")
        detail = f"{1 - among_flaky.blocked:.1%} if the others are as flaky as the model"
        bench.hold(f"10 cases {title}, missed", 1 - among_stable.blocked, 0.1, detail)


def _of_other_ways(old: Fitted, new: Fitted) -> None:
    ways = {
        "No history": (WAY, False),
        "No base": (replace(WAY, has_base=False), True),
        "No base, max_repeats set": (replace(WAY, has_base=False, is_ahead=True), True),
        "A file of results": (A_FILE, True),
        "max_repeats: 1": (replace(A_FILE, is_of_a_file=False), True),
    }
    for title, (way, has_history) in ways.items():
        quiet, caught = (
            rates(each, way, DRAWS // 2, has_history=has_history)
            for each in (harmless(old), worse_system(old, new))
        )
        print(
            f"{title}: blocked {quiet.blocked:.1%}, {quiet.trials:.2f} trials; caught {caught.blocked:.1%}",
            flush=True,
        )


def measure(bench: Bench) -> None:
    if not (data := data_folder()):
        return
    systems = read_systems(data)
    old, new = (Fitted(systems[name]) for name in GPT_35)
    _of_fifty_cases(bench, old, new)
    _of_ten_cases(bench, old)
    _of_other_ways(old, new)
    bench.hold("Unchanged pushes that are red", red_pushes(old, 100), 0.005)
    bench.hold("Steps of 0.02 that reach 0.2", 1 - stopped_in_time(old, 200), 0.05)
    parts = with_four_scorers(old, SETTINGS.gate)
    # A limit on a tag that every case has is one on the mean alone.
    alone = with_four_scorers(old, GateSettings(tags={"all": TagLimits(max_regression=LIMIT)}))
    detail = (
        f"{parts.blocked:.1%} with {parts.trials:.2f} trials, "
        f"against {alone.blocked:.1%} with {alone.trials:.2f}"
    )
    bench.hold("Four scorers, blocked beyond the mean", parts.blocked - alone.blocked, 0.01, detail)
