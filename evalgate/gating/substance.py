"""Whether a comparison says enough for a rule to have held."""

from evalgate.core.report import Report
from evalgate.core.trial import at_least
from evalgate.core.values import count
from evalgate.core.verdict import figure
from evalgate.gating.pairing import Pairing


def why_not_compared(baseline: Report, report: Report, pairing: Pairing) -> str | None:
    if not pairing.pairs:
        if pairing.left_out_scorers or pairing.unscored_before:
            return "The baseline has no score that today's scorers would give, so nothing can be compared."
        return "The baseline shares no case with this run, so nothing can be compared."
    smaller, least = min(baseline.total, report.total), report.settings.gate.min_compared
    if not at_least(pairing.compared, least * smaller):
        return (
            f"Only {pairing.compared:,} of {count(smaller, 'case')} can be compared with the baseline, "
            f"and min_compared asks for {figure(least, 'share')}."
        )
    every = (*pairing.pairs, *pairing.sound_pairs)
    if not any(pair.lost or any(grade.score for grade in pair.old.grades if grade) for pair in every):
        return "The baseline scores 0 on every compared case, so no fall could show."
    return None
