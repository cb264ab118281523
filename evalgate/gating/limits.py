"""Applies floors and `max_regression` to the suite and its slices. docs/statistics.md gives the method."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from evalgate.core.report import Report, Result
from evalgate.core.rules import EACH, Limits, Rules, SliceLimits
from evalgate.core.trial import Grade, at_least, mean
from evalgate.core.verdict import Check, Noise, Rule, State, figure
from evalgate.gating.pairing import Measure, Pair, Pairing, sample, score_of
from evalgate.gating.statistics import POWER, Estimate, critical_value, estimate_fall, estimate_level

# In standard errors: how clear a result must be to end the run before max_repeats.
CLEAR_PASS, CLEAR_FAIL = 1.0, 2.0
UNDECIDED = "Skipped or unjudged cases decide it"
_SEVERITY = ("unchecked", "held", "noise", "undecided", "broken")

MAX_REGRESSION = Rule(
    "max_regression", "quality regressed", 1, "Mean score change", bound="fall", can_be_accepted=True
)
MIN_PASS_RATE = Rule("min_pass_rate", "quality is below the bar", 2, "Pass rate", "share", "floor")
MIN_MEAN_SCORE = Rule("min_mean_score", "quality is below the bar", 2, "Mean score", bound="floor")


def _passed(grade: Grade) -> float:
    return float(grade.passed)


def _fall(pairs: Sequence[Pair], measure: Measure) -> Estimate:
    return estimate_fall([pair.samples(measure) for pair in pairs])


@dataclass
class Slice:
    section: Literal["tags", "scorers"] | None
    subject: str
    limits: Limits
    results: Sequence[Result]
    pairs: Sequence[Pair]
    sound_pairs: Sequence[Pair]
    score: Measure = score_of
    passed: Measure = _passed

    @property
    def only_warns(self) -> bool:
        return isinstance(self.limits, SliceLimits) and bool(self.limits.warn)

    def holds_without_errors(self, measure: Measure, floor: float) -> bool:
        samples = [sample(result, measure, without_errors=True) for result in self.results]
        levels = [each.filled(1.0) for each in samples if each.values or each.missing]
        return not levels or at_least(mean(levels), floor)

    def level(self, measure: Measure) -> Estimate:
        old = {pair.new.id: pair.old for pair in self.pairs}
        return estimate_level(
            [
                (sample(result, measure), sample(old[result.id], measure) if result.id in old else None)
                for result in self.results
            ]
        )


def _scorer_slice(name: str, limits: Limits, report: Report, pairing: Pairing) -> Slice:
    results = [result for result in report.results if name in result.scorers]
    bar = next((result.scorers[name].required for result in results), None) or report.settings.threshold
    return Slice(
        "scorers",
        name,
        limits,
        results,
        [pair for pair in pairing.pairs if name in pair.new.scorers],
        [pair for pair in pairing.sound_pairs if name in pair.new.scorers],
        lambda grade: grade.scores[name],
        lambda grade: float(at_least(grade.scores[name], bar)),
    )


def _slices(report: Report, rules: Rules, pairing: Pairing) -> Iterator[Slice]:
    for name in report.scorer_names if rules.scorers else ():
        if name in rules.scorers or EACH in rules.scorers:
            yield _scorer_slice(name, rules.for_slice("scorers", name), report, pairing)
    both = [{pair.new.id: pair for pair in pairs} for pairs in (pairing.pairs, pairing.sound_pairs)]
    for tag, results in report.tagged.items() if rules.tags else ():
        if tag in rules.tags or EACH in rules.tags:
            pairs, sound = ([by_id[each.id] for each in results if each.id in by_id] for by_id in both)
            yield Slice("tags", tag, rules.for_slice("tags", tag), results, pairs, sound)


@dataclass
class Findings:
    """Every limit, checked. `doubts` holds the rules that another trial could settle."""

    report: Report
    rules: Rules
    pairing: Pairing
    checks: list[Check] = field(default_factory=list)
    doubts: list[Rule] = field(default_factory=list)

    def __post_init__(self) -> None:
        report, rules, pairing = self.report, self.rules, self.pairing
        self._is_sequential = report.settings.max_repeats > report.settings.repeats
        self._trials = min((len(result.trials) for result in report.results), default=0)
        limits = Limits(min_pass_rate=1.0) if rules.every_case_must_pass else rules
        self._whole = Slice(None, "", limits, report.results, pairing.pairs, pairing.sound_pairs)
        slices = list(_slices(report, rules, pairing))
        self._blocking_slices = sum(not each.only_warns for each in slices)
        for each in [self._whole, *slices]:
            if each.limits.max_regression is not None:
                self._add(each, *self._regression(each, each.limits.max_regression))
            if each.limits.min_pass_rate is not None:
                self._add(each, *self._floor(each, MIN_PASS_RATE, each.passed, each.limits.min_pass_rate))
            if each.limits.min_mean_score is not None:
                self._add(each, *self._floor(each, MIN_MEAN_SCORE, each.score, each.limits.min_mean_score))

    @cached_property
    def fall(self) -> Estimate:
        return _fall(self.pairing.pairs, score_of)

    @cached_property
    def _sound_fall(self) -> Estimate:
        return _fall(self.pairing.sound_pairs, score_of)

    @cached_property
    def _level(self) -> Estimate:
        return self._whole.level(score_of)

    @property
    def noise(self) -> Noise | None:
        if not self.fall.has_spread:
            return None
        error = self.fall.standard_error
        bar = max(self.rules.max_regression or 0.0, critical_value() * error if self._is_sequential else 0.0)
        return Noise(error, bar + POWER * error)

    def _add(self, part: Slice, check: Check, in_doubt: bool) -> None:
        if part.only_warns and check.blocks:
            check = replace(check, state="warned")
        self.checks.append(replace(check, section=part.section, subject=part.subject))
        if in_doubt and not part.only_warns:
            self.doubts.append(check.rule)

    def _in_doubt(self, part: Slice, excess: float, estimate: Estimate, clear_fail: float) -> bool:
        """`excess` is how far the figure is on the wrong side of its limit."""
        if not estimate.has_spread:
            return True
        if at_least(-excess, CLEAR_PASS * estimate.standard_error):
            return False
        return self._trials < 2 or not excess > clear_fail

    def _regression(self, part: Slice, limit: float) -> tuple[Check, bool]:
        """It must hold twice, so that the baseline's errors never help."""
        check, in_doubt = self._check_fall(part, part.pairs, self.fall, limit)
        if not self.pairing.has_errors:
            return check, in_doubt
        sound, also_in_doubt = self._check_fall(part, part.sound_pairs, self._sound_fall, limit)
        if _SEVERITY.index(sound.state) > _SEVERITY.index(check.state):
            check = replace(
                sound, message=f"{sound.message} This is against each case's last result without an error."
            )
        elif check.state == "broken" and sound.state != "broken":
            check = replace(check, is_from_errors=any(result.has_error for result in part.results))
        return check, in_doubt or also_in_doubt

    def _check_fall(
        self, part: Slice, pairs: Sequence[Pair], whole: Estimate, limit: float
    ) -> tuple[Check, bool]:
        rule = MAX_REGRESSION
        if not pairs:
            return Check(rule, "unchecked", "It shares no case with the baseline.", limit=limit), False
        estimate = whole if part is self._whole else _fall(pairs, part.score)
        error, critical = estimate.standard_error, critical_value()
        if part is not self._whole:
            error, critical = estimate.standard_error_within(whole), critical_value(self._blocking_slices)
        chance = critical * error if self._is_sequential else 0.0
        fall, bar = estimate.value, max(limit, chance)
        state: State = "held"
        fell = f"The mean score fell by {figure(fall, beside=limit)}"
        message = f"{fell}, more than the limit of {figure(limit, beside=fall)}."
        if not at_least(bar, estimate.lowest):
            state = "broken"
        elif not at_least(bar, estimate.highest):
            state, message = "undecided", f"{UNDECIDED}: the fall could be up to {figure(estimate.highest)}."
        elif fall is not None and not at_least(limit, fall):
            state, message = "noise", f"{fell}, which is over the limit but within the noise between trials."
        else:
            message = ""
        samples = [pair.samples(part.score) for pair in pairs]
        both = [(mean(old.values), mean(new.values)) for old, new, _ in samples if old.values and new.values]
        before, after = (mean(side) for side in zip(*both, strict=True)) if both else (None, None)
        clear_fail = max(CLEAR_FAIL, critical) * error
        in_doubt = fall is not None and self._in_doubt(part, fall - limit, estimate, clear_fail)
        return Check(rule, state, message, fall, limit, before, after), in_doubt

    def _floor(self, part: Slice, rule: Rule, measure: Measure, limit: float) -> tuple[Check, bool]:
        label, unit = rule.label, rule.unit
        estimate = part.level(measure)
        error, allowance = estimate.standard_error, 0.0
        if part is not self._whole and self._is_sequential:
            # One floor is held to the letter. Many get the room that keeps their false alarms as rare.
            room = critical_value(self._blocking_slices) - critical_value()
            allowance = room * estimate.standard_error_within(self._level)
        actual = _reported(part.results, measure)
        state: State = "held"
        below = (
            f"The {label.lower()} is {figure(actual, unit, limit)}, "
            f"below the floor of {figure(limit, unit, actual)}"
        )
        message = ""
        if not at_least(estimate.highest + allowance, limit):
            state, message = "broken", f"{below}."
            if part is self._whole and self.rules.every_case_must_pass:
                message += " With no limits under `gate`, every case must pass."
        elif not at_least(estimate.lowest + allowance, limit):
            state = "undecided"
            message = (
                f"{UNDECIDED}: the {label.lower()} lies between {figure(estimate.lowest, unit, limit)} and "
                f"{figure(estimate.highest, unit, limit)}, and the floor is {figure(limit, unit)}."
            )
        elif not at_least(estimate.lowest, limit):
            state, message = "noise", f"{below}, but within the noise between trials."
        value = estimate.value
        clear_fail = CLEAR_FAIL * error + allowance
        in_doubt = value is not None and self._in_doubt(part, limit - value, estimate, clear_fail)
        before = _reported([pair.old for pair in part.pairs], measure)
        check = Check(rule, state, message, actual, limit, before, actual)
        if state == "broken" and any(result.has_error for result in part.results):
            check = replace(check, is_from_errors=part.holds_without_errors(measure, limit - allowance))
        return check, in_doubt


def _reported(results: Sequence[Result], measure: Measure) -> float | None:
    """As the report counts it: unjudged trials as 0, and skipped ones not at all."""
    values = [mean([measure(grade) for grade in grades]) for result in results if (grades := result.counted)]
    return mean(values) if values else None
