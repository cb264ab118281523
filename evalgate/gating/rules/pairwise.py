"""`pairwise`: the net loss among a judge's preferences between the baseline's outputs and this run's."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from evalgate.core.check import Check, figure, regression_rule
from evalgate.core.matchup import added_crashes, matchup
from evalgate.core.preference import PairwiseTally, Preference
from evalgate.core.result import CaseResult
from evalgate.core.trial import at_least, mean, tidy
from evalgate.gating.context import GateContext
from evalgate.gating.noise_test import UNDECIDED, not_compared
from evalgate.gating.statistics import FALSE_ALARMS, sign_test
from evalgate.util.phrases import count

PLACE = 4
PAIRWISE = regression_rule("pairwise", "the judge prefers the baseline", 1, "Pairwise net loss", "share")
_NOT_ASKED = Preference(
    "unjudged", "No judge has compared these outputs. Give `evalgate run` this baseline and these criteria."
)


def _old_results(context: GateContext) -> Mapping[str, CaseResult]:
    """The baseline's, or the base commit's fresh ones."""
    return {**context.old.report.by_id, **context.run.base_beside(context.old)} if context.old else {}


def tally(context: GateContext) -> PairwiseTally | None:
    if not (context.gate.pairwise and context.old):
        return None
    stored = _old_results(context)
    preferences, lengths, identical = {}, [], 0
    for new in context.report.results:
        if new.id in stored and (both := matchup(stored[new.id], new, context.gate.pairwise.criteria)):
            is_judged = new.preference and new.preference.of == both.of
            preferences[new.id] = both.obvious or (new.preference if is_judged else None) or _NOT_ASKED
            identical += both.is_identical
            lengths += [(len(both.before), len(both.after))] if both.after else []
    before, after = (mean([pair[side] for pair in lengths]) for side in (0, 1))
    return PairwiseTally(preferences, identical, before, after) if preferences else None


def _crashes(context: GateContext, counted: PairwiseTally) -> tuple[int, int]:
    """The cases that crash more than in the baseline, and as many of those that crash less as offset them."""
    stored = _old_results(context)
    added = {new.id: added_crashes(stored[new.id], new) for new in context.report.results if new.id in stored}
    crashed = sum(added[case_id] > 0 for case_id in counted.preferences)
    return crashed, min(crashed, sum(each < 0 for each in added.values()))


def _check(context: GateContext, counted: PairwiseTally, limit: float) -> Check:
    wins, losses, shared = counted.wins, counted.losses, len(counted.preferences)
    unjudged, (crashed, recovered) = counted.ids("unjudged"), _crashes(context, counted)

    def is_clear_loss(wins: int, losses: int) -> bool:
        return not at_least(limit, (losses - wins) / shared) and sign_test(losses, wins) < FALSE_ALARMS

    def fails(wins: int, losses: int) -> bool:
        """Whether the loss is clear with crashes or without, so that the baseline's never help."""
        return is_clear_loss(wins + recovered, losses) or is_clear_loss(wins, losses - crashed)

    net_loss = tidy((losses - wins - recovered) / shared)
    check = Check(PAIRWISE, "passed", "", net_loss, limit, after=net_loss)
    summary = (
        f"This run lost {losses:,} and won {wins + recovered:,} of {count(shared, 'case')}, "
        f"a net loss of {figure(net_loss, 'share', limit)}"
    )
    if fails(wins + len(unjudged), losses):
        message = f"{summary}; the limit is {figure(limit, 'share', net_loss)}."
        check = replace(check, state="failed", message=message, cases=counted.ids("loss"))
        return replace(check, is_from_errors=not is_clear_loss(wins, losses - crashed))
    if fails(wins, losses + len(unjudged)) or len(unjudged) > context.gate.max_errors * shared:
        return replace(check, state="undecided", message=f"{UNDECIDED}: {counted.about_unjudged}")
    if 2 * counted.flips > counted.judged:
        message = f"The judge flipped with the order in {counted.flips:,} of {count(counted.judged, 'case')}"
        message += ". Choose another with `evalgate calibrate`."
        return replace(check, state="undecided", message=message)
    if not at_least(limit, net_loss) and sign_test(shared, 0) >= FALSE_ALARMS:
        message = f"{summary}, and so few cases cannot tell that from chance. Add cases, up to five at least."
        return replace(check, state="undecided", message=message, cases=counted.ids("loss"))
    if not at_least(limit, net_loss):
        return replace(check, state="noise", message=f"{summary}, which is over the limit but may be chance.")
    return check


def checks(context: GateContext) -> Iterator[Check]:
    if settings := context.gate.pairwise:
        counted, limit = tally(context), settings.max_net_loss
        yield _check(context, counted, limit) if counted else not_compared(PAIRWISE, limit)
