"""What the comment, the page and the terminal all say, as plain text."""

import itertools

from evalgate.core.check import BASELINE_RULES, GAPS, figure
from evalgate.core.history import PastRun
from evalgate.core.outcome import Outcome
from evalgate.core.report import Report
from evalgate.core.result import CaseResult, commonest_error
from evalgate.core.stats import RunStats
from evalgate.core.trial import Trial, tidy
from evalgate.core.verdict import Change, Comparison, Verdict
from evalgate.util.phrases import count, listed

MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "⚠️"}


def mark(verdict: Verdict) -> str:
    return MARKS["inconclusive" if warn_only(verdict) else verdict.verdict]


def headline(verdict: Verdict) -> str:
    return f"would have blocked: {_finding(verdict)}" if warn_only(verdict) else _finding(verdict)


def warn_only(verdict: Verdict) -> str:
    return "`gate.warn` is on, so the check passes all the same." if verdict.ok and not verdict.passed else ""


def _finding(verdict: Verdict) -> str:
    if verdict.verdict == "inconclusive":
        return "inconclusive"
    if verdict.is_mains_fault:
        return "main is below the bar"
    if verdict.crashed:
        return f"{count(len(verdict.crashed), 'case')} crashed"
    if verdict.worst:
        return verdict.worst[0].rule.headline
    if verdict.accepted and not verdict.provider_drop:
        return "passed, with the change accepted"
    buts = ["the provider has changed"] if verdict.provider_drop else []
    buts += [f"{count(len(verdict.broken), 'case')} broke"] if verdict.broken else []
    return f"{_of_a_pass(verdict)}, but {' and '.join(buts)}" if buts else _of_a_pass(verdict)


def _of_a_pass(verdict: Verdict) -> str:
    if verdict.provider_drop:
        return "passed"
    if verdict.regression is None and not verdict.pairwise:
        return "passed, not compared"
    if verdict.regression is None or any(check.waiver == "warned" for check in verdict.checks):
        return "passed"
    # Floors alone say nothing of a drop.
    has_limit = any(check.name == "max_regression" for check in verdict.checks)
    has_dropped = verdict.regression > 0 or bool(verdict.comparison and verdict.comparison.regressed)
    return "quality held" if has_limit or not has_dropped else "passed"


def about_crashes(verdict: Verdict) -> str:
    return f"The commonest error: {commonest_error(verdict.crashed)}" if verdict.crashed else ""


def tally(outcome: Outcome) -> str:
    report = outcome.run.report
    others = [
        f"{report.failed - report.errors:,} failed" if report.failed > report.errors else "",
        count(report.errors, "error") if report.errors else "",
        f"{report.skipped:,} skipped" if report.skipped else "",
    ]
    verb = "passed" if report.scorer_names else "answered"
    return ", ".join([f"{report.passed:,} of {count(report.total, 'case')} {verb}", *filter(None, others)])


def needs_a_look(outcome: Outcome) -> bool:
    """Whether the headline is about the change's edits, so that nothing is called a regression."""
    worst = outcome.verdict.worst if outcome.verdict is not None else []
    return any(check.rule in (GAPS, BASELINE_RULES) for check in worst)


def counts(outcome: Outcome) -> list[str]:
    """What became of the cases. Without scorers, no score can have moved."""
    comparison, report = outcome.comparison, outcome.run.report
    if comparison and report.scorer_names:
        is_failure = outcome.verdict is not None and outcome.verdict.verdict == "fail"
        return changes(
            comparison, report, "regressed" if is_failure and not needs_a_look(outcome) else "dropped"
        )
    return tally(outcome).split(", ")


def changes(comparison: Comparison, report: Report, verb: str) -> list[str]:
    moved = comparison.regressed, comparison.improved
    regressed, improved = (sum(not change.is_noise for change in side) for side in moved)
    within_noise = sum(map(len, moved)) - regressed - improved
    parts = [f"{count(regressed, 'case')} {verb}", f"{improved:,} improved"]
    parts += [f"{within_noise:,} moved within noise"] if within_noise else []
    edited = set(comparison.changed)
    unchanged = sum(each.after == each.before and each.new.id not in edited for each in comparison.changes)
    parts.append(f"{unchanged:,} unchanged")
    failing = {result.id for result in report.results if result.status in ("failed", "error")}
    edits = {"added": comparison.added, "removed": comparison.removed, "edited": comparison.changed}
    for what, ids in edits.items():
        fail = len(failing.intersection(ids))
        which = "it fails" if len(ids) == 1 else f"{fail:,} {'fails' if fail == 1 else 'fail'}"
        parts += [f"{len(ids):,} {what}" + f" ({which})" * bool(fail)] if ids else []
    return parts


def against(outcome: Outcome, quote: str = "") -> str:
    """Names the baseline, as in "against main at 1a2b3c4". `quote` goes around the branch and the commit."""
    baseline = outcome.baseline
    if not baseline.run:
        return ""
    names = [baseline.branch, baseline.commit and baseline.commit[:7]]
    place = " at ".join(f"{quote}{name.replace('`', '')}{quote}" for name in names if name)
    behind = f", {count(baseline.behind, 'commit')} behind" if baseline.behind else ""
    return f"against {place or 'the baseline'}{behind}"


def change_of_model(outcome: Outcome) -> str:
    old, new = outcome.baseline.run.stats if outcome.baseline.run else RunStats(), outcome.run.stats
    for lead, before, now in (
        ("", old.target_models, new.target_models),
        ("answered by ", old.answering_models, new.answering_models),
    ):
        if before and now and before != now:
            return f"{lead}{listed(now)} in place of {listed(before)}"
    return ""


def dropped(outcome: Outcome) -> list[Change]:
    """The cases whose score dropped: the real drops first, those behind a failed rule next, then by size."""
    verdict = outcome.verdict
    if verdict is None or not verdict.comparison:
        return []
    tags = {check.subject for check in verdict.checks if check.blocks and check.section == "tags"}
    singling_out = (each for each in verdict.checks if each.singles_out_cases)
    blamed = {case_id for check in singling_out if check.rule.about == "quality" for case_id in check.cases}
    drops = verdict.comparison.regressed
    blamed |= {each.new.id for each in drops if tags.intersection(each.new.tags)}
    return sorted(drops, key=lambda c: (c.is_noise, c.new.id not in blamed, c.after - c.before))


def failing(outcome: Outcome) -> list[CaseResult]:
    """The cases that fail and have not dropped: errors first, and then by score."""
    comparison = outcome.comparison or Comparison()
    own = (each for each in outcome.run.report.results if each.status in ("failed", "error"))
    others = (each for each in own if each.id not in comparison.dropped_ids)
    return sorted(others, key=lambda each: (each.status != "error", each.score))


def spending(outcome: Outcome) -> str:
    stats = outcome.run.stats
    if not stats.usage:
        return ""
    dollars = "cost unknown" if stats.spend is None else figure(stats.spend, "dollars")
    return f"{dollars} ({stats.live_calls:,} live, {count(stats.replayed_calls, 'replayed call')})"


def waiting(outcome: Outcome) -> str:
    stats = outcome.run.stats
    retries = f"{stats.retries:,} {'retry' if stats.retries == 1 else 'retries'}" if stats.retries else ""
    waited = f"{stats.waited_seconds:.1f} s of waiting for limits" if stats.waited_seconds >= 0.05 else ""
    return ", ".join(filter(None, [retries, waited]))


def trend(outcome: Outcome) -> list[tuple[PastRun, float]]:
    """The runs up to this one, oldest first, each with what it would score on today's cases."""
    history = outcome.run.history
    if not (history and outcome.baseline.run) or outcome.run.why_no_baseline:
        return []
    drops = (run.fall for run in history.runs[:0:-1])
    levels = [*itertools.accumulate(drops, initial=history.runs[-1].mean_score)][::-1]
    # Where today's mean has cases that were not paired, a level could lie off the scale.
    beyond = max(0.0, max(levels) - 1) + min(0.0, *levels)
    return [(run, tidy(level - beyond)) for run, level in zip(history.runs, levels, strict=True)]


def about_drift(outcome: Outcome) -> str:
    """A sentence on the drift. Empty if a rule says it, or if it is only this run's own drop."""
    verdict, baseline = outcome.verdict, outcome.baseline
    history = baseline.run.history if baseline.run else None
    if verdict is None or not (verdict.drift and history) or min(history.drift, verdict.drift.drop) < 0.0005:
        return ""
    if any(check.name == "max_drift" and check.message for check in verdict.checks):
        return ""
    limit = outcome.run.report.settings.gate.drift_limit
    drop, since = figure(verdict.drift.drop), history.reference.title
    said = f"Drift: the mean score has dropped by {drop} since the run of {since}"
    return f"{said}." if limit is None else f"{said}; the limit is {figure(limit)}."


def about_regrading(verdict: Verdict) -> str:
    if not (effect := verdict.regrading):
        return ""
    before, after = figure(effect.before, beside=effect.after), figure(effect.after, beside=effect.before)
    level = f"stays at {after}" if before == after else f"goes from {before} to {after}"
    flips = {"fail": effect.now_failing, "pass": effect.now_passing}
    cases = "".join(f" Cases that then {verb}: {listed(ids, 10)}." for verb, ids in flips.items() if ids)
    return f"Scored the new way, the baseline {level}.{cases}"


def sparkline(scores: list[float]) -> str:
    low, span = min(scores), max(max(scores) - min(scores), 0.05)
    return "".join("▁▂▃▄▅▆▇█"[round((score - low) / span * 7)] for score in scores)


def _reason(trial: Trial, scorer: str) -> str:
    """A scorer's reason and then its rubric, so that a long rubric cannot push the reason out of sight."""
    reason, rubric = trial.detail(scorer, "reason") or "", trial.detail(scorer, "rubric")
    return f"{reason} RUBRIC: {rubric}".strip() if rubric else reason


def _short_parts(result: CaseResult, scorer: str) -> str:
    scores = result.worst.scores
    own = (name for name in result.parts if name.startswith(f"{scorer}.") and scores.get(name, 0) < 1)
    return ", ".join(f"{name} {figure(scores.get(name, 0))}" for name in own)


def why(result: CaseResult, old: CaseResult | None = None) -> list[tuple[str, str]]:
    """What cost a case its marks: its error, or each short score and its reason, by the size of its drop."""
    trial, before = result.worst, old.scores if old else {}
    if trial.error:
        return [("", trial.error)]
    short = [(name, score) for name, score in trial.scores.items() if score < 1 and name in result.scorers]
    short.sort(key=lambda each: each[1] - before.get(each[0], each[1]))
    return [
        (f"{name} {figure(score)}", _reason(trial, name) or _short_parts(result, name))
        for name, score in short
    ]


def why_in_a_line(result: CaseResult) -> str:
    return "; ".join(": ".join(filter(None, parts)) for parts in why(result))


def slice_means(outcome: Outcome) -> list[tuple[str, str, float | None, float]]:
    """Kind, name, and mean score before and after. With a baseline, on shared cases and the worst first."""
    report, comparison = outcome.run.report, outcome.comparison or Comparison()
    by_tag = {tag: totals.mean_score for tag, totals in report.by_tag.items()}
    kinds = {"Scorer": (report.by_scorer, comparison.by_scorer), "Tag": (by_tag, comparison.by_tag)}
    means: list[tuple[str, str, float | None, float]] = [
        (kind, name, *compared[name]) if name in compared else (kind, name, None, scores[name])
        for kind, (scores, compared) in kinds.items()
        for name in scores | compared
    ]
    means = [
        ("Field" if row[0] == "Scorer" and row[1] not in report.scorer_names else row[0], *row[1:])
        for row in means
    ]
    return sorted(means, key=lambda row: (row[0], 0 if row[2] is None else row[3] - row[2]))


def about_pairwise(verdict: Verdict) -> str:
    if not (tally := verdict.pairwise):
        return ""
    flips = f" ({tally.flips:,} where the judge flipped)" if tally.flips else ""
    length = f" The mean length went from {tally.length_before:,.0f} to {tally.length_after:,.0f} characters."
    unjudged = f", {len(ids):,} unjudged" if (ids := tally.ids("unjudged")) else ""
    said = f"Pairwise: {tally.wins:,} won, {tally.losses:,} lost, {tally.ties:,} tied{flips}{unjudged}."
    return said + length if tally.length_after else said


def lost_pairs(outcome: Outcome) -> list[tuple[CaseResult, CaseResult, str]]:
    """Each case that lost to the baseline: now, before, and why."""
    tally, baseline = outcome.verdict is not None and outcome.verdict.pairwise, outcome.baseline
    if not (tally and baseline.run):
        return []
    now, old = outcome.run.report.by_id, baseline.run.report.by_id
    return [
        (now[each], old[each].last_scored or old[each], tally.preferences[each].reason)
        for each in tally.ids("loss")
    ]


def case_count(cases: float | None) -> str:
    """Formats a number of cases, which has a fraction where a case's trials differ."""
    return "–" if cases is None else f"{round(cases, 2):,g}"


def change_between(before: float | None, after: float) -> str:
    if before is None:
        return "–"
    return f"{'−' if after < before else '+' if after > before else ''}{figure(abs(after - before))}"
