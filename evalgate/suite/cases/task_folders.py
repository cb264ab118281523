"""A corpus of folders, one a task: `input`, and optionally `expected`, `files` and `metadata`."""

import os
from collections.abc import Iterator
from pathlib import Path

from evalgate.core.case import Case
from evalgate.suite.cases.columns import Columns
from evalgate.suite.cases.from_rows import fields_of
from evalgate.util.errors import EvalgateError
from evalgate.util.files.digests import NEVER_COPIED, file_digest
from evalgate.util.files.rows import DOCUMENTS, read_document
from evalgate.util.files.text import read_text, shown
from evalgate.util.phrases import listed
from evalgate.util.values import Json, digest

PARTS = ("input", "expected", "files", "metadata", "rubric")

_PROMPT_NAMES = ("prompt", "input", "task", "instructions", "instruction", "readme")
_CASE_FIELDS = ("id", "tags", "scorers", "rubric")


def _parts(task: Path) -> dict[str, list[Path]]:
    entries = sorted(entry for entry in task.iterdir() if not entry.name.endswith("~"))
    return {part: [entry for entry in entries if entry.stem.lower() == part] for part in PARTS}


def _files_under(folder: Path) -> Iterator[Path]:
    for parent, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if name not in NEVER_COPIED)
        for name in sorted(names + folders):
            path = Path(parent, name)
            if path.is_symlink() and (
                path.readlink().is_absolute() or not path.resolve().is_relative_to(folder.resolve())
            ):
                raise EvalgateError(f"{shown(path)} links out of its folder. Put a copy of the file there.")
            if name not in NEVER_COPIED and path.is_file():
                yield path


def _value(path: Path) -> Json:
    if path.suffix.lower() in DOCUMENTS:
        return read_document(path)
    return read_text(path).removesuffix("\n")  # Editors end a file with one.


def _input_of(folder: Path) -> Json:
    """The prompt among a folder's files, else their names."""
    files = list(_files_under(folder))
    for name in _PROMPT_NAMES:
        for path in files:
            if path.parent == folder and path.stem.lower() == name:
                return _value(path)
    if len(files) == 1 and files[0].suffix.lower() in (".txt", ".md", *DOCUMENTS):
        return _value(files[0])
    return "\n".join(str(path.relative_to(folder)) for path in files)


def _expected_of(folder: Path) -> Json:
    files = {str(path.relative_to(folder)): _value(path) for path in _files_under(folder)}
    return next(iter(files.values())) if len(files) == 1 else files


def _only(paths: list[Path]) -> Path | None:
    if len(paths) > 1:
        raise EvalgateError(f"{shown(paths[0].parent)} has {listed(path.name for path in paths)}. Keep one.")
    return next(iter(paths), None)


def read_task(task: Path) -> Case:
    parts = _parts(task)
    folders = [path for path in parts["input"] + parts["files"] if path.is_dir()]
    prompt = _only([path for path in parts["input"] if path.is_file()] or parts["input"])
    if prompt is None:
        raise EvalgateError(
            f"{shown(task)} has no `input`. Add input.txt, or move the folder out of the corpus."
        )
    given = _input_of(prompt) if prompt.is_dir() else _value(prompt)
    row: dict[str, Json] = {"id": task.name, "input": given}
    if expected := _only(parts["expected"]):
        row["expected"] = _expected_of(expected) if expected.is_dir() else _value(expected)
    if rubric := _only(parts["rubric"]):
        row["rubric"] = _value(rubric)
    if path := _only(parts["metadata"]):
        metadata = read_document(path) or {}
        if not isinstance(metadata, dict):
            raise EvalgateError(f"{shown(path)}:1: should be a mapping, such as {{tags: [refunds]}}.")
        row |= {field: metadata.pop(field) for field in _CASE_FIELDS if field in metadata}
        row["metadata"] = metadata
    case, _ = fields_of(row, Columns(), shown(task))
    case.files = dict.fromkeys(folders, ".")
    paths = (path for folder in folders for path in _files_under(folder))
    files = {str(path.relative_to(task)): file_digest(path) for path in paths}
    case.files_digest = digest(files) if files else ""
    return case


def read_corpus(folder: Path) -> Iterator[Case]:
    if _parts(folder)["input"]:  # It is a task itself.
        yield read_task(folder)
        return
    tasks = sorted(p for p in folder.iterdir() if p.is_dir() and not p.name.startswith((".", "__")))
    if not tasks:
        raise EvalgateError(
            f"{shown(folder)} holds no task folders. For the case files in it, write a glob: "
            f"{folder.name}/*.jsonl"
        )
    yield from map(read_task, tasks)
