"""Which trials a verdict still needs. docs/statistics.md gives the method.

Every unsettled case takes each step. Trying again only what failed today would hide a change that makes
every case a little flaky.
"""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from evalgate.core.baseline import Baseline
from evalgate.core.check import GAPS, Check
from evalgate.core.history import MAX_TRIALS, History, as_remembered
from evalgate.core.outcome import Trigger
from evalgate.core.report import Report
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.usage import Source
from evalgate.core.verdict import FurtherTrials
from evalgate.gating.context import ONE_IN, GateContext
from evalgate.gating.decision import evaluate_rules
from evalgate.gating.edits import with_old_cases
from evalgate.gating.rules.pairwise import PAIRWISE

DEFAULT_MAX_REPEATS = 8
FEWEST_IN_ALL = 24  # Trials of a first look, over all of a small suite's cases.


def steps(max_repeats: int) -> Iterator[tuple[int, int]]:
    """The trials of a stable case and of a flaky one, after each step."""
    for power in range(math.ceil(math.log2(max_repeats)) + 1):
        yield min(2**power, max_repeats), min(2 ** (power + 1), max_repeats)


def _inner(check: Check) -> Check:
    return check.inner or check


def _compares_quality(check: Check) -> bool:
    rule = _inner(check).rule
    return rule.compares and rule.about == "quality" and rule is not PAIRWISE and check.state != "unchecked"


def _sources(result: CaseResult) -> set[Source]:
    """Where the target's replies came from, in the case's first trial."""
    return {call.source for call in result.trials[0].usage.calls if call.role in ("target", "services")}


def lacking(wanted: Mapping[str, int], results: Mapping[str, CaseResult]) -> dict[str, int]:
    return {
        each: trials
        for each, trials in wanted.items()
        if each not in results or len(results[each].trials) < trials
    }


def _base_lacks(context: GateContext, fresh: Mapping[str, CaseResult]) -> dict[str, int]:
    """The trials that would bring the base level with the change, after an attempt that was cut short."""
    paired = (pair.new for pair in context.alignment.pairs if pair.new.id in context.unsettled)
    return lacking({each.id: len(each.trials) for each in paired}, fresh)


def _base_retrials(checks: Sequence[Check], fresh: Mapping[str, CaseResult], most: int) -> dict[str, int]:
    """The base's trials of broken cases. It must pass as many as the change fails."""
    counted = map(_inner, checks)
    ids = (each for check in counted if check.rule.unit == "cases" for each in check.cases)
    broken = (fresh[each] for each in ids if each in fresh)
    return {each.id: most for each in broken if len(each.trials) + len(each.retrials) < most}


def _apart(further: FurtherTrials, old_cases: Collection[str]) -> FurtherTrials:
    """Tells the trials of old cases from those of today's."""
    todays, old = (
        FurtherTrials(
            {each: trials for each, trials in further.pending.items() if (each in old_cases) == is_old},
            {each for each in further.suspects if (each in old_cases) == is_old},
        )
        for is_old in (False, True)
    )
    return replace(todays, of_base=further.of_base, of_old_cases=old or None)


def as_its_own_suite(run: RunRecord) -> RunRecord:
    """A shard as a filtered run, so that it can look at its own cases."""
    if not run.report.shard:
        return run
    return replace(run.with_stats(tags=[]), report=replace(run.report, shard=None, filtered=True))


@dataclass
class Steps:
    """Asked after each batch of trials, until it wants no more."""

    baseline: Baseline
    trigger: Trigger
    has_base: bool = False  # The base commit may be run.
    fills_small_suites: bool = True
    dropped_earlier: Collection[str] = ()  # In an earlier commit of this pull request, which did not pass.
    is_first_look: bool = True

    def __call__(self, run: RunRecord) -> FurtherTrials:
        context = GateContext.of(as_its_own_suite(run), self.baseline, self.trigger)
        context = replace(context, is_first_look=self.is_first_look)
        before = with_old_cases(context)
        if not (context.unsettled or (before and before.unsettled)):
            return FurtherTrials()
        checks = evaluate_rules(context)
        own = [each for each in checks if each.rule is not GAPS]
        further = self._further(context, own) if context.unsettled else FurtherTrials()
        has_failed = any(each.fails and not each.in_doubt and self._counts(each) for each in own)
        is_level = not (further or has_failed) and self.is_first_look == context.is_first_look
        if before and before.unsettled and is_level:
            further = self._further(before, [each for each in checks if each.rule is GAPS])
            further = _apart(further, run.old_cases.by_id if run.old_cases else ())
        if not further and self.is_first_look != context.is_first_look:
            return self(run)
        return further or self._for_history(context, checks)

    def _further(self, context: GateContext, checks: Sequence[Check]) -> FurtherTrials:
        if self.is_first_look and (pending := self._for_first_look(context, checks)):
            return FurtherTrials(pending)
        further = self._for_verdict(context, [*filter(self._counts, checks)])
        self.is_first_look &= not (further.pending or further.of_base)
        return further

    def _counts(self, check: Check) -> bool:
        """Whether trials may be spent on it. A baseline's run takes them only before it would fail."""
        rule, trigger = check.rule, self.trigger
        is_past_help = trigger.kind == "push" and not rule.holds_on_main
        if check.can_be_accepted and (trigger.accepted or is_past_help):
            return False
        return not (trigger.leaves_baseline and check.state == "passed")

    def _for_first_look(self, context: GateContext, checks: Sequence[Check]) -> dict[str, int]:
        if self.trigger.leaves_baseline or not any(map(_compares_quality, checks)):
            return {}
        most, total = context.report.settings.max_repeats, context.report.total
        fewest = min(most, math.ceil(FEWEST_IN_ALL / total)) if self.fills_small_suites else 1
        # Only its judge was asked again, so new answers would be paid for though no request has changed.
        changed = (each.id for each in context.unsettled.values() if _sources(each) != {"baseline"})
        wanted = {each: most if each in self.dropped_earlier else fewest for each in changed}
        return lacking(wanted, context.unsettled)

    def _for_verdict(self, context: GateContext, checks: Sequence[Check]) -> FurtherTrials:
        fresh = context.run.base_beside(context.old) if context.old else {}
        compared = [*filter(_compares_quality, checks)] if self.has_base else []
        # Until the base has been run, no drop is known to be the change's.
        has_dropped = context.dropped and any(each.in_doubt or each.blocks for each in compared)
        has_lost = self.has_base and any(each.rule is PAIRWISE and each.fails for each in checks)
        if not fresh and (has_dropped or has_lost):
            return self._next_step(context, fresh)
        if fresh and self.has_base and (behind := _base_lacks(context, fresh)):
            return FurtherTrials(of_base=behind)
        decided = {_inner(each).name for each in checks if each.fails and not each.in_doubt}
        doubts = [each for each in checks if each.in_doubt and each.echoes not in decided]
        with_base = fresh and self.has_base and any(map(_compares_quality, doubts))
        if doubts and (step := self._next_step(context, fresh if with_base else None)):
            return step
        if doubts and self.is_first_look:  # It has had the first step's trials already.
            self.is_first_look = False
            return FurtherTrials()
        # A limit that nobody has set is not worth trials once the run has failed.
        open_checks = [
            each for each in checks if not (_inner(each).is_implied and decided - {_inner(each).name})
        ]
        for is_implied in (False, True):
            alike = (check for check in open_checks if _inner(check).is_implied == is_implied)
            if suspects := {case_id for check in alike for case_id in check.suspects}:
                return FurtherTrials(suspects=suspects)
        retried = _base_retrials(open_checks, fresh, context.report.settings.max_repeats)
        return FurtherTrials(of_base=retried if self.has_base else {})

    def _next_step(self, context: GateContext, fresh: Mapping[str, CaseResult] | None) -> FurtherTrials:
        """The first step that either side has not taken. Without `fresh`, the change takes it alone."""
        own, paired = context.unsettled, {pair.new.id for pair in context.alignment.pairs}
        every = [*steps(context.report.settings.max_repeats)]
        for if_stable, if_flaky in every[:1] if self.is_first_look else every:
            wanted = {
                each: max(len(own[each].trials), if_stable if context.is_stable(each) else if_flaky)
                for each in own
            }
            shared = {each: wanted[each] for each in own if each in paired}
            of_base = {} if fresh is None else lacking(shared, fresh)
            if step := FurtherTrials(lacking(wanted, own), of_base=of_base):
                return step
        return FurtherTrials()

    def _for_history(self, context: GateContext, checks: Sequence[Check]) -> FurtherTrials:
        """Confirms the breaks of a bad merge, which would else count as flakiness. A replay stays free."""
        if self.trigger.kind != "push" or not any(
            each.is_missed for each in filter(_compares_quality, checks)
        ):
            return FurtherTrials()
        dropped = (context.unsettled[each] for each in context.dropped if context.is_stable(each))
        live = (each for each in dropped if _sources(each).isdisjoint(("baseline", "cache")))
        wanted = dict.fromkeys((each.id for each in live), min(2, context.report.settings.max_repeats))
        return FurtherTrials(lacking(wanted, context.unsettled))


def ahead_of_time(report: Report, history: History) -> FurtherTrials:
    """The trials to take next for a baseline whose commit cannot be run again."""
    results, settings = report.results, report.settings
    known = {
        each.id: past[0] for each in results if len(past := history.trials.get(each.id, [])) >= MAX_TRIALS
    }
    as_ever = {
        each.id: all(as_remembered(grade.score) == known[each.id] for grade in each.grades if grade)
        for each in results
        if each.id in known and history.is_stable(each.id)
    }
    is_shaken = [*as_ever.values()].count(False) >= max(2, len(results) / ONE_IN)
    fewest = max(settings.repeats, settings.max_repeats // 2 if is_shaken else 1)
    wanted = {each.id: fewest if as_ever.get(each.id) else settings.max_repeats for each in results}
    return FurtherTrials(lacking(wanted, report.by_id))
