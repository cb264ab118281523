"""summary.md, which is also the pull request's comment."""

import functools

import jinja2

from evalgate.core.check import figure
from evalgate.core.outcome import Outcome
from evalgate.core.verdict import Verdict
from evalgate.reporting import cause_wording, escaping, lead, wording
from evalgate.reporting.evidence import differing_fields, evidence
from evalgate.reporting.gaps import gaps_in_question, sides
from evalgate.reporting.next_step import next_step
from evalgate.reporting.remarks import remarks
from evalgate.reporting.rerun import rerun_commands
from evalgate.reporting.rule_rows import rows
from evalgate.util.phrases import count
from evalgate.util.values import as_text

# GitHub allows 65,536 characters, however it counts them. The rest is room for a comment's own lines.
MAX_BYTES = 60_000
TREND_RUNS = 30
WORDS_OF_A_PASS, WORDS_OF_A_FAILURE = 80, 200  # Before the folds.
# How many groups, names in each, reasons and characters of a reason the lead has, until it is short enough.
_ROOM_OF_THE_LEAD = (
    (9, 8, 4, 600),
    (6, 5, 3, 600),
    (6, 3, 2, 600),
    (5, 2, 1, 400),
    (3, 1, 1, 200),
    (2, 1, 1, 80),
)
_ITEMS_AND_LENGTHS = ((10, 800), (10, 300), (5, 200), (2, 100), (1, 40))


@functools.cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("evalgate.reporting"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # Each is rendered only a few times.
    )
    filters = (escaping.code, escaping.cell, escaping.block, escaping.prose, as_text, figure, count)
    environment.filters |= {each.__name__: each for each in filters}
    return environment


def _lead(outcome: Outcome, verdict: Verdict, reasons: list[str]) -> tuple[str, list[str]]:
    """Its text, and the reasons that it has no room for."""
    context = {
        "outcome": outcome,
        "verdict": verdict,
        "words": wording,
        "cause_words": cause_wording,
        "groups": lead.groups(outcome),
        "standing": lead.standing(outcome, "`"),
        "next_step": next_step(outcome),
    }
    limit = WORDS_OF_A_PASS if verdict.passed else WORDS_OF_A_FAILURE
    for most_groups, names, most, length in _ROOM_OF_THE_LEAD:
        most = min(most, 2) if verdict.verdict == "inconclusive" else most  # The others follow from those.
        room = {"most_groups": most_groups, "names": names, "length": length}
        text = _templates().get_template("lead.md.j2").render(context | room, reasons=reasons[:most])
        if len(text.split()) <= limit - 5:  # The action adds a mark of its own.
            break
    return text, [each for number, each in enumerate(reasons) if number >= most or len(each) > length]


def summary(outcome: Outcome, room: int = MAX_BYTES) -> str:
    report, verdict = outcome.run.report, outcome.verdict
    if verdict is None:
        assert report.shard
        title = f"{escaping.prose(report.suite)}: shard {report.shard.index} of {report.shard.count}"
        return f"### {title}\n\n{wording.tally(outcome)}. No rule was applied.\n"
    dropped, means = wording.dropped(outcome), wording.slice_means(outcome)
    first, further = _lead(outcome, verdict, lead.reasons(outcome))
    added = set(verdict.comparison.added if verdict.comparison else ())
    gaps, leading = gaps_in_question(outcome), cause_wording.leading_causes(verdict)[:2]
    edits = [each for each in verdict.weakenings if each.kind != "rules"]
    context = {
        "words": wording,
        "cause_words": cause_wording,
        "evidence_of": evidence,
        "fields_of": differing_fields,
        "sides_of": sides,
        "outcome": outcome,
        "verdict": verdict,
        "lead": first,
        "remarks": remarks(outcome),
        "notes": [*further, *verdict.notes],
        "edits": [each for each in edits if not (gaps and each.kind in ("removed", "edited"))],
        "causes": [each for each in verdict.causes or () if each not in leading],
        "gaps": gaps,
        "rows": rows(outcome),
        "means": [row for row in means if row[0] != "Field"],
        "fields": [row[1:] for row in means if row[0] == "Field"],
        "trend": [level for _, level in wording.trend(outcome)][-TREND_RUNS:],
        "is_regression": verdict.verdict == "fail" and not wording.needs_a_look(outcome),
        "regressed": [change for change in dropped if not change.is_noise],
        "within_noise": [change for change in dropped if change.is_noise],
        "failing": wording.failing(outcome),
        "added": [result for result in report.results if result.id in added],
        "skipped": [result for result in report.results if result.status == "skipped"],
        "lost": wording.lost_pairs(outcome),
        "rerun": rerun_commands(outcome),
    }
    template = _templates().get_template("summary.md.j2")
    for most, length in _ITEMS_AND_LENGTHS:
        if len((text := template.render(context, most=most, length=length)).encode()) <= room:
            break
    return text


def failure(suite: str, message: str, *, inconclusive: bool) -> str:
    """The summary of a run that gave no report."""
    mark, finding = ("⚠️", "inconclusive") if inconclusive else ("❌", "could not run")
    title = f"{mark} {escaping.prose(suite)}: {finding}"
    why = escaping.block(message, 4000)
    fix = "Correct what the message names. `evalgate check` tests that on a laptop."
    if inconclusive:
        fix = "Run the job again once that is over."
    return f"### {title}\n\n{why}\n\nNothing is known about the quality of this commit.\n\n**Next:** {fix}\n"
