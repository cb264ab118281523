"""What every rule is given: a run, its baseline, and the figures that several rules need."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import NormalDist

from evalgate.core.baseline import Baseline
from evalgate.core.gate_settings import GateSettings
from evalgate.core.history import History
from evalgate.core.outcome import Trigger
from evalgate.core.report import Report
from evalgate.core.result import CaseResult, score_of
from evalgate.core.run import RunRecord
from evalgate.core.trial import at_least
from evalgate.core.verdict import Noise, Weakening
from evalgate.gating.baseline.alignment import Alignment, Pair, align, why_not_compared
from evalgate.gating.statistics import INTERVAL, POWER, Estimate, critical_value, estimate_drop
from evalgate.gating.weakening import weakenings
from evalgate.util.phrases import count

OWN_DROP = 2.0  # Standard errors, beyond which a drop is the change's own doing.
ONE_IN = 25  # When one stable case in so many drops, a first look is not enough.


@dataclass(frozen=True)
class GateContext:
    run: RunRecord
    report: Report  # The run's, without the cases that count in no rule.
    baseline: Baseline
    trigger: Trigger
    alignment: Alignment  # Each case with its old self.
    why_not_compared: str | None
    is_first_look: bool = False  # No further trial has been taken yet, and there may be some.
    supposed: Collection[str] = ()  # The ids of old cases that could not be run, and count as 0.

    @classmethod
    def of(cls, run: RunRecord, baseline: Baseline, trigger: Trigger) -> "GateContext":
        """Pairs a run with a baseline that `prepare_baseline` has given."""
        report, old = run.report.counting, baseline.run
        alignment = align(run, old) if old else Alignment()
        why = why_not_compared(old.report.counting, report, alignment) if old else baseline.problem
        return cls(run, report, baseline, trigger, alignment, why)

    @property
    def old(self) -> RunRecord | None:
        return self.baseline.run

    @cached_property
    def weakenings(self) -> list[Weakening]:
        latest = self.baseline.latest
        return weakenings(latest, self.run, set(self.alignment.changed)) if latest else []

    @property
    def gate(self) -> GateSettings:
        return self.report.settings.gate

    @cached_property
    def allows_noise(self) -> bool:
        """Whether a drop must stand out from the noise to fail. Else the limit is taken to the letter."""
        knows_more = (pair.is_fresh or pair.goes_by_history for pair in self.alignment.pairs)
        return self.report.settings.is_sequential or any(knows_more)

    @cached_property
    def continuity(self) -> float:
        """Half of what one trial moves the mean by, in the second step. Few trials make a coarse scale."""
        is_second_step = any(pair.is_fresh for pair in self.alignment.pairs)
        return 0.5 / (self.report.total * max(self.report.trial_counts)) if is_second_step else 0.0

    @property
    def history(self) -> History | None:
        return self.old.history if self.old else None

    def is_stable(self, case_id: str) -> bool:
        return not self.history or self.history.is_stable(case_id)

    @cached_property
    def unsettled(self) -> dict[str, CaseResult]:
        """By id, the cases that further trials could tell more about."""
        settled = {*self.run.stats.replayed_cases, *self.supposed}
        return {each.id: each for each in self.report.results if each.id not in settled and any(each.grades)}

    @cached_property
    def dropped(self) -> set[str]:
        """The ids of the unsettled cases that dropped."""
        pairs = (*self.alignment.pairs, *(self.alignment.scored_pairs if self.alignment.has_errors else ()))
        return {pair.new.id for pair in pairs if pair.new.id in self.unsettled and pair.has_dropped}

    @cached_property
    def stable_cases_dropped(self) -> bool:
        """Whether so many stable cases dropped that the change may have made every case a little flaky."""
        return ONE_IN * sum(map(self.is_stable, self.dropped)) >= self.report.total

    @property
    def of_settled_cases(self) -> "GateContext":
        """The context as it would be if no other case had moved."""

        def unmoved(pairs: list[Pair]) -> list[Pair]:
            return [
                replace(pair, new=replace(pair.old, tags=pair.new.tags), same_draws=True)
                if pair.new.id in self.unsettled
                else pair
                for pair in pairs
            ]

        pairs, scored = unmoved(self.alignment.pairs), unmoved(self.alignment.scored_pairs)
        results = self.report.by_id | {
            pair.new.id: pair.new for pair in pairs if pair.new.id in self.unsettled
        }
        old_pairs = [
            pair if pair.same_draws else replace(pair, new=pair.old) for pair in self.alignment.old_pairs
        ]
        alignment = replace(self.alignment, pairs=pairs, scored_pairs=scored, old_pairs=old_pairs)
        return replace(self, report=replace(self.report, results=[*results.values()]), alignment=alignment)

    @property
    def has_own_drop(self) -> bool:
        return not at_least(OWN_DROP * self.drop.standard_error, self.drop.value or 0.0)

    @cached_property
    def mixes_scorers(self) -> bool:
        return any(sum(bool(info.weight) for info in each.values()) > 1 for each in self.report.scorer_sets)

    @cached_property
    def part_names(self) -> list[str]:
        """The names of the scorers' parts, in this run and in the baseline under today's scorers."""
        before = (name for pair in self.alignment.pairs for name in pair.old.parts)
        return [*dict.fromkeys([*self.report.part_names, *before])]

    @cached_property
    def fewest_trials(self) -> int:
        return min((len(result.trials) for result in self.unsettled.values()), default=2)

    @cached_property
    def drop(self) -> Estimate:
        """The estimated drop in the suite's mean score."""
        return estimate_drop([pair.samples(score_of) for pair in self.alignment.pairs])

    @property
    def noise(self) -> Noise | None:
        if not self.drop.has_spread:
            return None
        error, limit = self.drop.standard_error, self.gate.max_regression
        chance = critical_value() * error
        false_alarms = None
        if limit is not None and limit < chance and not self.allows_noise:
            false_alarms = NormalDist(0, error).cdf(-limit)
        return Noise(error, max(limit or 0.0, chance) + POWER * error, INTERVAL * error, false_alarms)

    def basis(self, shared: int, total: int, *, is_floor: bool) -> str:
        """Which cases a figure is of, if the runs differ: all for a floor, the shared ones for a drop."""
        if shared and self.alignment.regraded and not is_floor:
            return "scored the old way"
        if not shared or (shared == total and not self.alignment.removed):
            return ""
        if is_floor and shared < total:
            return f"on all {count(total, 'case')}"
        return f"on the {count(shared, 'shared case')}"
