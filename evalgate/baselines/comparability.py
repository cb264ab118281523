"""Whether a comparison says enough for a rule to have held."""

from evalgate.baselines.alignment import Alignment
from evalgate.model.report import Report
from evalgate.model.trial import at_least
from evalgate.model.verdict import figure
from evalgate.support.values import count


def _was_stopped_at_a_failure(baseline: Report, report: Report, removed: list[str]) -> bool:
    """Another runner's last test has failed, and all that used to follow it are gone."""
    last, ids = report.results[-1], [result.id for result in baseline.results]
    is_reported = any(info.is_reported for info in last.scorers.values())
    if last.status == "passed" or last.id not in ids or not is_reported:
        return False
    following = ids[ids.index(last.id) + 1 :]
    return bool(following) and set(following) <= set(removed)


def why_not_compared(
    baseline: Report, report: Report, alignment: Alignment, called: str = "baseline"
) -> str | None:
    if not alignment.pairs:
        if alignment.left_out_scorers or alignment.unscored_before:
            return f"The {called} has no score that today's scorers would give, so nothing can be compared."
        return f"The {called} shares no case with this run, so nothing can be compared."
    if alignment.removed and _was_stopped_at_a_failure(baseline, report, alignment.removed):
        return "The runner seems to have stopped at a failure. Run it without -x, --maxfail or --bail."
    smaller, least = min(baseline.total, report.total), report.settings.gate.min_compared
    if not at_least(alignment.compared, least * smaller):
        return (
            f"Only {alignment.compared:,} of {count(smaller, 'case')} can be compared with the {called}, "
            f"and min_compared asks for {figure(least, 'share')}."
        )
    every = (*alignment.pairs, *alignment.sound_pairs)
    if not any(pair.lost or any(grade.score for grade in pair.old.grades if grade) for pair in every):
        return f"The {called} scores 0 on every compared case, so no fall could show."
    return None
