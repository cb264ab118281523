"""What the page shows above its cases."""

from dataclasses import asdict

from evalgate.core.cause import Cause
from evalgate.core.outcome import Outcome
from evalgate.core.report import Report
from evalgate.core.verdict import Verdict
from evalgate.reporting import cause_wording, lead, wording
from evalgate.reporting.next_step import next_step
from evalgate.reporting.page_cases import MAX_EDITS
from evalgate.reporting.remarks import remarks
from evalgate.reporting.rerun import rerun_commands
from evalgate.reporting.rule_rows import Row, rows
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


def _cause(number: int, cause: Cause, verdict: Verdict) -> dict[str, Json]:
    return {
        "leads": cause in cause_wording.leading_causes(verdict)[:2],
        "isCause": cause.finding == "cause",
        "about": f"{cause_wording.cause_title(cause)}. {cause_wording.about_cause(cause)}",
        "diff": cause_wording.cause_diff(cause, 40, 2000),
        "ignore": cause.ignore,
        "dropped": cause.regressed,
        "edit": str(number),
        "seenBy": len(cause.cases),
    }


def _drift(outcome: Outcome, verdict: Verdict) -> Json:
    drift, history = verdict.drift, outcome.baseline.run and outcome.baseline.run.history
    if not (drift and history and history.drift > 0 and drift.drop > 0):
        return None
    drops = sorted(
        (each for each in (*drift.drops.items(), *drift.deleted.items()) if each[1] > 0),
        key=lambda it: -it[1],
    )
    limit = outcome.run.report.settings.gate.drift_limit
    return {
        "drop": drift.drop,
        "limit": limit,
        "since": history.reference.title,
        "cases": drops[:MAX_CONFUSIONS],
    }


def _findings(outcome: Outcome, verdict: Verdict) -> dict[str, Json]:
    edits = (f"The suite was edited: {each.message}." for each in verdict.weakenings if each.kind != "rules")
    return {
        "verdict": verdict.verdict,
        "headline": wording.headline(verdict),
        "groups": [*map(asdict, lead.groups(outcome))],
        "rules": [*map(_rule, rows(outcome))],
        "reasons": lead.reasons(outcome),
        "findings": cause_wording.about_experiments(verdict),
        "warnings": [*verdict.notes, *edits],
        "drift": _drift(outcome, verdict),
        "rerun": rerun_commands(outcome),
        "causes": [_cause(*each, verdict) for each in enumerate((verdict.causes or ())[:MAX_EDITS], 1)],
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
        "remarks": remarks(outcome),
    }


def page_head(outcome: Outcome) -> dict[str, Json]:
    report, verdict = outcome.run.report, outcome.verdict
    reference = outcome.run.history and outcome.run.history.reference
    means = wording.slice_means(outcome)
    return {
        "suite": report.suite,
        "partial": _partial(report),
        "standing": lead.standing(outcome),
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
