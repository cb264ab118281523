"""`max_regression`, `min_pass_rate` and `min_mean_score`, on the suite and its slices."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from evalgate.core.check import Check, Rule, regression_rule
from evalgate.core.history import rose_and_dropped
from evalgate.core.result import CaseResult, Measure, sample, score_of
from evalgate.core.trial import TOLERANCE, at_least, mean, scorer_of
from evalgate.gating.baseline.alignment import Pair
from evalgate.gating.context import GateContext
from evalgate.gating.noise_test import (
    CLEAR_FAIL,
    Measured,
    against_main,
    allowance,
    check_drop,
    check_floor,
    not_compared,
    with_and_without_errors,
)
from evalgate.gating.slices import Slice, implied_slices, scorer_slices, tag_slices, whole_suite
from evalgate.gating.statistics import Estimate, estimate_drop, estimate_level, variance

PLACE = 1
MAX_REGRESSION = regression_rule(
    "max_regression", "quality regressed", 1, "Mean score", bound="drop", is_of_a_mean=True
)
PASS_RATE_REGRESSION = replace(
    MAX_REGRESSION, key="pass_rate.max_regression", label="Pass rate", unit="share"
)
UNGIVEN_SCORE = Rule("scorers", "a score is missing")
PASS_RATE_ROOM = 2  # Times `max_regression`.
# The limits that `max_regression` implies share a fifth of the false alarms that it is allowed itself.
IMPLIED_CAUTION = 5
MIN_PASS_RATE = Rule(
    "min_pass_rate",
    "quality is below the bar",
    2,
    "Pass rate",
    "share",
    "floor",
    "quality",
    is_of_a_mean=True,
)
MIN_MEAN_SCORE = replace(MIN_PASS_RATE, key="min_mean_score", label="Mean score", unit="score")


def _drop(pairs: Sequence[Pair], measure: Measure) -> Estimate:
    return estimate_drop([pair.samples(measure) for pair in pairs])


def _level(part: Slice, measure: Measure) -> Estimate:
    old = {pair.new.id: replace(sample(pair.old, measure), past=pair.past) for pair in part.pairs}
    return estimate_level([(sample(result, measure), old.get(result.id)) for result in part.results])


def _reported(results: Sequence[CaseResult], measure: Measure) -> float | None:
    """The mean as the report counts it: unjudged trials as 0, and skipped ones not at all."""
    values = [mean([measure(grade) for grade in grades]) for result in results if (grades := result.counted)]
    return mean(values) if values else None


def _passes_without_errors(part: Slice, measure: Measure, floor: float) -> bool:
    samples = [sample(result, measure, without_errors=True) for result in part.results]
    levels = [each.filled(1.0) for each in samples if each.values or each.missing]
    return not levels or at_least(mean(levels), floor)


def _naming(check: Check, shortfalls: dict[str, float]) -> Check:
    short = [case_id for case_id, shortfall in shortfalls.items() if shortfall > TOLERANCE]
    return replace(check, cases=sorted(short, key=lambda case_id: -shortfalls[case_id]))


class _Means:
    def __init__(self, context: GateContext) -> None:
        self._context, self._whole = context, whole_suite(context)
        slices = (*scorer_slices(context), *tag_slices(context))
        self._slices = [part for part in slices if part.limits.limits_a_mean]
        self._blocking_slices = sum(not part.only_warns for part in self._slices)
        self._implied = [*implied_slices(context)]
        self._among_implied = IMPLIED_CAUTION * (len(self._implied) + 1)

    def checks(self) -> Iterator[Check]:
        context = self._context
        for name in sorted(context.gate.scorers.keys() - {*context.report.scorer_names, *context.part_names}):
            if scorer_of(name, context.report.scorer_names) and not context.report.filtered:
                message = f"gate.scorers names '{name}', and no case has that score."
                yield Check(UNGIVEN_SCORE, "undecided", message)
        for part in [self._whole, *self._slices, *self._implied]:
            limits = part.limits
            if limits.max_regression is not None:
                yield (drop := part.own(self._regression(part, limits.max_regression)))
                yield from self._pass_rate_regression(drop) if part is self._whole else ()
            if limits.min_pass_rate is not None:
                yield part.own(self._floor(part, MIN_PASS_RATE, part.passed, limits.min_pass_rate))
            if limits.min_mean_score is not None:
                yield part.own(self._floor(part, MIN_MEAN_SCORE, part.score, limits.min_mean_score))

    @cached_property
    def _whole_scored_drop(self) -> Estimate:
        return _drop(self._whole.scored_pairs, score_of)

    @cached_property
    def _whole_level(self) -> Estimate:
        return _level(self._whole, score_of)

    def _pass_rate_regression(self, of_the_mean: Check) -> Iterator[Check]:
        """The limit that `max_regression` implies for the pass rate, where that differs from the mean."""
        whole, limit = self._whole, PASS_RATE_ROOM * (of_the_mean.limit or 0.0)
        grades = (grade for pair in whole.pairs for side in (pair.old, pair.new) for grade in side.counted)
        if limit < 1 and any(grade.score != grade.passed for grade in grades):
            part = replace(whole, score=whole.passed, is_implied=True)
            check = part.own(self._regression(part, limit, PASS_RATE_REGRESSION))
            yield check if self._context.mixes_scorers else replace(check, echoes=of_the_mean.name)

    def _regression(self, part: Slice, limit: float, rule: Rule = MAX_REGRESSION) -> Check:
        check = self._check_drop(rule, part, part.pairs, self._context.drop, limit)
        if not self._context.alignment.has_errors:
            return check
        scored = self._check_drop(rule, part, part.scored_pairs, self._whole_scored_drop, limit)
        return with_and_without_errors(check, scored, has_errors_now=part.has_errors)

    def _check_drop(
        self, rule: Rule, part: Slice, pairs: Sequence[Pair], whole: Estimate, limit: float
    ) -> Check:
        if not pairs:
            return not_compared(rule, limit)
        measured = Measured("mean score", whole, whole.standard_error)
        if part is not self._whole:
            own = _drop(pairs, part.score)
            name, among = rule.label.lower(), self._blocking_slices
            among += self._among_implied if part.is_implied else 0
            measured = Measured(name, own, own.standard_error_within(whole), among, part.is_implied)
        samples = [pair.samples(part.score) for pair in pairs]
        both = {
            pair.new.id: (mean(old.values), mean(new.values))
            for pair, (old, new, _) in zip(pairs, samples, strict=True)
            if old.values and new.values
        }
        before, after = (mean(side) for side in zip(*both.values(), strict=True)) if both else (None, None)
        basis = self._context.basis(len(pairs), len(part.results), is_floor=False)
        check = check_drop(self._context, rule, measured, limit)
        check = replace(check, before=before, after=after, basis=basis)
        drops = {case_id: was - now for case_id, (was, now) in both.items()}
        return _naming(check, drops) if check.state == "failed" else check

    def _is_bad_luck(self, part: Slice, rule: Rule, limit: float, estimate: Estimate) -> bool:
        """Whether main meets the floor on average, and a change without its own drop misses it by noise."""
        context, past = self._context, {pair.new.id: pair.past for pair in part.pairs if pair.past}
        if not past or part.section == "scorers" or context.has_own_drop:
            return False
        bar, usual, noise = context.report.settings.threshold, [], 0.0
        for result in part.results:
            scores = past.get(result.id) or [grade.score for grade in result.counted]
            values = [float(at_least(score, bar)) for score in scores] if rule is MIN_PASS_RATE else scores
            usual.append(mean(values))
            noise += (variance(values) or 0.0) / len(result.trials) if rose_and_dropped(scores) else 0.0
        room = CLEAR_FAIL * math.sqrt(noise) / len(usual)
        return at_least(mean(usual), limit) and at_least(estimate.highest + room, limit)

    def _floor(self, part: Slice, rule: Rule, measure: Measure, limit: float) -> Check:
        context, estimate = self._context, _level(part, measure)
        measured = Measured(rule.label.lower(), estimate, estimate.standard_error)
        if part is not self._whole:
            error = estimate.standard_error_within(self._whole_level)
            measured = replace(measured, error=error, among=self._blocking_slices)
        check = check_floor(context, rule, measured, _reported(part.results, measure), limit)
        shared, total = len(part.pairs), len(part.results)
        before = _reported([pair.old for pair in part.pairs], measure)
        basis = context.basis(shared, total, is_floor=True)
        check = replace(check, before=before if shared == total else None, basis=basis)
        if check.state != "failed":
            return check
        if self._is_bad_luck(part, rule, limit, estimate):
            message = f"{check.message} Main meets it on average, and this is within the noise."
            return replace(check, state="noise", message=message)
        if context.gate.every_case_must_pass:
            message = f"{check.message} With no limit on quality under `gate`, every case must pass."
            check = replace(check, message=message)
        check = against_main(context, check, before, _drop(part.pairs, measure))
        levels = {each.id: _reported([each], measure) for each in part.results}
        shortfalls = {case_id: limit - level for case_id, level in levels.items() if level is not None}
        floor = limit - allowance(context, measured)
        is_from_errors = part.has_errors and _passes_without_errors(part, measure, floor)
        return replace(_naming(check, shortfalls), is_from_errors=is_from_errors)


def checks(context: GateContext) -> Iterator[Check]:
    return _Means(context).checks()
