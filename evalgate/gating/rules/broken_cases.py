"""`max_broken`: cases that passed every trial of the baseline, and fail every trial now."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalgate.core.check import Check, regression_rule
from evalgate.core.gate_settings import CaseLimits
from evalgate.core.history import rose_and_dropped
from evalgate.core.result import sample
from evalgate.core.trial import TOLERANCE, at_least
from evalgate.gating.baseline.alignment import Pair
from evalgate.gating.context import GateContext
from evalgate.gating.noise_test import UNDECIDED, not_compared
from evalgate.gating.slices import Slice, tag_slices, whole_suite
from evalgate.util.phrases import count, listed

PLACE = 2
MAX_BROKEN = regression_rule("max_broken", "cases that passed now fail", 1, "Broken cases", "cases")
ROOM = 2  # Times `max_regression`. Even an added space in a prompt flips some answers.


def _has_stopped_passing(pair: Pair) -> bool:
    """Whether the case always passed and now never does. The baseline's errors are left out."""
    before = sample(pair.old, lambda grade: float(grade.passed), without_errors=True).values
    before += [float(grade.passed) for grade in pair.stored.retrial_grades if grade and pair.is_fresh]
    now = (*pair.new.grades, *pair.new.retrial_grades)
    return bool(before or pair.lost) and all(before) and not any(grade and grade.passed for grade in now)


def _fails_now_and_then(pair: Pair) -> bool:
    return rose_and_dropped(pair.past) and not at_least(min(pair.past), pair.old.threshold)


def _pairs(part: Slice) -> list[Pair]:
    return [*{pair.new.id: pair for pair in (*part.pairs, *part.scored_pairs)}.values()]


def _check(context: GateContext, pairs: Sequence[Pair], limit: int) -> Check:
    failing = [pair for pair in pairs if _has_stopped_passing(pair)]
    broken = [
        pair.new for pair in failing if not pair.lost and all((*pair.new.grades, *pair.new.retrial_grades))
    ]
    ids, most = [result.id for result in broken], context.report.settings.max_repeats
    unsettled = (each for each in broken if each.id in context.unsettled)
    suspects = [each.id for each in unsettled if len(each.trials) + len(each.retrials) < most]
    check = Check(MAX_BROKEN, "passed", "", len(ids), limit, after=len(ids), suspects=suspects)
    if len(ids) > limit >= len(ids) - len(suspects):
        message = f"These look broken, but have not had `max_repeats` trials: {listed(suspects)}."
        return replace(check, state="undecided", message=message)
    if len(ids) > limit:
        message = (
            f"{count(len(ids), 'case')} passed every trial of the baseline, and failed every trial now; "
            f"the limit is {limit:,}."
        )
        crashed = sum(all(trial.is_error for trial in (*each.trials, *each.retrials)) for each in broken)
        is_from_errors = len(ids) - crashed <= limit
        return replace(check, state="failed", message=message, cases=ids, is_from_errors=is_from_errors)
    if len(failing) > limit:
        unknown = [pair.new.id for pair in failing if pair.new.id not in ids]
        return replace(check, state="undecided", message=f"{UNDECIDED}: {listed(unknown)} may be broken.")
    return replace(check, cases=[each for each in ids if each not in suspects])


def _implied(context: GateContext, pairs: Sequence[Pair], max_regression: float) -> Check:
    """No settled case may break. A share of the others may, besides those that fail now and then."""
    settled = {*context.run.stats.replayed_cases}
    others = [pair for pair in pairs if pair.new.id not in settled and pair.new.id not in context.supposed]
    check = _check(context, [pair for pair in pairs if pair.new.id in settled], 0)
    if check.state == "failed":
        check = replace(
            check, message=f"{check.message} The model's replies are the same, so the code broke them."
        )
    else:
        limit = math.floor(ROOM * max_regression * len(others) + TOLERANCE)
        check = _check(context, [pair for pair in others if not _fails_now_and_then(pair)], limit)
    return replace(check, is_implied=True, echoes="max_regression")


def checks(context: GateContext) -> Iterator[Check]:
    gate, whole = context.gate, whole_suite(context)
    if gate.max_broken is None and gate.max_regression is not None and whole.pairs:
        yield _implied(context, _pairs(whole), gate.max_regression)
    for part in (whole, *tag_slices(context)):
        if isinstance(part.limits, CaseLimits) and (limit := part.limits.max_broken) is not None:
            yield part.own(
                _check(context, _pairs(part), limit) if part.pairs else not_compared(MAX_BROKEN, limit)
            )
