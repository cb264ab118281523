"""All that one run leaves behind."""

from dataclasses import dataclass, field

from evalgate.core.report import Report
from evalgate.core.stats import RunStats
from evalgate.core.usage import RecordingLines


@dataclass(frozen=True)
class RunRecord:
    report: Report
    stats: RunStats = field(default_factory=RunStats)
    recordings: RecordingLines = field(default_factory=dict, repr=False)
