"""history.json of format 1, which has one drift for the whole suite and no references."""

from dataclasses import replace

from evalgate.core.history import History, Reference
from evalgate.core.report import Report
from evalgate.core.trial import at_least, tidy


def with_references(history: History, report: Report) -> History:
    """Shares the drift out among the cases, so that it is the same now and shrinks as they are fixed.

    It goes first to those that are known to have done better, and then to all that could.
    """
    scored = (each.last_scored or each for each in report.results)
    scores = {each.id: each.score or 0.0 for each in scored if each.is_scored}
    counting = scores.keys() & report.counting.by_id.keys()
    best = {
        each: max(history.broken.get(each, 0.0), scores[each], *history.trials[each]) for each in counting
    }
    drift = min(1.0, max(0.0, history.drift))
    left = drift * report.counting.total
    for ceilings in (best, dict.fromkeys(counting, 1.0)):
        if room := sum(ceilings[each] - scores[each] for each in counting):
            share = min(1.0, left / room)
            scores |= {each: scores[each] + share * (ceilings[each] - scores[each]) for each in counting}
            left -= share * room
    limit = report.settings.gate.drift_limit
    return replace(
        history,
        references={each: Reference(tidy(score), tidy(score)) for each, score in scores.items()},
        unexplained=tidy(left / max(1, report.counting.total)),
        failed_at=0.0 if limit is None or at_least(limit, drift) else drift,
    )
