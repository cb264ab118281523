"""summary.md, which is also the pull request's comment."""

import functools

import jinja2

from evalgate.core.check import GAPS, Check, figure
from evalgate.core.outcome import Outcome
from evalgate.reporting import cause_wording, escaping, wording
from evalgate.reporting.certainty import certainty
from evalgate.reporting.evidence import differing_fields, evidence
from evalgate.reporting.gaps import about_old_cases, by_edit, gaps_in_question, result_of, sides
from evalgate.reporting.next_step import about_acceptance, next_step
from evalgate.reporting.rerun import rerun_commands
from evalgate.reporting.rule_rows import rows, slices_passed
from evalgate.util.phrases import count
from evalgate.util.values import as_text

# GitHub allows 65,536 characters, however it counts them. The rest is room for a comment's own lines.
MAX_BYTES = 60_000
TREND_RUNS = 30
_IN_THE_TABLE_OF_EDITS = ("removed", "edited")
_ITEMS_AND_LENGTHS = ((10, 800), (10, 300), (5, 200), (2, 100), (1, 40))


@functools.cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evalgate.reporting"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = (escaping.code, escaping.cell, escaping.block, escaping.prose, as_text, figure, count)
    environment.filters |= {each.__name__: each for each in filters}
    return environment.get_template("summary.md.j2")


def _is_clear(check: Check) -> bool:
    """Whether its row of the table says all that there is to say."""
    needs_words = check.singles_out_cases or check.rule.holds_on_main or check.is_mains_fault
    return check.fails and bool(check.rule.label) and not needs_words


def _quoted(check: Check) -> str:
    text = check.explanation if check.singles_out_cases and check.rule is not GAPS else check.message
    return f"{check.name}: {text}" if check.section else text


def summary(outcome: Outcome, room: int = MAX_BYTES) -> str:
    report, verdict = outcome.run.report, outcome.verdict
    if verdict is None:
        assert report.shard
        title = f"{escaping.prose(report.suite)}: shard {report.shard.index} of {report.shard.count}"
        return f"### {title}\n\n{wording.tally(outcome)}. No rule was applied.\n"
    comparison = verdict.comparison
    dropped = wording.dropped(outcome)
    dropped_ids = {change.new.id for change in dropped}
    failing = [r for r in report.results if r.status in ("failed", "error") and r.id not in dropped_ids]
    failing.sort(key=lambda result: (result.status != "error", result.score))
    regressed = [change for change in dropped if not change.is_noise]
    warning = (check for check in verdict.checks if check.warns)
    beside_the_table = [str(check) for check in warning if not check.rule.label or check.rule.holds_on_main]
    added = set(comparison.added if comparison else ())
    lost = wording.lost_pairs(outcome)
    blamed = list(dict.fromkeys([*(change.new.id for change in regressed), *(new.id for new, _, _ in lost)]))
    has_rules = not report.settings.gate.every_case_must_pass
    blocking = (check for check in verdict.checks if check.blocks)
    quoted = [_quoted(check) for check in blocking if not (has_rules and _is_clear(check))]
    means = wording.slice_means(outcome)
    context = {
        "words": wording,
        "cause_words": cause_wording,
        "remarks": [
            wording.about_pairwise(verdict),
            about_old_cases(verdict),
            *certainty(outcome),
            about_acceptance(outcome),
            slices_passed(verdict),
        ],
        "evidence_of": evidence,
        "fields_of": differing_fields,
        "means": [row for row in means if row[0] != "Field"],
        "fields": [row[1:] for row in means if row[0] == "Field"],
        "edits": by_edit(gaps := gaps_in_question(outcome), outcome),
        "gaps": gaps,
        "weakenings": {
            "weakens": [each for each in verdict.weakenings if each.kind == "rules"],
            "edits": [
                each
                for each in verdict.weakenings
                if each.kind not in ("rules", *(_IN_THE_TABLE_OF_EDITS if gaps else ()))
            ],
        },
        "result_of": result_of,
        "sides_of": sides,
        "next_step": next_step(outcome),
        "is_open": wording.needs_a_look(outcome),
        "outcome": outcome,
        "report": report,
        "verdict": verdict,
        "comparison": comparison,
        "rows": rows(outcome),
        "reasons": [*filter(None, [wording.warn_only(verdict), wording.about_crashes(verdict)]), *quoted],
        "notes": [*beside_the_table, *verdict.notes],
        "trend": [level for _, level in wording.trend(outcome)][-TREND_RUNS:],
        "regressed": regressed,
        "within_noise": [change for change in dropped if change.is_noise],
        "failing": failing,
        "added": [result for result in report.results if result.id in added],
        "skipped": [result for result in report.results if result.status == "skipped"],
        "lost": lost,
        "rerun": rerun_commands(outcome, blamed or [result.id for result in failing]),
    }
    for most, length in _ITEMS_AND_LENGTHS:
        if len((text := _template().render(context, most=most, length=length)).encode()) <= room:
            break
    return text


def failure(suite: str, message: str, *, inconclusive: bool) -> str:
    """The summary of a run that gave no report."""
    mark, finding = ("⚠️", "inconclusive") if inconclusive else ("❌", "could not run")
    title = f"{mark} {escaping.prose(suite)}: {finding}"
    why = escaping.block(message, 4000)
    fix = "Fix that. `evalgate check` tests it on a laptop."
    if inconclusive:
        fix = "Run the job again once that is over."
    return f"### {title}\n\n{why}\n\nNothing is known about the quality of this commit.\n\n**Next:** {fix}\n"
