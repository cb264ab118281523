"""What the comment, the page and the terminal all say, as plain text."""

from dataclasses import dataclass

from evalgate.core.baseline import Baseline
from evalgate.core.outcome import Outcome
from evalgate.core.report import Result, commonest_error
from evalgate.core.stats import Predecessor
from evalgate.core.values import clip, count, listed
from evalgate.core.verdict import ACCEPT_LABEL, Cause, Change, Check, Comparison, Verdict, figure

MARKS = {"pass": "✅", "fail": "❌", "inconclusive": "⚠️"}
_STATE_MARKS = {"held": "✅", "broken": "❌", "noise": "✅", "accepted": "✅", "unchecked": "➖"}
_STATE_NOTES = {
    "undecided": "undecided",
    "noise": "within noise",
    "warned": "warning only",
    "accepted": "accepted",
    "unchecked": "not compared",
}
_INTERVAL = 1.96


def mark(verdict: Verdict) -> str:
    return MARKS["inconclusive" if trial_period(verdict) else verdict.verdict]


def headline(verdict: Verdict) -> str:
    return f"would have blocked: {_finding(verdict)}" if trial_period(verdict) else _finding(verdict)


def trial_period(verdict: Verdict) -> str:
    return "`gate.warn` is on, so the check passes all the same." if verdict.ok and not verdict.passed else ""


def _finding(verdict: Verdict) -> str:
    if verdict.verdict == "inconclusive":
        return "inconclusive"
    if verdict.crashed:
        return f"{count(len(verdict.crashed), 'case')} crashed"
    if verdict.worst:
        return verdict.worst[0].rule.headline
    if verdict.accepted:
        return "passed, with the change accepted"
    if verdict.regression is None or any(check.state == "warned" for check in verdict.checks):
        return "passed"
    # Floors alone say nothing of a fall.
    has_limit = any(check.rule.bound == "fall" and not check.section for check in verdict.checks)
    has_fallen = verdict.regression > 0 or bool(verdict.comparison and verdict.comparison.regressed)
    return "quality held" if has_limit or not has_fallen else "passed"


def about_crashes(verdict: Verdict) -> str:
    return f"The commonest error: {commonest_error(verdict.crashed)}" if verdict.crashed else ""


@dataclass(frozen=True)
class Row:
    """A rule as a line of the table."""

    label: str
    subject: str
    before: str
    after: str
    limit: str
    state: str
    note: str

    @property
    def mark(self) -> str:
        return _STATE_MARKS.get(self.state, "⚠️")

    @property
    def title(self) -> str:
        return f"{self.label}: {self.subject}" if self.subject else self.label


def signed(change: float, beside: float | None = None) -> str:
    return ("−" if change < 0 else "+" if change else "") + figure(abs(change), beside=beside)


def _row(check: Check) -> Row:
    notes = [_STATE_NOTES[check.state]] if check.state in _STATE_NOTES else []
    limit = figure(check.limit, check.rule.unit, check.actual)
    if check.rule.bound == "fall":
        limit, after = f"−{limit}", figure(check.after)
        if check.actual:
            size = figure(abs(check.actual), beside=check.limit if check.actual > 0 else None)
            notes.insert(0, f"{'fell' if check.actual > 0 else 'rose'} by {size}")
    elif check.rule.bound == "rise":
        limit, after = f"+{figure(check.limit, 'share')}", figure(check.after, check.rule.unit)
        if check.actual:
            size = figure(abs(check.actual), "share", check.limit)
            notes.insert(0, f"{'rose' if check.actual > 0 else 'fell'} by {size}")
    else:
        limit = f"{'≥' if check.rule.bound == 'floor' else '≤'} {limit}"
        after = figure(check.after, check.rule.unit, check.limit)
    return Row(
        check.rule.label,
        check.subject,
        figure(check.before, check.rule.unit),
        after,
        limit,
        check.state,
        ", ".join(notes),
    )


def rows(verdict: Verdict) -> list[Row]:
    """The suite's rules, then the slices that did not simply hold, the blocking ones first."""
    shown = [
        check
        for check in verdict.checks
        if check.rule.label and not (check.subject and check.state in ("held", "unchecked"))
    ]
    return [
        _row(check) for check in sorted(shown, key=lambda c: (bool(c.subject), c.subject and not c.blocks))
    ]


def slices_held(verdict: Verdict) -> str:
    held = sum(bool(check.subject) and check.state == "held" for check in verdict.checks)
    kinds = (
        "classes" if {check.section for check in verdict.checks} <= {None, "classes"} else "tags and scorers"
    )
    return f"{count(held, 'limit')} on {kinds} held." if held else ""


def tally(outcome: Outcome) -> str:
    report = outcome.run.report
    others = [
        f"{report.failed - report.errors:,} failed" if report.failed > report.errors else "",
        count(report.errors, "error") if report.errors else "",
        f"{report.skipped:,} skipped" if report.skipped else "",
    ]
    verb = "passed" if report.scorer_names else "answered"
    return ", ".join([f"{report.passed:,} of {count(report.total, 'case')} {verb}", *filter(None, others)])


def counts(outcome: Outcome) -> list[str]:
    """What became of the cases. Without scorers, no score can have moved."""
    comparison = outcome.verdict.comparison if outcome.verdict is not None else None
    return (
        changes(comparison) if comparison and outcome.run.report.scorer_names else tally(outcome).split(", ")
    )


def changes(comparison: Comparison) -> list[str]:
    moved = comparison.regressed, comparison.improved
    regressed, improved = (sum(not change.flickers for change in side) for side in moved)
    flickering = sum(map(len, moved)) - regressed - improved
    parts = [f"{count(regressed, 'case')} regressed", f"{improved:,} improved"]
    parts += [f"{flickering:,} moved within noise"] if flickering else []
    parts.append(f"{len(comparison.changes) - regressed - improved - flickering:,} unchanged")
    left_out = {"added": comparison.added, "removed": comparison.removed, "edited": comparison.changed}
    return parts + [f"{len(ids):,} {what}" for what, ids in left_out.items() if ids]


def against(outcome: Outcome, quote: str = "") -> str:
    """`quote` goes around the branch and the commit."""
    baseline = outcome.baseline
    if not isinstance(baseline, Baseline):
        return ""
    names = [baseline.branch, baseline.commit and baseline.commit[:7]]
    place = " at ".join(f"{quote}{name.replace('`', '')}{quote}" for name in names if name)
    behind = f", {count(baseline.behind, 'commit')} behind" if baseline.behind else ""
    return f"against {place or 'the baseline'}{behind}"


def change_of_model(outcome: Outcome) -> str:
    before = outcome.baseline.run.stats.target_models if isinstance(outcome.baseline, Baseline) else []
    now = outcome.run.stats.target_models
    return f"{listed(now)} in place of {listed(before)}" if before and now and before != now else ""


def fallen(outcome: Outcome) -> list[Change]:
    """The cases whose score fell: the real falls first, those behind a broken rule next, then by size."""
    verdict = outcome.verdict
    if verdict is None or not verdict.comparison:
        return []
    tags = {check.subject for check in verdict.checks if check.blocks and check.section == "tags"}
    singling_out = (check for check in verdict.checks if check.singles_out_cases and check.rule.rates_outputs)
    named = {case_id for check in singling_out for case_id in check.cases}
    return sorted(
        verdict.comparison.regressed,
        key=lambda change: (
            change.flickers,
            change.new.id not in named and tags.isdisjoint(change.new.tags),
            change.after - change.before,
        ),
    )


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


def certainty(outcome: Outcome) -> list[str]:
    """How far the result can be trusted."""
    verdict, results = outcome.verdict, outcome.run.report.results
    if verdict is None or not results:
        return []
    fewest, most = (pick(len(result.trials) for result in results) for pick in (min, max))
    trials = f"{fewest} to {most} trials" if fewest < most else count(most, "trial")
    comparison, sentences = verdict.comparison, []
    limits_the_fall = any(check.rule.bound == "fall" and check.rule.is_of_a_mean for check in verdict.checks)
    if (
        comparison
        and comparison.fall is not None
        and (noise := comparison.noise)
        and outcome.run.report.scorer_names
    ):
        change, margin = -comparison.fall, _INTERVAL * noise.standard_error
        interval = f"{signed(change - margin)} to {signed(change + margin)}"
        sentences.append(
            f"The mean score changed by {signed(change)} "
            f"({f'95% interval {interval}' if margin else 'no variation between trials'}), "
            f"with {trials} a case."
        )
        if limits_the_fall:
            sentences[-1] += (
                f" The smallest fall that this suite can detect is {'about' if margin else 'any above'} "
                f"{figure(noise.detectable)}."
            )
    elif most > 1:
        sentences.append(f"Each case had {trials}.")
    may_be_chance = any(check.state == "broken" and check.in_doubt for check in verdict.checks)
    if most == 1 and may_be_chance and not verdict.crashed:
        sentences.append(
            "Each case had one trial. If outputs vary from run to run, set `max_repeats: 4`, "
            "and close calls are tried again."
        )
    return sentences


def acceptance(outcome: Outcome) -> str:
    verdict = outcome.verdict
    how = f"the label `{ACCEPT_LABEL}`" if outcome.trigger.kind == "pull_request" else "`--accept`"
    if verdict is not None and verdict.accepted:
        return f"This change was accepted with {how}. Floors still apply."
    if verdict is not None and any(
        check.rule.compares and check.state == "broken" and not verdict.crashed for check in verdict.checks
    ):
        return f"If the regression is intended, accept it with {how}."
    return ""


def trend(outcome: Outcome) -> list[Predecessor]:
    """Oldest first, ending with this run."""
    if not isinstance(outcome.baseline, Baseline):
        return []
    report = outcome.run.report
    own = Predecessor(
        commit=outcome.run.stats.commit, mean_score=report.mean_score, pass_rate=report.pass_rate
    )
    return [*outcome.baseline.history, own]


def sparkline(scores: list[float]) -> str:
    low, span = min(scores), max(max(scores) - min(scores), 0.05)
    return "".join("▁▂▃▄▅▆▇█"[round((score - low) / span * 7)] for score in scores)


def why(result: Result) -> list[tuple[str, str]]:
    """What cost a case its marks: its error, or each short score with its reason."""
    trial = result.worst
    if trial.error:
        return [("", trial.error)]
    return [
        (f"{name} {figure(score)}", score.explanation) for name, score in trial.scores.items() if score < 1
    ]


def why_in_a_line(result: Result) -> str:
    return "; ".join(": ".join(filter(None, parts)) for parts in why(result))


def slice_means(outcome: Outcome) -> list[tuple[str, str, float | None, float]]:
    """Kind, name, and mean score before and after. With a baseline, on shared cases and the worst first."""
    report = outcome.run.report
    comparison = outcome.verdict.comparison if outcome.verdict is not None else None
    kinds = {
        "Scorer": (report.by_scorer, comparison.by_scorer if comparison else {}),
        "Tag": (
            {tag: totals.mean_score for tag, totals in report.by_tag.items()},
            comparison.by_tag if comparison else {},
        ),
    }
    means: list[tuple[str, str, float | None, float]] = [
        (kind, name, *compared[name]) if name in compared else (kind, name, None, score)
        for kind, (scores, compared) in kinds.items()
        for name, score in scores.items()
    ]
    return sorted(means, key=lambda row: (row[0], 0 if row[2] is None else row[3] - row[2]))


def about_pairwise(verdict: Verdict) -> str:
    if not (tally := verdict.pairwise):
        return ""
    flips = f" ({tally.flips:,} where the judge flipped)" if tally.flips else ""
    length = f" The mean length went from {tally.length_before:,.0f} to {tally.length_after:,.0f} characters."
    unjudged = f", {len(ids):,} unjudged" if (ids := tally.ids("unjudged")) else ""
    return f"Pairwise: {tally.wins:,} won, {tally.losses:,} lost, {tally.ties:,} tied{flips}{unjudged}." + (
        length if tally.length_after else ""
    )


def lost_pairs(outcome: Outcome) -> list[tuple[Result, Result, str]]:
    """Each case that lost to the baseline: now, before, and why."""
    tally, baseline = outcome.verdict is not None and outcome.verdict.pairwise, outcome.baseline
    if not (tally and isinstance(baseline, Baseline)):
        return []
    lost = set(tally.ids("loss"))
    old = {
        result.id: result.last_sound or result for result in baseline.run.report.results if result.id in lost
    }
    return [
        (new, old[new.id], tally.preferences[new.id].reason)
        for new in outcome.run.report.results
        if new.id in lost
    ]


def case_count(cases: float | None) -> str:
    """A case whose trials differ counts in parts."""
    return "–" if cases is None else f"{round(cases, 2):,g}"


NO_CAUSE = "No model request differs from the baseline's."


def about_cause(cause: Cause) -> str:
    if cause.ignore:
        cases, fell = (
            count(len(cause.cases), "case"),
            f"{len(cause.regressed):,}" if cause.regressed else "None",
        )
        return f"A date, a time or an id differs, so {cases} could not be replayed. {fell} fell."
    fell = "none" if not cause.regressed else f"{len(cause.regressed):,}"
    if len(cause.cases) == 1:
        return f"1 case saw this edit, and it {'fell' if cause.regressed else 'did not fall'}."
    return f"{len(cause.cases):,} cases saw this edit, and {fell} of them fell."


def cause_title(cause: Cause) -> str:
    return cause.where[0].upper() + cause.where[1:]


def cause_diff(cause: Cause, most_lines: int = 12, length: int = 400) -> list[str]:
    lines = []
    for sign, text in (("-", cause.before), ("+", cause.after)):
        own = text.split("\n") if text else []
        lines += [f"{sign} {clip(line, length)}" for line in own[:most_lines]] + [f"{sign} …"] * (
            len(own) > most_lines
        )
    return lines
