"""The commands that look into a run that has been made: `show`, `label`, and `run --failed`."""

from pathlib import Path

from evalgate.files.text import shown, write_whole
from evalgate.formats.stored_run import find_run, read_report
from evalgate.model.report import Report
from evalgate.pipeline.console import show
from evalgate.render.case_text import case_text
from evalgate.render.label_sheet import label_sheet, to_label
from evalgate.support.errors import EvalgateError
from evalgate.support.spool import Spool
from evalgate.support.values import count, suggest


def _report_at(path: Path) -> Report:
    return read_report(find_run(path), Spool())


def failed_ids(folder: Path) -> set[str]:
    return {result.id for result in _report_at(folder).results if result.status != "passed"}


def show_case(case_id: str, path: Path) -> None:
    results = {result.id: result for result in _report_at(path).results}
    # The terminal cuts a long id, so its beginning will do.
    alike = (
        [case_id]
        if case_id in results
        else [each for each in results if each.startswith(case_id.rstrip("…"))]
    )
    if len(alike) != 1:
        raise EvalgateError(f"The report has no case '{case_id}'. {suggest(case_id, alike or results)}")
    show("\n".join(case_text(results[alike[0]])))


def write_label_sheet(path: Path, size: int, out: Path) -> None:
    chosen = to_label(_report_at(path).results, size)
    if not chosen:
        raise EvalgateError("The report has no output to label.")
    if out.exists():
        raise EvalgateError(
            f"{shown(out)} exists, and may hold people's scores. Choose another file with --out."
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    write_whole(out, [label_sheet(chosen)])
    show(
        f"Wrote {count(len(chosen), 'output')} to {shown(out)}. Fill in `score`, from 0 to 1, "
        f"and run `evalgate calibrate {shown(out)}`."
    )
