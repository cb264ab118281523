"""Finds an experiment: in exported files, or on the server."""

from collections.abc import Iterable
from pathlib import Path

from evalgate.suite.langsmith.experiment import Experiment, Record
from evalgate.util.errors import EvalgateError
from evalgate.util.files.rows import read_rows
from evalgate.util.values import as_text

CLI_DEFAULT_LIMIT = 20


def read_export(path: Path | None) -> list[Record]:
    records = []
    for where, row in read_rows(path, lambda _: True) if path else ():
        if "id" not in row:
            why = f"langsmith-cli failed: {row['message']}" if "message" in row else "a row has no `id`"
            raise EvalgateError(f"{where}: {why}. Export it again with `langsmith-cli --json`.")
        records.append(row | {"id": as_text(row["id"])})
    return records


def _roots(runs: Iterable[Record]) -> list[Record]:
    roots = {run["id"]: run for run in runs if not run.get("parent_run_id")}
    return sorted(roots.values(), key=lambda run: (as_text(run.get("start_time")), run["id"]))


def read_experiment(
    name: str, root: Path, examples: Path | None = None, feedback: Path | None = None
) -> Experiment:
    if is_exported := name.lower().endswith((".json", ".jsonl")):
        runs, known, said = read_export(root / name), read_export(examples), read_export(feedback)
    else:
        from evalgate.suite.langsmith.service import Service

        (runs, known), said = Service().runs_and_examples(name), []
    if not runs:
        raise EvalgateError(f"The experiment '{name}' has no runs. Check its name.")
    return Experiment(_roots(runs), {example["id"]: example for example in known}, said, is_exported)
