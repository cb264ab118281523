"""Reports made straight from scores, for tests of what comes after a run."""

from dataclasses import replace

from evalgate.core.baseline import Baseline, NoBaseline
from evalgate.core.gate_settings import GateSettings
from evalgate.core.outcome import Trigger
from evalgate.core.report import Report, ReportSettings
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import ScorerInfo, Trial
from evalgate.gating.decision import Gate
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


def gate_of(report, baseline=None, kind="local", accepted=False):
    """A baseline that was given no rules has the report's."""
    if isinstance(baseline, Report):
        if baseline.settings.gate == GateSettings():
            baseline = replace(baseline, settings=replace(baseline.settings, gate=report.settings.gate))
        baseline = Baseline(RunRecord(baseline))
    trigger = Trigger(kind, accepted, needs_baseline=kind == "pull_request")
    return Gate(RunRecord(report), baseline or NoBaseline(), trigger)
