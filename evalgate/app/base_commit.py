"""Makes a baseline on the spot, by running the suite on another commit in a temporary worktree."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from evalgate.core.baseline import Baseline
from evalgate.process.git import ask_git, commit_of, git
from evalgate.process.node_modules import lend_node_modules
from evalgate.process.python_workers import interpreter_for
from evalgate.process.worktrees import temporary_worktree
from evalgate.replay.recordings import Recordings
from evalgate.runner.options import RunOptions
from evalgate.runner.running import run_trials
from evalgate.suite.file import find_config, read_config
from evalgate.suite.load import load_suite
from evalgate.suite.suite import Suite
from evalgate.targets.http import HttpTarget
from evalgate.targets.stored import ResultsTarget
from evalgate.util.errors import EvalgateError, Interrupted


def resolve_commit(top: Path, ref: str, variables: Mapping[str, str]) -> str:
    if commit := commit_of(top, ref):
        return commit
    shallow = ["--depth=1"] if ask_git(top, "rev-parse", "--is-shallow-repository") == "true" else []
    try:
        git(top, "fetch", "--quiet", "--no-tags", *shallow, "--end-of-options", "origin", ref, **variables)
        return git(top, "rev-parse", "--verify", "FETCH_HEAD^{commit}")
    except EvalgateError as error:
        raise EvalgateError(
            f"The base commit '{ref}' is not in this repository, and could not be fetched. "
            f"Check the name, and that the job has `contents: read`. {error}"
        ) from None


def _former_path(top: Path, commit: str, config: Path) -> Path:
    """Where the suite's file was in that commit, from the top."""
    said = ask_git(
        top, "diff", "--no-ext-diff", "--find-renames", "--diff-filter=R", "--name-status", "-z", commit
    )
    words = (said or "").split("\0")
    return Path(dict(zip(words[2::3], words[1::3], strict=False)).get(config.as_posix(), config))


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


@contextlib.contextmanager
def _importing_from(folders: list[str]) -> Iterator[None]:
    """For the target and for the scorers, which must be that commit's too."""
    before = dict(os.environ)
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [*folders, before.get("PYTHONPATH")]))
    try:
        yield
    finally:
        del os.environ["PYTHONPATH"]
        os.environ.update(before)


def _check_has_own_answers(candidate: Suite) -> None:
    """Else the change would be compared with itself."""
    target = candidate.target
    if isinstance(target, HttpTarget) and not target.serve:
        raise EvalgateError(
            "A base commit would be answered by the same service. Have evalgate start it with "
            "`target.serve`, or use --baseline."
        )
    if isinstance(target, ResultsTarget) and not ask_git(candidate.root, "ls-files", "--", target.results):
        raise EvalgateError(
            f"A base commit has no {target.results}, since evalgate does not start the runner. "
            "Use --baseline."
        )


def _suite_in(tree: Path, path: Path, top: Path, candidate: Suite, options: RunOptions) -> Suite:
    if not path.exists():
        file = candidate.target.file
        _copy_new_files(top, tree, (candidate.root / file).resolve() if file else None)
    lend_node_modules(top, tree)
    config, interpreter = read_config(path, options.overrides), candidate.target.interpreter or ""
    if config.settings.target and "/" in interpreter:  # A virtual environment is not in git.
        target = config.settings.target.model_copy(update={"interpreter": str(candidate.root / interpreter)})
        config = replace(config, settings=config.settings.model_copy(update={"target": target}))
    return load_suite(config)


def evaluate_base(ref: str, candidate: Suite, options: RunOptions, recordings: Recordings) -> Baseline:
    """`options.selection` names the cases that the comparison needs."""
    if (top_name := ask_git(candidate.root, "rev-parse", "--show-toplevel")) is None:
        raise EvalgateError("A base commit needs a git repository, and the suite is in none. Use --baseline.")
    _check_has_own_answers(candidate)
    top = Path(top_name).resolve()
    commit = resolve_commit(top, ref, options.baselines.git_variables)
    config = _former_path(top, commit, candidate.root.relative_to(top) / find_config(options.config).name)
    interpreter = interpreter_for(candidate.root, candidate.target.interpreter)
    with temporary_worktree(top, commit) as tree, _importing_from(_import_path(interpreter, top, tree)):
        try:
            suite = _suite_in(tree, tree / config, top, candidate, options)
            # The change's own `warn` does not count, since it could hide its own baseline.
            if not options.baselines.ref and {
                each.settings.gate.missing_baseline for each in (suite, candidate)
            } == {"warn"}:
                return Baseline(problem="`missing_baseline` is `warn`, so the base commit was not run.")
            if not options.selection.positions(suite):
                return Baseline(problem=f"The base commit {commit[:7]} has none of these cases.")
            options.watcher.say(f"Evaluating the base commit {commit[:7]}.")
            run = run_trials(suite, options, recordings=recordings)
        except Interrupted:
            raise
        except EvalgateError as error:
            message = str(error).replace(f"{tree}/", "")
            raise type(error)(f"The base commit {commit[:7]} cannot be evaluated. {message}") from None
    run = replace(run, report=replace(run.report, filtered=False))
    if why := run.why_no_baseline:
        return Baseline(problem=f"The base commit {commit[:7]} gave no baseline: {why}.", lookup_failed=True)
    return Baseline(run, None if commit.startswith(ref) else ref, commit, was_evaluated=True)
