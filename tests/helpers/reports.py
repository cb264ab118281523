"""Reports made straight from scores, for tests of what comes after a run."""

from dataclasses import replace

from evalgate.core.baseline import NO_BASELINE, Baseline
from evalgate.core.gate_settings import GateSettings
from evalgate.core.outcome import Outcome, Trigger
from evalgate.core.report import Report, ReportSettings
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import ScorerInfo, Trial
from evalgate.gating.baseline.preparing import prepare_baseline
from evalgate.gating.context import GateContext
from evalgate.gating.decision import decide, evaluate_rules
from evalgate.reporting.repeats import without_repeats
from evalgate.util.spool import Parked

SCORERS = {"quality": ScorerInfo("fingerprint")}


def _trial(score):
    return (
        Trial(fault=score, error=score)
        if isinstance(score, str)
        else Trial(Parked("output"), {"quality": float(score)})
    )


def report_of(scores, tags_of=lambda number: (), max_repeats=1, **rules):
    """For each case a score, a fault's name, or a list of those with one for each trial."""
    every = [each if isinstance(each, list) else [each] for each in scores]
    results = [
        CaseResult(f"c{n}", "input", None, tags_of(n), "case", SCORERS, 0.7, list(map(_trial, trials)))
        for n, trials in enumerate(every)
    ]
    return Report("default", ReportSettings(0.7, 1, max_repeats, GateSettings(**rules)), SCORERS, results)


def context_of(report, baseline=None, kind="local", accepted=False):
    """A baseline that was given no rules has the report's."""
    if isinstance(baseline, Report):
        if baseline.settings.gate == GateSettings():
            baseline = replace(baseline, settings=replace(baseline.settings, gate=report.settings.gate))
        baseline = Baseline(RunRecord(baseline))
    trigger = Trigger(kind, accepted, needs_baseline=kind == "pull_request")
    baseline = prepare_baseline(baseline or NO_BASELINE, report.results, {})
    return GateContext.of(RunRecord(report), baseline, trigger)


def verdict_of(*arguments, **options):
    """As people are shown it."""
    context = context_of(*arguments, **options)
    return without_repeats(Outcome(context.run, decide(context), context.baseline, context.trigger)).verdict


def is_in_doubt(*arguments):
    return any(check.in_doubt for check in evaluate_rules(context_of(*arguments)))
