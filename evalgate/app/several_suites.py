"""Runs several suites as one. Each has its own folder, baseline and history."""

import functools
import glob
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from evalgate.app.console import as_failure, tell
from evalgate.app.evaluate import evaluate
from evalgate.core.outcome import Outcome, Trigger
from evalgate.core.suite_set import SuiteEnding, SuiteSet
from evalgate.gating.policy import blocks_a_vanished_suite
from evalgate.process.git import fetched_commit, top_of
from evalgate.process.worktrees import temporary_worktree
from evalgate.reporting import suite_table
from evalgate.runner.options import RunOptions, SharedLimits
from evalgate.storage.folder import SUMMARY
from evalgate.storage.suite_list import SUITE_LIST, dump_suite_list, read_suite_list
from evalgate.suite.file import find_config, peek_name
from evalgate.util.errors import EvalgateError, Interrupted
from evalgate.util.files.text import is_same_place, make_ignored_folder, shown, write_whole
from evalgate.util.values import digest

MAX_SUITES = 100


def is_glob(pattern: str) -> bool:
    return glob.has_magic(pattern) and not Path(pattern).exists()


def are_several(patterns: Sequence[str]) -> bool:
    """Whether the patterns name several suites. A glob does, even while it matches only one."""
    return len(patterns) > 1 or any(map(is_glob, patterns))


def folder_of_suite(pattern: str) -> Path:
    """The nearest folder that exists, of a suite that the pattern names."""
    path = next(iter(_matches(pattern)), Path(pattern)).absolute()
    return next(each for each in path.parents if each.is_dir())


def _matches(pattern: str, root: Path | None = None) -> list[Path]:
    names = sorted(glob.glob(pattern, root_dir=root, recursive=True))
    found = (find_config(Path(root or "", name)) for name in names)
    files = (path for path in found if path.suffix in (".yml", ".yaml") and path.is_file())
    return [path for path in files if "node_modules" not in path.parts]


def _name_of(path: Path) -> str:
    """A suite whose name is invalid gets one of its own, so that its error stops no other."""
    return peek_name(path, if_invalid=f"invalid-{digest(shown(path), length=6)}")


def find_suites(patterns: Sequence[str]) -> dict[str, Path]:
    """The file of each suite that the patterns name, by the suite's name."""
    suites: dict[str, Path] = {}
    for pattern in patterns:
        if not (paths := _matches(pattern) if is_glob(pattern) else [find_config(Path(pattern))]):
            raise EvalgateError(f"No suite's file matches '{pattern}'. Check the pattern.")
        for path in paths:
            if not path.exists():
                raise EvalgateError(f"There is no {shown(path)}. Check the path, or take it off the list.")
            if not is_same_place(first := suites.setdefault(name := _name_of(path), path), path):
                raise EvalgateError(
                    f"{shown(first)} and {shown(path)} are both called '{name}'. Give each a `name` of its "
                    "own."
                )
    if len(suites) > MAX_SUITES:
        raise EvalgateError(f"{len(suites):,} suites are over the limit of {MAX_SUITES}. Split the list.")
    return suites


def suites_in_commit(patterns: Sequence[str], ref: str, git_variables: Mapping[str, str]) -> dict[str, str]:
    """The file of each suite that the globs match in that commit, by the suite's name."""
    globs = [*filter(is_glob, patterns)]
    if not globs or not (top := top_of(folder_of_suite(globs[0]))):
        return {}
    with temporary_worktree(top, fetched_commit(top, ref, git_variables), git_variables) as tree:
        here = Path(os.path.normpath(tree.path / os.path.relpath(Path.cwd(), top)))
        paths = (path for pattern in globs for path in _matches(os.path.relpath(pattern), here))
        return {peek_name(path): os.path.relpath(path, here) for path in paths}


def ending_of(name: str, config: Path, run: Callable[[], Outcome]) -> SuiteEnding:
    """Runs one suite, and returns its outcome or its error, so that it cannot hide the others' verdicts."""
    try:
        return SuiteEnding(name, shown(config), run())
    except Exception as error:
        if isinstance(failure := as_failure(error), Interrupted):
            raise
        return SuiteEnding(name, shown(config), failure)


def run_suites(
    suites: Mapping[str, Path],
    before: Mapping[str, str],
    trigger_of: Callable[[str | None], Trigger],
    out: Path | None,
    run: Callable[[str, Path], SuiteEnding],
) -> SuiteSet:
    """Runs each suite, and writes their list and summary. `before` has the baseline's suites' files."""
    endings = []
    for name, config in suites.items():
        tell(f"Suite {name}")
        endings.append(run(name, config))
    # A suite that has kept its name or its file has not vanished.
    files = {each.name: each.config for each in endings}
    vanished = {
        name: file for name, file in before.items() if name not in files and file not in files.values()
    }
    has_gap = any(blocks_a_vanished_suite(trigger_of(name)) for name in vanished)
    together = SuiteSet(endings, trigger_of(None), vanished, has_gap)
    if out:
        make_ignored_folder(out)
        # A gap stays on the list, or this folder would forget it as the baseline of its own rerun.
        write_whole(out / SUITE_LIST, [dump_suite_list(files | (vanished if together.has_gap else {}))])
        write_whole(out / SUMMARY, [suite_table.markdown(together)])
    return together


def evaluate_several(
    patterns: Sequence[str], options: RunOptions, show: Callable[[SuiteEnding, Path], None]
) -> SuiteSet:
    """Runs and gates several suites. `options.out`, and a given baseline, hold a folder for each suite."""
    suites, sources, out = find_suites(patterns), options.baselines, options.out
    before = read_suite_list(sources.report) if sources.report else {}
    if sources.report and not before:
        raise EvalgateError(
            f"--baseline {shown(sources.report)}: should be the --out folder of an earlier run of these "
            "suites."
        )
    before |= suites_in_commit(patterns, sources.ref, {}) if sources.ref else {}
    if out and (out / SUMMARY).exists() and not (out / SUITE_LIST).exists():
        raise EvalgateError(f"{shown(out / SUMMARY)} would be replaced. Give --out a folder of its own.")
    former_names = {file: name for name, file in before.items()}

    def run(name: str, config: Path) -> SuiteEnding:
        former = name if name in before else former_names.get(shown(config))
        baselines = replace(sources, report=sources.report / former if sources.report and former else None)
        limits = SharedLimits(pacers=options.shared_limits.pacers)
        own = replace(
            options, config=config, out=out and out / name, baselines=baselines, shared_limits=limits
        )
        show(ending := ending_of(name, config, functools.partial(evaluate, own)), own.folder)
        return ending

    return run_suites(suites, before, lambda _: options.trigger, out, run)
