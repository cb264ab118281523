"""Makes a stored baseline fit to be compared with today's suite."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evalgate.core.baseline import Baseline
from evalgate.core.report import Report
from evalgate.core.result import CaseResult
from evalgate.core.trial import ScorerInfo, Scorers
from evalgate.gating.baseline.history import history_of
from evalgate.gating.baseline.matching import matched

OTHER_DATA = "other data"  # The fingerprint of a scorer whose files have changed.


def _with_edited_data(report: Report, digests: Mapping[str, str]) -> Report:
    """Gives each scorer whose files have changed another fingerprint, so that it scores again."""
    edited = {
        name
        for name, files in report.scorer_files.items()
        if any(digests.get(path, mark) != mark for path, mark in files.items())
    }
    if not edited:
        return report

    def marked(scorers: Scorers) -> dict[str, ScorerInfo]:
        return {
            name: replace(info, fingerprint=OTHER_DATA) if name in edited else info
            for name, info in scorers.items()
        }

    def result(old: CaseResult) -> CaseResult:
        earlier = old.last_scored and result(old.last_scored)
        return replace(old, scorers=marked(old.scorers), last_scored=earlier)

    return replace(report, scorers=marked(report.scorers), results=[*map(result, report.results)])


def prepare_baseline(found: Baseline, cases: Sequence[CaseResult], digests: Mapping[str, str]) -> Baseline:
    """Gives the baseline a history, marks the scores that are out of date, and matches it with `cases`.

    `digests` are today's, of the files that its scorers had read. All that follows can go by a case's id.
    """
    if run := found.run:
        report = _with_edited_data(run.report, digests)
        found = replace(found, run=replace(run, report=report, history=history_of(run)))
    return matched(found, cases)
