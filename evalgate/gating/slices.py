"""The parts of a suite that limits apply to: all of it, a scorer or a tag."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evalgate.core.check import Check
from evalgate.core.gate_settings import EACH, Limits, SliceKind, SliceLimits
from evalgate.core.result import CaseResult, Measure, score_of
from evalgate.core.trial import Grade, at_least, scorer_of, tidy
from evalgate.gating.baseline.alignment import Pair
from evalgate.gating.context import GateContext


def _passed(grade: Grade) -> float:
    return float(grade.passed)


@dataclass
class Slice:
    section: SliceKind | None
    subject: str
    limits: Limits
    results: Sequence[CaseResult]
    pairs: Sequence[Pair]
    scored_pairs: Sequence[Pair]
    score: Measure = score_of
    passed: Measure = _passed
    is_implied: bool = False

    @property
    def only_warns(self) -> bool:
        return isinstance(self.limits, SliceLimits) and bool(self.limits.warn)

    @property
    def has_errors(self) -> bool:
        return any(result.has_error for result in self.results)

    def own(self, check: Check) -> Check:
        """The check, marked as this slice's."""
        check = replace(check, is_advisory=True, in_doubt=False) if self.only_warns else check
        return replace(check, section=self.section, subject=self.subject, is_implied=self.is_implied)


def whole_suite(context: GateContext) -> Slice:
    limits = Limits(min_pass_rate=1.0) if context.gate.every_case_must_pass else context.gate
    alignment = context.alignment
    return Slice(None, "", limits, context.report.results, alignment.pairs, alignment.scored_pairs)


def _scorer_slice(name: str, context: GateContext) -> Slice:
    """The slice of a scorer or of one of its parts. A part that only the baseline has counts as 0."""
    report, alignment, limits = context.report, context.alignment, context.gate.for_slice("scorers", name)
    owner = scorer_of(name, report.scorer_names) or name

    def has_it(result: CaseResult) -> bool:
        return owner in result.scorers and (owner == name or name in result.scores or not result.is_scored)

    results = [*filter(has_it, report.results)]
    required = next((result.scorers[name].required for result in results if name == owner), None)
    pairs, scored_pairs = (
        [pair for pair in each if owner in pair.new.scorers and has_it(pair.old)]
        for each in (alignment.pairs, alignment.scored_pairs)
    )
    if limits.warn is None:
        limits = limits.model_copy(update={"warn": context.gate.for_slice("scorers", owner).warn})
    bar = required or report.settings.threshold

    def score(grade: Grade) -> float:
        return grade.scores.get(name, 0.0)

    def passed(grade: Grade) -> float:
        return float(at_least(score(grade), bar))

    return Slice("scorers", name, limits, results, pairs, scored_pairs, score, passed)


def scorer_slices(context: GateContext) -> Iterator[Slice]:
    limited = context.gate.scorers
    for name in (*context.report.scorer_names, *context.part_names) if limited else ():
        if name in limited or EACH in limited:
            yield _scorer_slice(name, context)


def implied_slices(context: GateContext) -> Iterator[Slice]:
    """Each weighted scorer and part alone, with the limit that `max_regression` means for the weightiest.

    One that only some cases have gets more room, as if it had not dropped on the others.
    """
    limit, pairs = context.gate.max_regression, context.alignment.pairs
    if limit is None or not (context.mixes_scorers or context.part_names):
        return
    weights: dict[str, float] = {}
    for scorers in context.report.scorer_sets:
        weights |= {name: info.weight for name, info in scorers.items() if info.weight > weights.get(name, 0)}
    of_parts = {
        name: weights.get(scorer_of(name, context.report.scorer_names) or "") for name in context.part_names
    }
    for name, weight in ((weights if context.mixes_scorers else {}) | of_parts).items():
        part = _scorer_slice(name, context)
        if weight and part.pairs and part.limits.max_regression is None:
            room = tidy(limit * max(weights.values()) / weight * len(pairs) / len(part.pairs))
            if room < 1:
                limits = SliceLimits(max_regression=room, warn=part.only_warns)
                yield replace(part, limits=limits, is_implied=True)


def tag_slices(context: GateContext) -> Iterator[Slice]:
    rules, alignment = context.gate, context.alignment
    if not rules.tags:
        return
    both = [{pair.new.id: pair for pair in pairs} for pairs in (alignment.pairs, alignment.scored_pairs)]
    for tag, part in context.report.by_tag.items():
        if tag in rules.tags or EACH in rules.tags:
            results = part.results
            pairs, scored = ([by_id[each.id] for each in results if each.id in by_id] for by_id in both)
            yield Slice("tags", tag, rules.for_slice("tags", tag), results, pairs, scored)
