"""The report: all that passes from running to gating to rendering. Every figure derives from the trials."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, TypeAlias

from evalgate.core.classes import ClassScores, ConfusionMatrix
from evalgate.core.gate_settings import GateSettings
from evalgate.core.result import CaseResult
from evalgate.core.trial import ScorerInfo, Scorers, at_least, mean, scorer_of, tidy
from evalgate.util.values import Json, as_text

StopCause: TypeAlias = Literal["budget", "interrupt", "lock", "teardown"]


@dataclass(frozen=True)
class ReportSettings:
    threshold: float = 0.7
    repeats: int = 1
    max_repeats: int = 1
    gate: GateSettings = field(default_factory=GateSettings)
    pairwise_judges: str | None = None  # Their fingerprint.
    scorers: Mapping[str, Json] = field(default_factory=dict)  # By name, the options of those without code.

    @property
    def is_sequential(self) -> bool:
        """Whether close calls get further trials. Only then is noise allowed for."""
        return self.max_repeats > self.repeats


@dataclass(frozen=True)
class Shard:
    index: int
    count: int
    suite: str  # A digest of the whole suite, which all shards of a run share.
    positions: list[int]  # Where its cases stand in the whole suite.


@dataclass(frozen=True)
class Report:
    suite: str
    settings: ReportSettings
    scorers: dict[str, ScorerInfo] = field(repr=False)
    results: list[CaseResult] = field(repr=False)
    warnings: list[str] = field(default_factory=list)
    corpus_commit: str | None = None
    filtered: bool = False
    shard: Shard | None = None
    stopped: str | None = None  # Why the run ended early, in words.
    stopped_by: StopCause | None = None
    scorer_files: dict[str, dict[str, str]] = field(default_factory=dict)  # By scorer and path, a digest.
    day: str = ""  # When it ran, in UTC. Quarantines go by that, so that it is judged alike on every day.

    @property
    def complete(self) -> bool:
        return not (self.filtered or self.shard or self.stopped)

    @cached_property
    def by_id(self) -> dict[str, CaseResult]:
        return {result.id: result for result in self.results}

    @cached_property
    def quarantined(self) -> dict[str, CaseResult]:
        entries = self.settings.gate.quarantine or ()
        return {
            each.id: each
            for entry in entries
            for each in self.results
            if entry.holds(each.id, each.tags, self.day)
        }

    @cached_property
    def counting(self) -> "Report":
        """The report without quarantined cases, or those skipped on purpose unless they are the majority."""
        aside = {result.id for result in self.results if result.is_set_aside} if self.skipped else set()
        left_out = self.quarantined.keys() | (aside if 2 * len(aside) <= self.total else ())
        counted = (each for each in self.results if each.id not in left_out)
        return replace(self, results=[*counted]) if left_out else self

    @property
    def total(self) -> int:
        return len(self.results)

    @property
    def failed(self) -> int:
        """The number of cases that failed or were errors."""
        return self.total - self.passed - self.skipped

    @cached_property
    def errors(self) -> int:
        return sum(result.status == "error" for result in self.results)

    @cached_property
    def skipped(self) -> int:
        return sum(result.status == "skipped" for result in self.results)

    @cached_property
    def passed(self) -> int:
        return sum(result.status == "passed" for result in self.results)

    @cached_property
    def pass_rate(self) -> float:
        return mean([tidy(passed / tried) for passed, tried in self._passes_of_trials])

    @cached_property
    def mean_score(self) -> float:
        return mean([result.score for result in self.results if result.score is not None])

    @cached_property
    def by_tag(self) -> dict[str, "Report"]:
        tagged: dict[str, list[CaseResult]] = defaultdict(list)
        for result in self.results:
            for tag in result.tags:
                tagged[tag].append(result)
        return {tag: replace(self, results=tagged[tag]) for tag in sorted(tagged)}

    @cached_property
    def by_scorer(self) -> dict[str, float]:
        scores: dict[str, list[float]] = defaultdict(list)
        for result in self.results:
            for name, score in result.scores.items():
                scores[name].append(score)
        return {name: mean(values) for name, values in scores.items()}

    @cached_property
    def trial_counts(self) -> set[int]:
        """Each number of trials that some case has."""
        return {len(result.trials) for result in self.results}

    @property
    def has_repeats(self) -> bool:
        return max(self.trial_counts, default=0) > 1

    @cached_property
    def scorer_sets(self) -> list[Scorers]:
        """The distinct sets of scorers among the cases. Most cases share one."""
        return list({id(result.scorers): result.scorers for result in self.results}.values())

    @cached_property
    def class_names(self) -> dict[str, str]:
        """By key, each expected label as it is first spelt."""
        names: dict[str, str] = {}
        has_labels = any(info.classifies for scorers in self.scorer_sets for info in scorers.values())
        for result in self.results if has_labels else ():
            if (label := result.expected_label) is not None:
                names.setdefault(label, as_text(result.expected).strip())
        return dict(sorted(names.items()))

    @cached_property
    def by_class(self) -> dict[str, ClassScores]:
        labelled = (each for each in self.results if self.class_names and each.expected_label is not None)
        matrix = ConfusionMatrix.of((each.expected_label or "", each.predictions()) for each in labelled)
        return {name: matrix.scores(label) for label, name in self.class_names.items()}

    @property
    def macro_f1(self) -> float | None:
        return mean([scores.f1 for scores in self.by_class.values()]) if self.by_class else None

    @cached_property
    def scorer_names(self) -> list[str]:
        return list(dict.fromkeys(name for scorers in self.scorer_sets for name in scorers))

    @cached_property
    def part_names(self) -> list[str]:
        names = self.scorer_names
        return [name for name in self.by_scorer if name not in names and scorer_of(name, names)]

    @cached_property
    def _passes_of_trials(self) -> list[tuple[int, int]]:
        return [(result.passed_trials, len(result.counted)) for result in self.results if result.counted]

    def _chance_of_only(self, passing: bool) -> dict[int, float]:
        """For each k that every case reaches: the chance that k of a case's trials all pass, or all fail."""
        tallies = [(hits if passing else tried - hits, tried) for hits, tried in self._passes_of_trials]
        fewest = min((tried for _, tried in tallies), default=0)
        return {
            k: mean([math.comb(hits, k) / math.comb(tried, k) for hits, tried in tallies])
            for k in range(1, fewest + 1)
        }

    @cached_property
    def pass_at_k(self) -> dict[int, float]:
        """The chance that at least one of k trials passes."""
        return {k: round(1 - chance, 12) for k, chance in self._chance_of_only(passing=False).items()}

    @cached_property
    def pass_hat_k(self) -> dict[int, float]:
        """The chance that all of k trials pass."""
        return self._chance_of_only(passing=True)

    @cached_property
    def error_share(self) -> float:
        """The share of trials that were errors or unjudged. A case weighs the same however many it had."""
        faults = ([trial.fault not in (None, "skipped") for trial in each.trials] for each in self.results)
        return math.fsum(sum(each) / len(each) for each in faults if each) / max(1, self.total)

    @property
    def has_too_many_errors(self) -> bool:
        return not at_least(self.settings.gate.max_errors, self.error_share)

    @property
    def has_too_many_skips(self) -> bool:
        return not at_least(self.settings.gate.max_skipped * self.total, self.skipped)
