"""All that one run leaves behind."""

from dataclasses import dataclass, field

from evalgate.model.report import Report
from evalgate.model.result import commonest_error
from evalgate.model.stats import RunStats
from evalgate.model.usage import RecordingLines
from evalgate.model.verdict import figure
from evalgate.support.spool import Parked
from evalgate.support.values import Json


class Transcripts:
    """Where a run's model calls can be looked up. This one has none."""

    def of(self, case_id: str) -> list[Json] | None:
        """Those of the case's first trial."""
        return None


@dataclass(frozen=True)
class HeldTranscripts(Transcripts):
    by_case: dict[str, Parked[list[Json]] | None]

    @classmethod
    def in_report(cls, report: Report) -> "HeldTranscripts":
        return cls({result.id: result.trials[0].transcript for result in report.results})

    def of(self, case_id: str) -> list[Json] | None:
        parked = self.by_case.get(case_id)
        return parked.get() if parked else None


@dataclass(frozen=True)
class RunRecord:
    report: Report
    stats: RunStats = field(default_factory=RunStats)
    recordings: RecordingLines = field(default_factory=dict, repr=False)
    transcripts: Transcripts = field(default_factory=Transcripts, repr=False)  # Of one that is a baseline.

    @property
    def why_no_baseline(self) -> str | None:
        """Why later runs must not be compared with this one. Wherever a baseline comes from, this decides."""
        report = self.report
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
        if self.stats.baseline_unreachable and not all(
            each.is_sound or each.last_sound for each in report.results
        ):
            return "some of its cases got no score, and an outage kept it from carrying their last one along"
        return None
