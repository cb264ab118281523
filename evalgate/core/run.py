"""All that one run leaves behind."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from evalgate.core.check import figure
from evalgate.core.history import History
from evalgate.core.report import Report
from evalgate.core.result import CaseResult, commonest_error
from evalgate.core.stats import RunStats
from evalgate.core.usage import RecordingLines
from evalgate.util.values import Json, digest

# From a case's id to the model calls of each of its trials. Empty where they are not known.
Transcripts: TypeAlias = Callable[[str], list[list[Json]]]


@dataclass(frozen=True)
class RunRecord:
    report: Report
    stats: RunStats = field(default_factory=RunStats)
    recordings: RecordingLines = field(default_factory=dict, repr=False)
    stored_transcripts: Transcripts | None = field(default=None, repr=False)  # Else its trials have them.
    history: History | None = field(default=None, repr=False)  # Up to this run, if it can be a baseline.
    why_no_history: str = ""
    # Those of the experiments on a red run. They are kept apart, and serve no other purpose than its rerun.
    experiment_recordings: RecordingLines = field(default_factory=dict, repr=False)
    base: Report | None = field(default=None, repr=False)  # The base commit's fresh trials, if it was run.
    old_cases: Report | None = field(default=None, repr=False)  # The change, on the cases that it edits.

    @property
    def mark(self) -> str:
        """Tells it from other runs."""
        return digest(self.stats.commit, self.stats.started, self.report.total)

    @property
    def every_result(self) -> list[CaseResult]:
        """The change's results, on today's cases and then on the old ones."""
        return [*self.report.results, *(self.old_cases.results if self.old_cases else ())]

    def would_have(self, old: CaseResult) -> bool:
        """Whether a case of the baseline is within this run's filter, so that to lack it is to remove it."""
        return not self.report.filtered or any(tag in self.stats.tags for tag in old.tags)

    def with_stats(self, **stats: object) -> "RunRecord":
        return replace(self, stats=self.stats.model_copy(update=stats))

    def base_beside(self, baseline: "RunRecord") -> Mapping[str, CaseResult]:
        """By id, the base commit's fresh results, if they were taken in place of that run's."""
        return self.base.by_id if self.base and self.stats.base_replaces == baseline.mark else {}

    def transcripts_of(self, case_id: str) -> list[list[Json]]:
        if self.stored_transcripts:
            return self.stored_transcripts(case_id)
        trials = self.report.by_id[case_id].trials if case_id in self.report.by_id else []
        is_known = any(trial.transcript for trial in trials)
        return [trial.transcript.get() if trial.transcript else [] for trial in trials if is_known]

    @property
    def why_no_baseline(self) -> str | None:
        """Why later runs must not be compared with this one. Wherever a baseline comes from, this decides."""
        report = self.report.counting
        if report.stopped:
            return f"its run ended early ({report.stopped})"
        if report.shard:
            return "it is a single shard"
        if report.filtered:
            return "it ran only some of the cases"
        if report.has_too_many_skips:
            return f"{report.skipped:,} of its {report.total:,} cases were skipped"
        if report.has_too_many_errors:
            error = commonest_error(report.results)
            share = figure(report.error_share, "share", report.settings.gate.max_errors)
            return f"{share} of its trials were errors or unjudged ({error})"
        has_scores = (each.is_scored or each.last_scored for each in report.results)
        if self.stats.baseline_unreachable and not all(has_scores):
            return "some of its cases got no score, and an outage kept it from carrying their last one along"
        return None
