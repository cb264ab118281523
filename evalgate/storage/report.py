"""report.json, both ways. A format that has been released must stay readable."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from datetime import date
from typing import Annotated, Any, NotRequired

from pydantic import Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from evalgate.core.gate_settings import GateSettings
from evalgate.core.preference import Preference
from evalgate.core.report import Report, ReportSettings, Shard, StopCause
from evalgate.core.result import CaseResult, trial_status
from evalgate.core.trace import Trace
from evalgate.core.trial import Fault, ScorerInfo, Scorers, Trial, parked_trace, unscored
from evalgate.storage.migrations.reports import was_set_aside, with_stop_cause, with_unset_defaults
from evalgate.util.sections import STORED, Share, SuiteName
from evalgate.util.spool import Spool
from evalgate.util.values import Json, packed

FORMAT = 1
_OF_A_TAG = ("total", "passed", "pass_rate", "mean_score")
# What a result has of the trial that stands for it.
_EVIDENCE = ("output", "error", "details", "tool_calls")
_OF_THE_CASE = ("surroundings", "checks", "definition")


class _Evidence(TypedDict, total=False):
    output: Json
    error: str | None
    details: dict[str, dict[str, Json]]
    tool_calls: Json


@with_config(extra="allow")  # The fields of the trace.
class _StoredTrial(_Evidence):
    scores: dict[str, Share]
    fault: NotRequired[Fault | None]


class _LastScored(TypedDict):
    scorers: dict[str, ScorerInfo]
    trials: Annotated[list[_StoredTrial], Field(min_length=1)]


class _StoredResult(_Evidence):
    id: str
    input: Json
    expected: Json
    tags: list[str]
    fingerprint: str
    scorers: NotRequired[dict[str, ScorerInfo]]
    left_out: NotRequired[list[str]]  # Of the suite's scorers.
    trials: Annotated[list[_StoredTrial], Field(min_length=1)]
    last_sound: NotRequired[_LastScored]
    retrials: NotRequired[list[_StoredTrial]]
    pairwise: NotRequired[Preference]
    surroundings: NotRequired[str]
    checks: NotRequired[str]
    definition: NotRequired[dict[str, Json]]


class _StoredReport(TypedDict):
    suite: SuiteName
    complete: bool
    threshold: Share
    repeats: Annotated[int, Field(ge=1)]
    max_repeats: Annotated[int, Field(ge=1)]
    gate: dict[str, Json]
    pairwise_judges: NotRequired[str | None]
    scorers: dict[str, ScorerInfo]
    scorer_options: NotRequired[dict[str, dict[str, Json]]]
    warnings: list[str]
    corpus_commit: str | None
    filtered: bool
    shard: Shard | None
    stopped: str | None
    stopped_by: StopCause | None
    scorer_files: NotRequired[dict[str, dict[str, str]]]
    day: NotRequired[date]
    results: list[_StoredResult]


def summary(report: Report) -> dict[str, Json]:
    return {
        "format": FORMAT,
        "suite": report.suite,
        "complete": report.complete,
        "total": report.total,
        "passed": report.passed,
        "failed": report.failed,
        "errors": report.errors,
        "skipped": report.skipped,
        "pass_rate": report.pass_rate,
        "mean_score": report.mean_score,
        "by_scorer": report.by_scorer,
        "by_tag": {
            tag: {key: getattr(part, key) for key in _OF_A_TAG} for tag, part in report.by_tag.items()
        },
        "by_class": {label: asdict(scores) for label, scores in report.by_class.items()},
        "macro_f1": report.macro_f1,
        "pass_at_k": report.pass_at_k,
        "pass_hat_k": report.pass_hat_k,
    }


def dump_trial(trial: Trial) -> dict[str, Json]:
    return {
        "scores": trial.scores,
        "fault": trial.fault,
        "output": trial.output,
        "error": trial.error,
        "details": trial.details,
        **({"set_aside": trial.is_set_aside} if trial.fault == "skipped" else {}),
        **trial.trace.as_json(),
    }


def _dump_scorer(info: ScorerInfo) -> dict[str, Json]:
    optional = ("installed", "required_parts")
    return {key: value for key, value in asdict(info).items() if value or key not in optional}


def _dump_result(result: CaseResult, report: Report) -> dict[str, Json]:
    trials = []
    for trial, graded in zip(result.trials, result.grades, strict=True):
        status, score = trial_status(trial, graded), graded.score if graded else None
        trials.append({"status": status, "score": score, **dump_trial(trial)})
    stored: dict[str, Json] = {
        "id": result.id,
        "status": result.status,
        "score": result.score,
        "scores": result.scores,
        "input": result.input,
        "expected": result.expected,
    }
    shown = trials[result.shown_number]
    take = shown.pop if len(trials) == 1 else shown.get  # That of a single trial is not stored twice.
    for key in _EVIDENCE:
        if key in shown:
            stored[key] = take(key)
    stored |= {"tags": result.tags, "fingerprint": result.fingerprint, "trials": trials}
    if result.scorers is not report.scorers:
        if own := {name: info for name, info in result.scorers.items() if report.scorers.get(name) != info}:
            stored["scorers"] = {name: _dump_scorer(info) for name, info in own.items()}
        if left_out := report.scorers.keys() - result.scorers.keys():
            stored["left_out"] = sorted(left_out)
    stored |= {key: value for key in _OF_THE_CASE if (value := getattr(result, key))}
    if result.retrials:
        stored["retrials"] = [*map(dump_trial, result.retrials)]
    if result.preference:
        stored["pairwise"] = asdict(result.preference)
    if scored := result.last_scored:
        scorers = {name: _dump_scorer(info) for name, info in scored.scorers.items()}
        stored["last_sound"] = {"scorers": scorers, "trials": [*map(dump_trial, scored.trials)]}
    return stored


def dump(report: Report) -> Iterator[str]:
    """The text of report.json in pieces, one case a line, so that it is never in memory as a whole."""
    head = {
        **summary(report),
        "threshold": report.settings.threshold,
        "repeats": report.settings.repeats,
        "max_repeats": report.settings.max_repeats,
        "gate": report.settings.gate.model_dump(exclude_none=True),
        **({"unprotected": True} if report.settings.gate.protect is False else {}),
        **({"day": report.day} if report.day and report.settings.gate.quarantine else {}),
        "pairwise_judges": report.settings.pairwise_judges,
        "scorers": {name: _dump_scorer(info) for name, info in report.scorers.items()},
        "scorer_options": report.settings.scorers,
        **({"scorer_files": report.scorer_files} if report.scorer_files else {}),
        "warnings": report.warnings,
        "corpus_commit": report.corpus_commit,
        "filtered": report.filtered,
        "shard": report.shard and asdict(report.shard),
        "stopped": report.stopped,
        "stopped_by": report.stopped_by,
    }
    yield json.dumps(head, ensure_ascii=False, indent=2).removesuffix("\n}") + ',\n  "results": ['
    for index, result in enumerate(report.results):
        yield f"{',' if index else ''}\n    {packed(_dump_result(result, report))}"
    yield "\n  ]\n}\n"


def load_trial(stored: Mapping[str, Json], spool: Spool) -> Trial:
    output, trace = spool.park(stored.get("output")), parked_trace(Trace.from_json(stored), spool)
    fault, error, details = stored.get("fault"), stored.get("error"), stored.get("details", {})
    is_set_aside = fault == "skipped" and was_set_aside(stored)
    return Trial(output, stored["scores"], fault, error, trace, details, is_set_aside=is_set_aside)


def _load_result(stored: _StoredResult, report: _StoredReport, spool: Spool) -> CaseResult:
    scorers = report["scorers"] | stored["scorers"] if "scorers" in stored else report["scorers"]
    if "left_out" in stored:
        scorers = {name: info for name, info in scorers.items() if name not in stored["left_out"]}
    evidence = {key: value for key, value in stored.items() if key in _EVIDENCE}
    single = len(stored["trials"]) == 1
    trials = [load_trial({**evidence, **trial} if single else trial, spool) for trial in stored["trials"]]

    def result(scorers: Scorers, trials: list[Trial], **further: Any) -> CaseResult:
        every = (*trials, *further.get("retrials", ()))
        if any(not trial.fault and unscored(trial.scores, scorers) for trial in every):
            raise ValueError(f"case {stored['id']!r} lacks a score")
        case = stored["id"], stored["input"], stored["expected"], stored["tags"], stored["fingerprint"]
        further |= {key: value for key, value in stored.items() if key in _OF_THE_CASE}
        return CaseResult(*case, scorers, report["threshold"], trials, **further)

    last = stored.get("last_sound")
    last_scored = last and result(last["scorers"], [load_trial(each, spool) for each in last["trials"]])
    retrials = [load_trial(each, spool) for each in stored["retrials"]] if "retrials" in stored else ()
    return result(
        scorers, trials, last_scored=last_scored, retrials=retrials, preference=stored.get("pairwise")
    )


def load(data: Json, spool: Spool) -> Report:
    """Reads a report. Raises ValueError, LookupError or TypeError unless it is a whole one."""
    stored = TypeAdapter(_StoredReport).validate_python(with_unset_defaults(with_stop_cause(data)))
    results = [_load_result(result, stored, spool) for result in stored["results"]]
    if len({result.id for result in results}) != len(results) or data.get("total") != len(results):
        raise ValueError("its results do not add up to its total")
    rules = GateSettings.model_validate(stored["gate"], context=STORED)
    limits = stored["threshold"], stored["repeats"], stored["max_repeats"]
    explained = stored["complete"] or stored["filtered"] or stored["shard"]
    return Report(
        suite=stored["suite"],
        settings=ReportSettings(
            *limits, rules, stored.get("pairwise_judges"), stored.get("scorer_options", {})
        ),
        scorers=stored["scorers"],
        results=results,
        warnings=stored["warnings"],
        corpus_commit=stored["corpus_commit"],
        filtered=stored["filtered"],
        shard=stored["shard"],
        stopped=stored["stopped"] or (None if explained else "marked as incomplete"),
        stopped_by=stored["stopped_by"],
        scorer_files=stored.get("scorer_files", {}),
        day=str(stored.get("day", "")),
    )
