"""`max_skipped` and `max_errors`: enough of the suite has been scored."""

from collections.abc import Iterator

from evalgate.core.check import COMPLETE, Check, Rule, figure
from evalgate.core.result import commonest_error
from evalgate.gating.context import GateContext
from evalgate.util.phrases import count

PLACE = 7
MAX_SKIPPED = Rule("max_skipped", label="Skipped", unit="share")
MAX_ERRORS = Rule("max_errors", label="Errors", unit="share")
BUDGET = Rule("budget")


def checks(context: GateContext) -> Iterator[Check]:
    report, rules = context.report, context.gate
    if report.stopped:
        rule = BUDGET if report.stopped_by == "budget" else COMPLETE
        yield Check(rule, "undecided", f"The run ended early: {report.stopped}.")
    elif report.has_too_many_skips:
        share, limit = report.skipped / report.total, rules.max_skipped
        message = (
            f"Skipped: {report.skipped:,} of {count(report.total, 'case')}; the limit is "
            f"{figure(limit, 'share')}. {commonest_error(report.results, skipped=True)}"
        )
        yield Check(MAX_SKIPPED, "undecided", message.strip(), share, limit, after=share)
    elif report.has_too_many_errors:
        share, limit = report.error_share, rules.max_errors
        message = (
            f"{figure(share, 'share', limit)} of the trials were errors or unjudged; the limit is "
            f"{figure(limit, 'share', share)}. The commonest: {commonest_error(report.results)}"
        )
        yield Check(MAX_ERRORS, "undecided", message, share, limit, after=share)
    elif not any(grade for result in report.results for grade in result.grades):
        cause = commonest_error(report.results) or commonest_error(report.results, skipped=True)
        yield Check(COMPLETE, "undecided", f"No case got a score. {cause}")
