"""The base's test files, run against the change's code, with each version of the files beside them."""

import re
import shutil
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from evalgate.app.old_cases.sources import Sources, if_loadable
from evalgate.core.usage import RecordingLines
from evalgate.process.git import edited_since, git_paths
from evalgate.process.python_workers import interpreter_for
from evalgate.replay.recordings import Recordings, Store
from evalgate.suite.file import CACHE_FOLDER
from evalgate.suite.load import load_suite
from evalgate.suite.suite import Suite
from evalgate.targets.pytest import PytestTarget

MAX_SINGLY = 8  # Files that are also tried one at a time.
_OF_EVALS = re.compile(r"(tests?|testing|evals?)", re.IGNORECASE)
_FOLDER_OF_TESTS = re.compile(r"(^|/)tests?/")
_HELPER = re.compile(
    r"(^|[/_])(conftest|(helper|util|check|assert|assertion|fixture|matcher|judge|scorer)s?|golden|expected)[._/]"
)
_FOR_PEOPLE = re.compile(r"(README|CHANGELOG|LICENSE|CONTRIBUTING)(\.\w+)?|\.gitignore")


@dataclass(frozen=True)
class Version:
    """The old test files, with the old versions of some files beside them."""

    files: tuple[Path, ...] = ()
    is_surely_of_tests: bool = True  # Else they may be the product's own, which the rest no longer fits.
    is_among_tests: bool = True  # They lie in a folder such as `evals`.
    is_the_base: bool = False  # Nothing of the change is left.


def _mirror(folder: Path, place: Path, old: Mapping[Path, Path], opened: Collection[Path]) -> None:
    """Makes `place` look like `folder`, with links wherever nothing within is to be replaced."""
    place.mkdir()
    inner = (path for path in (*old, *opened) if path.parent == folder != path)
    for path in {*(folder.iterdir() if folder.is_dir() else ()), *inner}:
        source, own = old.get(path, path), place / path.name
        if path in opened:
            _mirror(path, own, old, opened)
        elif source.is_file() and (path in old or path.suffix == ".py"):  # Its `__file__` must lead here.
            shutil.copy(source, own)
        elif source.exists() and path.name != "__pycache__":
            own.symlink_to(source)


class OldTests:
    def __init__(self, sources: Sources, old_ids: Collection[str]) -> None:
        self._sources, self._change, self._made = sources, sources.change, 0
        self._old_files = {f"/{each.partition('::')[0]}" for each in old_ids}

    @cached_property
    def _differing(self) -> list[Path]:
        top, commit = self._sources.top, self._sources.commit
        if top and commit:
            with if_loadable():
                new = git_paths(top, "ls-files", "--others", "--exclude-standard", "-z", "*conftest.py")
                return [*edited_since(top, commit, **self._sources.variables), *new]
        return []

    @cached_property
    def _tests(self) -> set[Path]:
        """The files that hold today's tests, or held the baseline's."""
        gone = (path for path in self._differing if str(path).endswith((*self._old_files,)))
        return {*gone, *(case.test.path for case in self._change.cases if case.test)}

    def _is_beside(self, path: Path) -> bool:
        """Whether it is a conftest.py of the tests, or in a folder that is for tests."""
        above = {each for test in self._tests for each in test.parents if self._sources.top in each.parents}
        if path.name == "conftest.py":
            return any(path.parent in test.parents for test in self._tests)
        return any(_OF_EVALS.fullmatch(each.name) for each in above.intersection(path.parents))

    def _is_near(self, path: Path) -> bool:
        return self._is_beside(path) or any(path.parent == test.parent for test in self._tests)

    def _is_of_tests(self, path: Path, text: str) -> bool:
        """Whether its place or its name says that it is no part of the product."""
        if self._is_beside(path) and _FOLDER_OF_TESTS.search(self._name(path)):
            return True
        return bool(_HELPER.search(self._name(path))) and (self._is_near(path) or self._is_named(path, text))

    def _is_named(self, path: Path, text: str) -> bool:
        """Whether the tests import it from their own folder, or name it as a file of data."""
        if path.suffix != ".py":
            return bool(re.search(rf"""["'/]{re.escape(path.name)}["']""", text))
        name = path.parent.name if path.stem == "__init__" else path.stem
        return self._is_near(path) and bool(
            re.search(rf"import .*\b{re.escape(name)}\b|\b{re.escape(name)} import", text)
        )

    def _text(self) -> str:
        """That of the tests, and of the helpers in their folders."""
        conftests = {folder / "conftest.py" for test in self._tests for folder in test.parents}
        modules = (path for folder in {test.parent for test in self._tests} for path in folder.glob("*.py"))
        paths = {*self._tests, *conftests, *(each for each in modules if _HELPER.search(each.name))}
        return "".join(each.read_text(errors="replace") for each in paths if each.is_file())

    def _name(self, path: Path) -> str:
        return path.relative_to(self._sources.top or "/").as_posix()

    def versions(self) -> Iterator[Version]:
        """Those with old files beside the tests: the tests' own at once, and then each that may be."""
        edited = (each for each in self._differing if not _FOR_PEOPLE.fullmatch(each.name))
        others = [each for each in edited if each not in self._tests]
        text = self._text() if others else ""
        own = {each for each in others if self._is_of_tests(each, text)}
        used = [each for each in others if each in own or self._is_beside(each) or self._is_named(each, text)]
        if not (used and self._sources.checked_out):
            return
        # A new file changes nothing unless another names it, but pytest finds a conftest.py by itself.
        tree = self._sources.checked_out[0]
        used = [each for each in used if tree.moved(each).is_file() or each.name == "conftest.py"]
        if files := [each for each in used if each in own]:
            yield Version((*files,), is_the_base=own >= {*others})
        for path in [each for each in used if not (each in own and self._is_beside(each))][:MAX_SINGLY]:
            if [path] != files:
                yield Version((path,), path in own, self._is_beside(path), [path] == others)

    def names(self, version: Version) -> list[str]:
        return [*map(self._name, version.files)]

    def suite(self, version: Version, recordings: RecordingLines) -> Suite | None:
        """The tests of that version, in a mirror of the checkout. None if they cannot be collected."""
        if not (checked_out := self._sources.checked_out):
            return None
        (tree, config), change, self._made = checked_out, self._change, self._made + 1
        gone = (each for each in self._differing if not each.exists() and self._is_beside(each))
        replaced = {*self._tests, *gone, *version.files}.intersection(self._differing)
        old = {path: tree.moved(path) for path in replaced}
        within = (each for path in (*old, *self._tests, change.root / "eval.yml") for each in path.parents)
        place = tree.path.with_name(f"{tree.path.name}-tests-{self._made}")
        with if_loadable():
            _mirror(tree.checkout, place, old, {each for each in within if tree.checkout in each.parents})
            own, was = change.given_target, config.settings.target
            if isinstance(own, PytestTarget) and isinstance(was, PytestTarget):
                python = interpreter_for(change.root, own.interpreter)
                target = own.model_copy(
                    update={"pytest": was.pytest, "out_of": was.out_of, "build": None, "interpreter": python}
                )
                given = dict(self._sources.settings(config.settings)) | {"target": target, "cases": None}
                settings = config.settings.model_copy(update=given | {"scorers": config.settings.scorers})
                root = place / change.root.relative_to(tree.checkout)
                replayed = Recordings(settings.cache, Store(root / CACHE_FOLDER), recordings)
                return load_suite(replace(config, root=root, settings=settings), lambda: replayed)
        return None
