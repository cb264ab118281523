"""What the page shows above its cases."""

from dataclasses import asdict

from evalgate.core.cause import Cause
from evalgate.core.outcome import Outcome
from evalgate.core.report import Report
from evalgate.core.verdict import Verdict
from evalgate.reporting import cause_wording, wording
from evalgate.reporting.certainty import certainty
from evalgate.reporting.gaps import about_old_cases, gap_lines
from evalgate.reporting.next_step import about_acceptance, next_step
from evalgate.reporting.page_cases import MAX_EDITS
from evalgate.reporting.rule_rows import Row, rows, slices_passed
from evalgate.util.values import Json

MAX_CONFUSIONS = 50
_FILTERS = {"tags": "tag", "scorers": "scorer"}


def _partial(report: Report) -> str | None:
    if report.stopped:
        return f"This run is partial, since {report.stopped}."
    if report.shard:
        return f"This run is partial: it is shard {report.shard.index} of {report.shard.count}."
    return "This run is partial: it has only the cases that were asked for." if report.filtered else None


def _rule(row: Row) -> dict[str, Json]:
    check = row.check
    view = {"rule": check.name} if check.cases else None
    if check.section in _FILTERS:
        view = {_FILTERS[check.section]: check.subject}
    figures = [row.before, row.after, row.limit]
    return {"title": row.title, "figures": figures, "state": row.state, "note": row.note, "view": view}


def _cause(number: int, cause: Cause) -> dict[str, Json]:
    return {
        "about": f"{cause_wording.cause_title(cause)}. {cause_wording.about_cause(cause)}",
        "diff": cause_wording.cause_diff(cause, 40, 2000),
        "ignore": cause.ignore,
        "dropped": cause.regressed,
        "edit": str(number),
        "seenBy": len(cause.cases),
    }


def _findings(outcome: Outcome, verdict: Verdict) -> dict[str, Json]:
    blocking = [f"{check.name}: {check.message}" for check in verdict.checks if check.blocks]
    reasons = [wording.warn_only(verdict), *gap_lines(outcome), *blocking, wording.about_crashes(verdict)]
    return {
        "verdict": verdict.verdict,
        "headline": wording.headline(verdict),
        "rules": [*map(_rule, rows(outcome))],
        "reasons": [*filter(None, reasons)],
        "warnings": verdict.warnings,
        "causes": [_cause(*each) for each in enumerate((verdict.causes or ())[:MAX_EDITS], 1)],
        "totals": {"causes": len(verdict.causes or ()), "confusions": len(verdict.confusions)},
        "next": next_step(outcome),
        "confusions": [
            {
                "labels": [each.expected, each.given or "no label"],
                "counts": [*map(wording.case_count, (each.before, each.after))],
                "cases": each.cases,
            }
            for each in verdict.confusions[:MAX_CONFUSIONS]
        ],
        "remarks": [
            wording.about_pairwise(verdict),
            *cause_wording.about_experiments(verdict),
            wording.about_drift(outcome),
            wording.about_regrading(verdict),
            about_old_cases(verdict),
            *certainty(outcome),
            slices_passed(verdict),
            about_acceptance(outcome),
            cause_wording.NO_CAUSE if verdict.causes == [] else "",
        ],
    }


def page_head(outcome: Outcome) -> dict[str, Json]:
    report, verdict = outcome.run.report, outcome.verdict
    reference = outcome.run.history and outcome.run.history.reference
    means = wording.slice_means(outcome)
    facts = [wording.tally(outcome), ", ".join(wording.counts(outcome)), wording.against(outcome)]
    facts += [wording.change_of_model(outcome), wording.spending(outcome)]
    return {
        "suite": report.suite,
        "partial": _partial(report),
        "facts": [*dict.fromkeys(filter(None, facts))],
        "threshold": report.settings.threshold,
        "slices": [row for row in means if row[0] != "Field"],
        "fields": [[*row[1:], wording.change_between(*row[2:])] for row in means if row[0] == "Field"],
        "classes": [[label, *asdict(scores).values()] for label, scores in report.by_class.items()],
        "trend": [
            {"title": run.title, "score": level, "isReference": run == reference}
            for run, level in wording.trend(outcome)
        ],
        **({"verdict": "shard", "headline": "one shard"} if verdict is None else _findings(outcome, verdict)),
    }
