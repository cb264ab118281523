"""report.json and run.json."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from evalgate.core.case import Case, fingerprint
from evalgate.core.report import Report
from evalgate.core.result import CaseResult
from evalgate.core.stats import RunStats
from evalgate.core.trace import Trace
from evalgate.providers.dialects.dialogue import reported_trace
from evalgate.util.files.digests import files_digest
from evalgate.util.redaction import redact_json
from evalgate.util.values import Json, as_text


def with_stop_cause(stored: dict[str, Json]) -> dict[str, Json]:
    """Adds `stopped_by`, since 1.0 said only in words why a run had stopped."""
    is_budget = as_text(stored.get("stopped")).startswith("the budget")
    return {"stopped_by": "budget" if is_budget else None} | stored


def was_set_aside(trial: Mapping[str, Json]) -> bool:
    """Whether a stored trial was skipped on purpose. Up to 1.2, only its error said so."""
    return bool(trial.get("set_aside", as_text(trial.get("error")).startswith("The runner skipped it")))


def with_unset_defaults(stored: dict[str, Json]) -> dict[str, Json]:
    """Unsets a `protect: false` that nobody set, as written up to 1.1. `unprotected` now marks a real one."""
    is_default = stored["gate"].get("protect") is False and not stored.get("unprotected")
    return stored | {"gate": stored["gate"] | {"protect": None}} if is_default else stored


def with_case_costs(stats: RunStats, report: Report) -> RunStats:
    """Gives older stats the target's cost of each case. 1.0 has only a sum, and 1.2 includes the judges."""
    costs = stats.case_costs
    if costs is None and stats.cost_per_trial is not None:
        ids = [result.id for result in report.results if result.is_scored]
        costs = {each: stats.cost_per_trial / len(ids) for each in ids}
    if costs is None or stats.case_costs_of == "target":
        return stats
    spent = {role: usage.cost or 0.0 for role, usage in stats.usage.items() if role != "import"}
    share = spent.get("target", 0.0) / total if (total := sum(spent.values())) else 1.0
    costs = {case_id: cost * share for case_id, cost in costs.items()}
    return stats.model_copy(update={"case_costs": costs, "case_costs_of": "target"})


def with_todays_fingerprints(
    report: Report, cases: Sequence[Case], fingerprint: Callable[[Case], str]
) -> Report:
    """Updates fingerprints that, up to 1.1, left out an expected answer in a column such as `ground_truth`.

    1.0 did not read that answer, so its outputs are to be scored again. 1.1 did, and marked that by raising
    each scorer's revision.
    """
    by_id = {case.id: case for case in cases if case.metadata and case.expected is not None}

    def migrated(old: CaseResult) -> CaseResult:
        case = by_id.get(old.id)
        if not case or old.fingerprint != fingerprint(replace(case, expected=None)):
            return old
        was_unread = old.expected is None and case.expected in case.metadata.values()
        if not was_unread and old.expected != redact_json(case.expected):
            return old
        scorers = {
            name: replace(info, revision=-1 if was_unread else info.revision - 1)
            for name, info in old.scorers.items()
        }
        last_scored = old.last_scored and migrated(old.last_scored)
        return replace(old, fingerprint=fingerprint(case), scorers=scorers, last_scored=last_scored)

    return replace(report, results=[*map(migrated, report.results)]) if by_id else report


def with_skills_under_test(report: Report, cases: Sequence[Case], outline: Sequence[CaseResult]) -> Report:
    """Updates the fingerprints that, up to 1.2, covered a skill's own files where a case listed them."""
    todays = {
        fingerprint(replace(case, files_digest=files_digest(case.files))): result
        for case, result in zip(cases, outline, strict=True)
        if case.files and all(path.is_file() for path in case.files)
    }

    def migrated(old: CaseResult) -> CaseResult:
        if not (now := todays.get(old.fingerprint)):
            return old
        earlier = old.last_scored and migrated(old.last_scored)
        return replace(old, fingerprint=now.fingerprint, surroundings=now.surroundings, last_scored=earlier)

    return replace(report, results=[*map(migrated, report.results)]) if todays else report


def output_and_trace(output: Json, trace: Trace) -> tuple[Json, Trace]:
    """Splits a mapping with `output` that, up to 1.1, was scored whole because it had unknown keys."""
    if isinstance(output, dict) and "output" in output:
        with contextlib.suppress(ValueError):
            return None if output.get("error") else output["output"], reported_trace(output).over(trace)
    return output, trace
