"""Hands each case's last sound result on, so that a fault in one run hides no fall in a later one."""

from dataclasses import replace

from evalgate.model.report import Report
from evalgate.model.result import CaseResult


def with_last_sound(report: Report, baseline: Report) -> Report:
    if all(result.is_sound for result in report.results):
        return report
    stored = {old.id: old for old in baseline.results}

    def carrying(result: CaseResult) -> CaseResult:
        old = stored.get(result.id)
        if result.is_sound or old is None or old.fingerprint != result.fingerprint:
            return result
        return replace(result, last_sound=(old if old.is_sound else old.last_sound) or result.last_sound)

    return replace(report, results=[*map(carrying, report.results)])
