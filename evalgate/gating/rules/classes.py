"""`classes` and `min_macro_f1`. Their noise comes from drawing each case's trials again."""

import random
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from evalgate.core.check import Check, Rule
from evalgate.core.classes import NO_ANSWER, ClassScores, Confusion, ConfusionMatrix, Prediction
from evalgate.core.gate_settings import EACH
from evalgate.core.result import CaseResult
from evalgate.core.trial import TOLERANCE, mean, tidy
from evalgate.gating.baseline.alignment import Pair
from evalgate.gating.context import GateContext
from evalgate.gating.noise_test import (
    Measured,
    against_main,
    check_drop,
    check_floor,
    not_compared,
    with_and_without_errors,
)
from evalgate.gating.rules.means import MAX_REGRESSION, MIN_MEAN_SCORE
from evalgate.gating.statistics import Estimate, variance
from evalgate.util.normal_text import label_key

PLACE = 3
RESAMPLES = 200

MIN_MACRO_F1 = replace(MIN_MEAN_SCORE, key="min_macro_f1", label="Macro F1", is_of_a_mean=False)
MAX_F1_REGRESSION = replace(MAX_REGRESSION, label="F1", is_of_a_mean=False)
_FLOORS = {
    name.lower(): replace(MIN_MACRO_F1, key=f"min_{name.lower()}", label=name)
    for name in ("Precision", "Recall", "F1")
}

# From the scores of each class to one figure.
Figure = Callable[[Callable[[str], ClassScores]], float]


@dataclass(frozen=True)
class _Case:
    id: str
    expected: str
    predictions: Sequence[Prediction]
    seed: str  # Two cases with the same one are drawn alike.
    stand_ins: Sequence[Prediction] = ()  # The baseline's, which tell how much a single trial may vary.

    @cached_property
    def known(self) -> list[str]:
        return [each for each in self.predictions if each is not None]

    @cached_property
    def pool(self) -> list[str]:
        borrowed = [each for each in self.stand_ins if each is not None] if len(self.known) == 1 else []
        return self.known + borrowed if len(borrowed) > 1 else self.known

    def resampled(self) -> list[list[str]]:
        """Draws the case's labels again, one fewer than it has, which gives the variance of its mean."""
        chance = random.Random(self.seed)
        return [chance.choices(self.pool, k=max(1, len(self.known) - 1)) for _ in range(RESAMPLES)]


class _Side:
    """The labelled cases of one run."""

    def __init__(self, cases: Sequence[_Case]) -> None:
        self.cases = cases
        self.matrix = ConfusionMatrix.of((case.expected, case.predictions) for case in cases)
        self.has_spread = any(len(case.pool) > 1 for case in cases)

    @cached_property
    def resampled(self) -> list[ConfusionMatrix]:
        varying = [case for case in self.cases if len(set(case.pool)) > 1]
        stable = ConfusionMatrix.of((c.expected, c.predictions) for c in self.cases if len(set(c.pool)) < 2)
        labels, draws = [case.expected for case in varying], [case.resampled() for case in varying]
        return [
            stable.with_cases(zip(labels, (each[number] for each in draws), strict=True))
            for number in range(RESAMPLES)
        ]

    def level(self, figure: Figure) -> Estimate:
        matrix = self.matrix
        spread = variance([figure(each.scores) for each in self.resampled]) or 0.0
        return Estimate(
            figure(matrix.scores), figure(matrix.at_worst), figure(matrix.at_best), 1, spread, self.has_spread
        )

    def behind(self, label: str | None, figure_name: str = "f1") -> list[str]:
        """The ids of the cases that cost this class, or any class, marks."""

        def costs_marks(case: _Case) -> bool:
            wrong = set(case.known) - {case.expected}
            is_missed = bool(wrong) and figure_name != "precision" and label in (None, case.expected)
            return is_missed or (figure_name != "recall" and label in wrong)

        return [case.id for case in self.cases if costs_marks(case)]


def _drop(before: _Side, after: _Side, figure: Figure) -> Estimate:
    old, new = before.matrix, after.matrix
    drops = [
        figure(was.scores) - figure(now.scores)
        for was, now in zip(before.resampled, after.resampled, strict=True)
    ]
    return Estimate(
        tidy(figure(old.scores) - figure(new.scores)),
        figure(old.at_worst) - figure(new.at_best),
        figure(old.at_best) - figure(new.at_worst),
        1,
        variance(drops) or 0.0,
        before.has_spread or after.has_spread,
    )


def _sides(pairs: Sequence[Pair]) -> tuple[_Side, _Side]:
    before, after = [], []
    for pair in pairs:
        if (label := pair.new.expected_label) is None:
            continue
        old, new = (side.predictions(without_errors=pair.without_errors) for side in (pair.old, pair.new))
        # What the baseline lacked on its own is simply left out.
        old = [each for each in old if each is not None] + [None] * pair.lost
        case_id = pair.new.id
        before.append(_Case(case_id, label, old, case_id if pair.same_draws else f"before {case_id}"))
        after.append(_Case(case_id, label, new, case_id, old))
    return _Side(before), _Side(after)


class _Classes:
    def __init__(self, context: GateContext) -> None:
        self._context, self._names = context, context.report.class_names
        self._paired = _sides(context.alignment.pairs)
        self._limits = {label: context.gate.for_class(label) for label in self._names}
        self._among = sum(bool(each.limits) for each in self._limits.values())
        self._has_errors = any(result.has_error for result in context.report.results)

    def _side(self, *, errors_are_missing: bool = False) -> _Side:
        old = {case.id: case.predictions for case in self._paired[0].cases}

        def said(result: CaseResult) -> list[Prediction]:
            labels = result.predictions()
            return [None if errors_are_missing and each == NO_ANSWER else each for each in labels]

        cases = [
            _Case(each.id, label, said(each), each.id, old.get(each.id, ()))
            for each in self._context.report.results
            if (label := each.expected_label) is not None
        ]
        return _Side(cases)

    @cached_property
    def _now(self) -> _Side:
        return self._side()

    @cached_property
    def _scored(self) -> tuple[_Side, _Side]:
        return _sides(self._context.alignment.scored_pairs)

    def checks(self) -> Iterator[Check]:
        if (floor := self._context.gate.min_macro_f1) is not None and self._names:
            yield self._floor(MIN_MACRO_F1, None, "f1", floor)
        for name in self._context.gate.classes:
            if name != EACH and label_key(name) not in self._names:
                message = "No case of this run has that label."
                yield Check(Rule("limits"), "unchecked", message, section="classes", subject=name)
        for label, limits in self._limits.items():
            limit = limits.max_regression
            own = [] if limit is None else [self._regression(label, limit)]
            own += [
                self._floor(rule, label, name, limits.limits[rule.key])
                for name, rule in _FLOORS.items()
                if rule.key in limits.limits
            ]
            yield from (replace(check, section="classes", subject=self._names[label]) for check in own)

    def _floor(self, rule: Rule, label: str | None, name: str, limit: float) -> Check:
        def figure_of(side: _Side) -> Figure:
            labels = list(side.matrix.expected) if label is None else [label]
            return lambda scores: mean([getattr(scores(each), name) for each in labels])

        now, old = self._now, self._paired[0]
        estimate = now.level(figure_of(now))
        words = rule.label[0].lower() + rule.label[1:] if name != "f1" or label is None else rule.label
        measured = Measured(words, estimate, estimate.standard_error, 1 if label is None else self._among)
        check = check_floor(self._context, rule, measured, estimate.value, limit)
        check = replace(check, basis=self._context.basis(len(old.cases), len(now.cases), is_floor=True))
        if len(old.cases) == len(now.cases):
            check = replace(check, before=figure_of(old)(old.matrix.scores))
        if check.state != "failed":
            return check
        if old.cases and (label is None or label in old.matrix.expected):
            before = figure_of(old)(old.matrix.scores)
            check = against_main(self._context, check, before, _drop(*self._paired, figure_of(old)))
        at_best = self._has_errors and figure_of(now)(self._side(errors_are_missing=True).matrix.at_best)
        is_from_errors = self._has_errors and at_best >= limit
        return replace(check, cases=now.behind(label, name), is_from_errors=is_from_errors)

    def _regression(self, label: str, limit: float) -> Check:
        check = self._check_drop(label, *self._paired, limit)
        if not self._context.alignment.has_errors:
            return check
        scored = self._check_drop(label, *self._scored, limit)
        return with_and_without_errors(check, scored, has_errors_now=self._has_errors)

    def _check_drop(self, label: str, before: _Side, after: _Side, limit: float) -> Check:
        if not after.matrix.expected[label]:
            return not_compared(MAX_F1_REGRESSION, limit)
        estimate = _drop(before, after, lambda scores: scores(label).f1)
        measured = Measured("F1", estimate, estimate.standard_error, self._among)
        check = check_drop(self._context, MAX_F1_REGRESSION, measured, limit)
        known = set(before.behind(label))
        cases = [case_id for case_id in after.behind(label) if case_id not in known] or after.behind(label)
        was, now = (side.matrix.scores(label).f1 for side in (before, after))
        basis = self._context.basis(len(after.cases), len(self._now.cases), is_floor=False)
        check = replace(check, basis=basis, before=was, after=now)
        return replace(check, cases=cases) if check.state == "failed" else check


def checks(context: GateContext) -> Iterator[Check]:
    if context.gate.classes or context.gate.min_macro_f1 is not None:
        yield from _Classes(context).checks()


def _wrong_labels(results: Sequence[CaseResult]) -> dict[tuple[str, str], dict[str, float]]:
    """By expected and given label, each case's share of trials that were so."""
    wrong: dict[tuple[str, str], dict[str, float]] = defaultdict(lambda: defaultdict(float))
    for result in results:
        if (expected := result.expected_label) is not None:
            known = [each for each in result.predictions() if each is not None]
            for given in known:
                if given != expected:
                    wrong[expected, given][result.id] += 1 / len(known)
    return wrong


def confusions(context: GateContext) -> list[Confusion]:
    """The confusions of labels that grew, the most first. Without a baseline, all of them."""
    names, pairs = context.report.class_names, context.alignment.pairs
    if not names:
        return []
    old = _wrong_labels([pair.old for pair in pairs])
    new = _wrong_labels([pair.new for pair in pairs] or context.report.results)
    found = [
        Confusion(
            names[expected],
            names.get(given, given),
            tidy(sum(old[expected, given].values())) if pairs else None,
            tidy(sum(cases.values())),
            sorted(cases, key=lambda case_id: case_id in old[expected, given]),
        )
        for (expected, given), cases in new.items()
    ]
    grown = [each for each in found if each.after > (each.before or 0.0) + TOLERANCE]
    return sorted(grown, key=lambda each: (each.before or 0.0) - each.after)
