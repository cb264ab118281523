"""Makes a baseline on the spot, by running the suite on another commit in a temporary worktree."""

import contextlib
import os
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from evalgate.config.file import find_config, read_config
from evalgate.config.load import load_suite
from evalgate.config.suite import Suite
from evalgate.model.baseline import Baseline, NoBaseline
from evalgate.pipeline.suite_run import run_suite
from evalgate.replay.recordings import Recordings
from evalgate.run.options import RunOptions
from evalgate.support.errors import EvalgateError, Interrupted
from evalgate.system.git import ask_git, commit_of, git
from evalgate.system.workers import default_interpreter
from evalgate.system.worktrees import temporary_worktree
from evalgate.targets.base import TargetSettings
from evalgate.targets.stored import ResultsTarget


def _resolve(top: Path, ref: str) -> str:
    commit = commit_of(top, ref)
    if commit is None:
        shallow = ["--depth=1"] if ask_git(top, "rev-parse", "--is-shallow-repository") == "true" else []
        if ask_git(top, "fetch", "--quiet", *shallow, "--end-of-options", "origin", ref) is not None:
            commit = commit_of(top, "FETCH_HEAD")
    if commit is None:
        raise EvalgateError(
            f"The base commit '{ref}' is not in this repository. Check the name, or fetch it "
            "(actions/checkout: `fetch-depth: 2`)."
        )
    return commit


def _copy_new_files(top: Path, tree: Path, answers: Path | None) -> None:
    """The change that adds a suite is compared with the old code under the new suite, but not with itself."""
    for name in git(top, "ls-files", "--cached", "--others", "--exclude-standard", "-z").split("\0"):
        if (top / name).is_file() and top / name != answers and not (tree / name).exists():
            (tree / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(top / name, tree / name)


def _import_path(interpreter: str, top: Path, tree: Path) -> list[str]:
    """Where PYTHONPATH or an editable install leads into the checkout, it must lead into the worktree."""
    asked = [interpreter, "-c", "import sys; print(*sys.path, sep='\\n')"]
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        said = subprocess.run(asked, capture_output=True, text=True, timeout=60).stdout
        folders = [Path(entry).resolve() for entry in said.splitlines() if entry]
        moved = [tree / folder.relative_to(top) for folder in folders if folder.is_relative_to(top)]
        return [str(folder) for folder in [*moved, tree] if folder.is_dir()]
    return []


def _in_worktree(target: TargetSettings, candidate: Suite, top: Path, tree: Path) -> TargetSettings:
    changes: dict[str, object] = {}
    interpreter = target.interpreter or default_interpreter()
    if "/" in (candidate.target.interpreter or ""):  # A virtual environment is not in git.
        interpreter = changes["interpreter"] = str(candidate.root / str(candidate.target.interpreter))
    if target.runs_code:
        entries = [*_import_path(interpreter, top, tree), os.environ.get("PYTHONPATH")]
        changes["env"] = {"PYTHONPATH": os.pathsep.join(filter(None, entries))} | target.env
    return target.model_copy(update=changes)


def evaluate_base(
    ref: str, candidate: Suite, options: RunOptions, recordings: Recordings
) -> Baseline | NoBaseline:
    """`options.selection` names the cases that the comparison needs."""
    top_name = ask_git(candidate.root, "rev-parse", "--show-toplevel")
    if top_name is None:
        raise EvalgateError("A base commit needs a git repository, and the suite is in none. Use --baseline.")
    if isinstance(target := candidate.target, ResultsTarget) and not ask_git(
        candidate.root, "ls-files", "--", target.results
    ):
        raise EvalgateError(
            f"A base commit has no {target.results}, since evalgate does not start the runner. "
            "Use --baseline."
        )
    top = Path(top_name).resolve()
    commit = _resolve(top, ref)
    options.watcher.say(f"Evaluating the base commit {commit[:7]}.")
    with temporary_worktree(top, commit) as tree:
        path = tree / candidate.root.relative_to(top) / find_config(options.config).name
        if not path.exists():
            answers = (
                (candidate.root / target.results).resolve() if isinstance(target, ResultsTarget) else None
            )
            _copy_new_files(top, tree, answers)
        try:
            suite = load_suite(read_config(path, options.overrides))
            suite.target = _in_worktree(suite.target, candidate, top, tree)
            if not options.selection.positions(suite):
                return NoBaseline(f"The base commit {commit[:7]} has none of these cases.")
            run = run_suite(suite, options, recordings=recordings).run
            run = replace(run, report=replace(run.report, filtered=False))
        except Interrupted:
            raise
        except EvalgateError as error:
            message = str(error).replace(f"{tree}/", "")
            raise type(error)(f"The base commit {commit[:7]} cannot be evaluated. {message}") from None
    if why := run.why_no_baseline:
        return NoBaseline(f"The base commit {commit[:7]} gave no baseline: {why}.", lookup_failed=True)
    branch = None if commit.startswith(ref) else ref
    return Baseline(run, branch, commit, was_evaluated=True)
