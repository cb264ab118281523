"""evalgate as plain functions, for a test or a notebook."""

import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from evalgate.app.output_folder import OutputFolder
from evalgate.app.regate import with_rules
from evalgate.app.suite_run import gate_stored_run, run_suite
from evalgate.core.baseline import Baseline
from evalgate.core.case import Case
from evalgate.core.gate_settings import GateSettings
from evalgate.core.outcome import Trigger
from evalgate.core.report import Report
from evalgate.core.run import RunRecord
from evalgate.core.stats import RunStats
from evalgate.core.verdict import Verdict
from evalgate.runner.options import RunOptions
from evalgate.scorers.base import Scorer
from evalgate.scorers.kinds import AnyScorer
from evalgate.scorers.own_code import FunctionScorer
from evalgate.storage.baseline import as_baseline, read_baseline
from evalgate.storage.stored_run import read_run
from evalgate.suite.assemble import assemble
from evalgate.suite.cases.columns import FIELDS, Columns
from evalgate.suite.cases.from_rows import fields_of, with_ids
from evalgate.suite.cases.sources import CaseReader
from evalgate.suite.file import CACHE_FOLDER
from evalgate.suite.messages import validate
from evalgate.suite.own_secrets import learn_secrets
from evalgate.suite.schema import RunSettings
from evalgate.suite.unused_columns import column_warnings
from evalgate.targets.base import TargetSettings
from evalgate.targets.function import FunctionTarget
from evalgate.targets.kinds import AnyTarget
from evalgate.targets.stored import StoredOutputs
from evalgate.util.errors import EvalgateError
from evalgate.util.phrases import suggest
from evalgate.util.redaction import keeping_secrets

__all__ = ["Case", "EvalgateError", "gate", "run_eval"]

FilePath = str | os.PathLike[str]
Entry = Mapping[str, Any] | Callable[..., Any]


@dataclass(frozen=True)
class _ReportOfRun(Report):
    """A report that carries its run's stats, for the limits on cost and latency."""

    stats: RunStats = field(default_factory=RunStats, repr=False, compare=False)


def _in_run_eval(*_: object) -> str:
    return "run_eval"


def _cases(given: FilePath | Iterable[Case | Mapping[str, Any]], root: Path) -> list[Case]:
    if isinstance(given, str | os.PathLike):
        return with_ids(CaseReader(root, root / CACHE_FOLDER, _in_run_eval).read(os.fspath(given)))
    columns = Columns()
    return with_ids(_case(each, columns, f"cases[{index}]") for index, each in enumerate(given))


def _case(given: object, columns: Columns, where: str) -> Case:
    row = given
    if isinstance(given, Case):
        names = (*FIELDS, *(("turns", "simulated_user") if given.is_conversation else ()))
        row = {name: getattr(given, name) for name in names}
    if not isinstance(row, Mapping):
        raise EvalgateError(f"{where}: should be a Case or a mapping, such as Case(input=…, expected=…).")
    try:
        plain = json.loads(json.dumps(dict(row)))
    except (TypeError, ValueError) as error:
        raise EvalgateError(f"{where}: a case holds only JSON values. {error}.") from None
    return fields_of(plain, columns, where, [Path.cwd()])[0]


def _scorers(entries: Sequence[Entry], weights: Mapping[str, float]) -> list[Scorer]:
    scorers: list[Scorer] = []
    for index, entry in enumerate(entries):
        if callable(entry):
            name = getattr(entry, "__name__", type(entry).__name__).replace("<lambda>", f"scorer_{index + 1}")
            scorers.append(FunctionScorer(type="python", name=name, function=entry))
        else:
            scorers.append(validate(TypeAdapter(AnyScorer), entry, _in_run_eval, "scorers"))
    names = [scorer.title for scorer in scorers]
    for name, weight in weights.items():
        if name not in names:
            raise EvalgateError(f"weights: there is no scorer '{name}'. {suggest(name, names)}")
        if not (isinstance(weight, int | float) and 0 <= weight < float("inf")):
            raise EvalgateError(f"weights: that of '{name}' should be a number from 0, not {weight!r}.")
    return [each.model_copy(update={"weight": weights.get(each.title, each.weight)}) for each in scorers]


def _target(given: Entry) -> TargetSettings:
    if callable(given):
        return FunctionTarget(function=given)
    target: TargetSettings = validate(TypeAdapter(AnyTarget), given, _in_run_eval, "target")
    if isinstance(target, StoredOutputs):
        raise EvalgateError(
            "run_eval: for recorded outputs, pass a function that looks them up by `case.id`."
        )
    return target


@keeping_secrets()
def run_eval(
    cases: FilePath | Iterable[Case | Mapping[str, Any]],
    target: Entry,
    scorers: Sequence[Entry] = (),
    *,
    weights: Mapping[str, float] | None = None,
    threshold: float = 0.7,
    concurrency: int = 4,
    retries: int = 0,
    out: FilePath | None = None,
    **settings: Any,
) -> Report:
    """Runs `target` on each case and scores its outputs.

    A target is `f(input)` or `f(input, case)`, and a scorer `f(output, case)`; either may instead be a
    mapping as in eval.yml. `settings` takes further keys of eval.yml, such as `repeats`, `timeout` and
    `judge`. Nothing is written unless `out` names a folder, or `cache` is set.
    """
    given = {"cache": "off", "threshold": threshold, "concurrency": concurrency, "retries": retries}
    root, checked = Path.cwd(), validate(TypeAdapter(RunSettings), given | settings, _in_run_eval)
    for key in checked.model_fields_set & {"baseline", "corrections"}:
        raise EvalgateError(f"run_eval: `{key}` works only in eval.yml. A baseline goes to gate().")
    learn_secrets(root, None)
    parts = _cases(cases, root), _target(target), _scorers(scorers, weights or {})
    parts[1].run_build(root, _in_run_eval)
    suite = assemble(checked, root, *parts, where=_in_run_eval)
    suite.warnings += column_warnings(suite)
    if out is not None:
        OutputFolder(Path(out)).check_is_ours()
    run = run_suite(suite, RunOptions(out=None if out is None else Path(out), is_library=True)).run
    values = {each.name: getattr(run.report, each.name) for each in fields(Report)}
    return _ReportOfRun(**values, stats=run.stats)


def _run_of(report: Report | FilePath) -> RunRecord:
    if isinstance(report, _ReportOfRun):
        return RunRecord(report, report.stats)
    return RunRecord(report) if isinstance(report, Report) else read_run(Path(report))


def _has_own_rules(report: Report, given: object) -> bool:
    """Whether a baseline has rules of its own. `run_eval` sets none, so `gate`'s limits loosen nothing."""
    return not isinstance(given, Report) and not report.settings.gate.every_case_must_pass


@keeping_secrets()
def gate(
    report: Report | FilePath,
    *,
    baseline: Report | FilePath | None = None,
    accept: bool = False,
    **limits: Any,
) -> Verdict:
    """Applies `limits`, which are the keys of eval.yml's `gate`. Without any, the report's own apply.

    The result has `ok`, `verdict`, `reasons` and `warnings`.
    """
    run = _run_of(report)
    if run.report.shard:
        raise EvalgateError("gate: this report is one shard. Merge them with `evalgate gate`.")
    compared = Baseline(problem="No baseline was given.")
    if isinstance(baseline, Report):
        compared = as_baseline(_run_of(baseline), "This report")
    elif baseline is not None:
        compared = read_baseline(Path(baseline))
    if given := {key: value for key, value in limits.items() if value is not None}:
        rules = validate(TypeAdapter(GateSettings), given, lambda *_: "gate")
        if compared.run and not _has_own_rules(old := compared.run.report, baseline):
            held_alike = replace(old, settings=replace(old.settings, gate=rules))
            compared = replace(compared, run=replace(compared.run, report=held_alike))
        run = replace(run, report=with_rules(run.report, rules, lambda *_: "gate"))
    verdict = gate_stored_run(run, compared, RunOptions(trigger=Trigger(accepted=accept))).verdict
    assert verdict is not None
    return verdict
