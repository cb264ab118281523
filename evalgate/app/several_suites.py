"""Runs several suites as one. Each has its own folder, baseline and history."""

import functools
import glob
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evalgate.app.base_commit import resolve_commit
from evalgate.app.console import as_failure
from evalgate.app.evaluate import evaluate
from evalgate.core.outcome import Outcome, Trigger
from evalgate.core.suite_set import SuiteEnding, SuiteSet
from evalgate.process.git import ask_git
from evalgate.process.worktrees import temporary_worktree
from evalgate.reporting import suite_table
from evalgate.runner.options import RunOptions, SharedLimits
from evalgate.storage.folder import SUMMARY
from evalgate.storage.suite_list import SUITE_LIST, dump_suite_list, read_suite_list
from evalgate.suite.file import find_config, peek_name
from evalgate.util.errors import EvalgateError, Interrupted
from evalgate.util.files.text import is_same_place, make_ignored_folder, shown, write_whole

MAX_SUITES = 100


def is_glob(pattern: str) -> bool:
    return glob.has_magic(pattern) and not Path(pattern).exists()


def are_several(patterns: Sequence[str]) -> bool:
    """A glob stands for several even while it matches one."""
    return len(patterns) > 1 or any(map(is_glob, patterns))


def _matches(pattern: str, root: Path | None = None) -> list[Path]:
    found = (
        find_config(Path(root or "", name))
        for name in sorted(glob.glob(pattern, root_dir=root, recursive=True))
    )
    return [
        path
        for path in found
        if path.suffix in (".yml", ".yaml") and path.is_file() and "node_modules" not in path.parts
    ]


def find_suites(patterns: Sequence[str]) -> dict[str, Path]:
    """Their files, by their names."""
    suites: dict[str, Path] = {}
    for pattern in patterns:
        if not (paths := _matches(pattern) if is_glob(pattern) else [find_config(Path(pattern))]):
            raise EvalgateError(f"No suite's file matches '{pattern}'. Check the pattern.")
        for path in paths:
            if not path.exists():
                raise EvalgateError(f"There is no {shown(path)}. Check the path, or take it off the list.")
            if not is_same_place(first := suites.setdefault(name := peek_name(path), path), path):
                raise EvalgateError(
                    f"{shown(first)} and {shown(path)} are both called '{name}'. Give each a `name` of its "
                    "own."
                )
    if len(suites) > MAX_SUITES:
        raise EvalgateError(f"{len(suites):,} suites are over the limit of {MAX_SUITES}. Split the list.")
    return suites


def suites_in_commit(patterns: Sequence[str], ref: str, git_variables: Mapping[str, str]) -> dict[str, str]:
    """Those that the globs match there."""
    if not (globs := [*filter(is_glob, patterns)]) or not (
        top := ask_git(Path(), "rev-parse", "--show-toplevel")
    ):
        return {}
    with temporary_worktree(Path(top), resolve_commit(Path(top), ref, git_variables)) as tree:
        here = tree / Path.cwd().relative_to(Path(top).resolve())
        paths = (path for pattern in globs for path in _matches(os.path.relpath(pattern), here))
        return {peek_name(path): os.path.relpath(path, here) for path in paths}


def ending_of(name: str, config: Path, run: Callable[[], Outcome]) -> SuiteEnding:
    """What goes wrong in one suite does not hide the others' verdicts."""
    try:
        return SuiteEnding(name, shown(config), run())
    except Exception as error:
        if isinstance(failure := as_failure(error), Interrupted):
            raise
        return SuiteEnding(name, shown(config), failure)


def as_set(endings: list[SuiteEnding], before: Mapping[str, str], trigger: Trigger) -> SuiteSet:
    """A suite that has kept its name or its file has not vanished."""
    names, files = {each.name for each in endings}, {each.config for each in endings}
    vanished = {name: file for name, file in before.items() if name not in names and file not in files}
    return SuiteSet(endings, trigger, vanished)


def check_folder_is_free(folder: Path) -> None:
    if (folder / SUMMARY).exists() and not (folder / SUITE_LIST).exists():
        raise EvalgateError(f"{shown(folder / SUMMARY)} would be replaced. Give --out a folder of its own.")


def write_suite_set(folder: Path, suites: SuiteSet) -> None:
    """A gap stays on the list, or this folder would forget it as the baseline of its own rerun."""
    listed = {each.name: each.config for each in suites.suites} | (suites.vanished if suites.has_gap else {})
    make_ignored_folder(folder)
    write_whole(folder / SUITE_LIST, [dump_suite_list(listed)])
    write_whole(folder / SUMMARY, [suite_table.markdown(suites)])


def evaluate_several(
    patterns: Sequence[str], options: RunOptions, show: Callable[[SuiteEnding, Path], None]
) -> SuiteSet:
    """`options.out`, and a given baseline, hold a folder for each suite."""
    suites, sources, out = find_suites(patterns), options.baselines, options.out
    before = read_suite_list(sources.report) if sources.report else {}
    if sources.report and not before:
        raise EvalgateError(
            f"--baseline {shown(sources.report)}: should be the --out folder of an earlier run of these "
            "suites."
        )
    before |= suites_in_commit(patterns, sources.ref, {}) if sources.ref else {}
    if out:
        check_folder_is_free(out)
    endings, former_names = [], {file: name for name, file in before.items()}
    for name, config in suites.items():
        former = name if name in before else former_names.get(shown(config))
        own = replace(
            options,
            config=config,
            out=out and out / name,
            baselines=replace(sources, report=sources.report / former if sources.report and former else None),
            shared_limits=SharedLimits(pacers=options.shared_limits.pacers),
        )
        options.watcher.say(f"Suite {name}")
        endings.append(ending_of(name, config, functools.partial(evaluate, own)))
        show(endings[-1], own.folder)
    together = as_set(endings, before, options.trigger)
    if out:
        write_suite_set(out, together)
    return together
