"""Whether a comparison says enough for a rule to pass."""

from evalgate.core.check import figure
from evalgate.core.report import Report
from evalgate.core.trial import at_least
from evalgate.gating.baseline.alignment import Alignment
from evalgate.util.phrases import count


def why_not_compared(
    baseline: Report,
    report: Report,
    alignment: Alignment,
    called: str = "baseline",
    *,
    may_be_zero: bool = False,
) -> str | None:
    if not alignment.pairs:
        if alignment.left_out_scorers or alignment.unscored_before:
            return f"The {called} has no score that today's scorers would give, so nothing can be compared."
        return f"The {called} shares no case with this run, so nothing can be compared."
    if alignment.was_cut_short:
        return "The runner seems to have stopped at a failure. Run it without -x, --maxfail or --bail."
    smaller, least = min(baseline.total, report.total), report.settings.gate.min_compared
    if not at_least(alignment.compared, least * smaller):
        return (
            f"Only {alignment.compared:,} of {count(smaller, 'case')} can be compared with the {called}, "
            f"and min_compared asks for {figure(least, 'share')}."
        )
    every = (*alignment.pairs, *alignment.scored_pairs)
    could_drop = any(pair.lost or any(grade.score for grade in pair.old.grades if grade) for pair in every)
    if not (could_drop or may_be_zero):
        return f"The {called} scores 0 on every compared case, so no drop could show."
    return None
