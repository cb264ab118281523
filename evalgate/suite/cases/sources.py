"""The `cases` key: files, globs, task folders, inline cases and other repositories."""

import glob
import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Discriminator, Field, Tag, model_validator

from evalgate.core.case import Case
from evalgate.process.git import git
from evalgate.suite.cases.adk import as_usual_row
from evalgate.suite.cases.columns import FIELDS, NAMED_FIELDS, TAKE_SEVERAL, Columns
from evalgate.suite.cases.from_rows import fields_of
from evalgate.suite.cases.skill_evals import skill_case
from evalgate.suite.cases.task_folders import read_corpus
from evalgate.util.errors import EvalgateError
from evalgate.util.files.rows import SkillEval, read_rows
from evalgate.util.files.text import make_ignored_folder, shown
from evalgate.util.phrases import suggest
from evalgate.util.redaction import public_url
from evalgate.util.sections import Strict, Text, key_error
from evalgate.util.values import as_items
from evalgate.util.variables import expand


class CaseSource(Strict):
    path: Text = Field(".", description="A file, a glob or a folder of task folders.")
    columns: dict[str, Text | list[Text]] = Field(
        {}, description="Which column is which field, such as {input: Question}."
    )
    git: Text | None = Field(None, description="The repository that holds `path`.")
    ref: Text | None = Field(None, description="Its commit, tag or branch.")

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        for field, given in self.columns.items():
            if isinstance(given, list) and field not in TAKE_SEVERAL:
                raise key_error(
                    "columns", f"`{field}` takes one column. Only input and metadata take a list."
                )
            if field not in (known := FIELDS + NAMED_FIELDS):
                raise key_error("columns", f"'{field}' is no field of a case. {suggest(field, known)}")
        if bool(self.git) != bool(self.ref):
            raise ValueError("`git` and `ref` go together. Give both, so that the corpus is pinned.")
        if not self.git and "path" not in self.model_fields_set:
            raise ValueError("needs `path`.")
        return self


def _kind(value: Any) -> str:
    if isinstance(value, list):
        return "<list>"
    if isinstance(value, dict):
        is_source = value.keys() <= CaseSource.model_fields.keys() or {"columns", "git"} & value.keys()
        return "<source>" if is_source and "input" not in value else "<inline>"
    return "<path>"


def _entry(value: Any) -> Any:
    if not isinstance(value, str | dict):
        raise ValueError("should be a file, a glob, a folder, or a case such as {input: …, expected: …}.")
    return value


_Path = Annotated[Text, Tag("<path>")]
_Source = Annotated[CaseSource, Tag("<source>")]
Entry = Annotated[
    _Path | _Source | Annotated[dict[str, Any], Tag("<inline>")],
    Discriminator(_kind),
    BeforeValidator(_entry),
]
Sources = Annotated[
    _Path | _Source | Annotated[list[Entry], Tag("<list>")],
    Discriminator(lambda value: _kind(value).replace("<inline>", "<source>")),
]


def _check_out(url: str, ref: str, root: Path, cache_folder: Path) -> tuple[Path, str]:
    """Checks out `ref` into the cache, without history. Returns the folder and the commit."""
    corpora = cache_folder / "corpora"
    if re.fullmatch(r"[0-9a-f]{40}", ref) and (corpora / ref).is_dir():
        return corpora / ref, ref
    source = str((root / url).resolve()) if (root / url).exists() else url
    make_ignored_folder(cache_folder)
    corpora.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=corpora) as scratch:
        clone = Path(scratch, "clone")
        try:
            git(Path(scratch), "init", "--quiet", "clone")
            if re.fullmatch(r"[0-9a-f]{7,39}", ref):  # Only a whole history can resolve a short id.
                git(clone, "fetch", "--quiet", "--tags", "--", source, "+refs/heads/*:refs/remotes/origin/*")
                commit = git(clone, "rev-parse", "--verify", f"{ref}^{{commit}}")
            else:
                git(clone, "fetch", "--quiet", "--depth=1", "--", source, ref)
                commit = git(clone, "rev-parse", "FETCH_HEAD^{commit}")
            git(clone, "-c", "core.autocrlf=false", "checkout", "--quiet", "--detach", commit)
        except EvalgateError as error:
            raise EvalgateError(
                f"cases: cannot get '{ref}' from {public_url(url)}. Check `git` and `ref`, and your access. "
                f"{error}"
            ) from None
        shutil.rmtree(clone / ".git")
        try:
            os.rename(clone, corpora / commit)
        except OSError:
            if not (corpora / commit).is_dir():  # Else another run has just put it there.
                raise
    return corpora / commit, commit


class CaseReader:
    def __init__(self, root: Path, cache_folder: Path, where: Callable[..., str]) -> None:
        self._root, self._cache_folder, self._where = root, cache_folder, where
        self.commits: list[str] = []
        self.roles: dict[str, dict[str, str]] = {}  # For each source, how its columns were read.

    def read(self, sources: Sources) -> Iterator[Case]:
        inline = Columns()
        for index, entry in enumerate(as_items(sources)):
            where = self._where("cases", index)
            if isinstance(entry, dict):
                yield fields_of(entry, inline, where, [self._root])[0]
            else:
                source = CaseSource(path=entry) if isinstance(entry, str) else entry
                yield from self._read_source(source, where)
        self.roles["the inline cases"] = inline.roles()

    def _read_source(self, source: CaseSource, where: str) -> Iterator[Case]:
        root = self._root
        if source.git and source.ref:
            root, commit = _check_out(expand(source.git, "cases.git"), source.ref, root, self._cache_folder)
            self.commits.append(commit)
        paths = [root / source.path]
        if not paths[0].exists():
            # "~$" marks the lock file of an open workbook.
            found = glob.glob(source.path, root_dir=root, recursive=True)
            paths = [root / name for name in sorted(found) if not Path(name).name.startswith("~$")]
        if not paths:
            raise EvalgateError(
                f"{where}: cases: nothing matches '{source.path}'. Paths start at this file's folder."
            )
        columns = Columns(source.columns)
        for path in paths:
            if path.is_dir():
                yield from read_corpus(path)
                continue
            found_any, folders = False, [path.parent, root]
            for place, row in read_rows(path, columns.is_column):
                found_any = True
                if isinstance(row, SkillEval):
                    yield skill_case(row, columns, place, path)
                else:
                    yield fields_of(as_usual_row(row, place), columns, place, folders)[0]
            if not found_any:
                raise EvalgateError(f"{shown(path)} holds no cases. Add a row, with at least an `input`.")
        columns.check_all_found(where)
        self.roles[source.path] = columns.roles()
