"""The base commit as one side of the comparison: made when it is first needed, run, and checked."""

import contextlib
import functools
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from evalgate.app.base_commit.change_files import ChangeFiles
from evalgate.app.base_commit.evidence import behaves_otherwise, line_of_the_change
from evalgate.app.base_commit.guard import INSTALL
from evalgate.app.base_commit.making import Workplace
from evalgate.core.baseline import BaseFailed, Baseline, UnusableBase
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import Trial
from evalgate.core.usage import Usage
from evalgate.process.file_reads import Reads, noting_reads
from evalgate.process.git import commit_of, edited_since, fetched_commit, former_path, top_of
from evalgate.process.worktrees import Worktree, temporary_worktree
from evalgate.replay.recordings import Recordings
from evalgate.runner.earlier_trials import EarlierTrials
from evalgate.runner.options import RunOptions
from evalgate.runner.plan import TrialPlan
from evalgate.runner.running import run_trials
from evalgate.runner.selection import Selection
from evalgate.suite.file import find_config, read_config
from evalgate.suite.load import load_suite
from evalgate.suite.suite import Suite
from evalgate.targets.function import PythonTarget
from evalgate.targets.pytest import PytestTarget
from evalgate.targets.stored import StoredOutputs
from evalgate.util.errors import CouldNotRun, EvalgateError, Interrupted, MissingKey
from evalgate.util.files.text import shown
from evalgate.util.phrases import clip

CONFIRMED_CASES, CONFIRMING_TRIALS = 10, 6


def _copy(path: Path, tree: Worktree) -> None:
    (place := tree.moved(path)).unlink(missing_ok=True)
    if os.path.lexists(path):
        place.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, place, follow_symlinks=False)


class BaseCommit(contextlib.ExitStack):
    """Its worktrees last until it is closed."""

    def __init__(self, ref: str, change: Suite, options: RunOptions) -> None:
        super().__init__()
        self._change, self._options, self._variables = change, options, options.baselines.git_variables
        self._top = top_of(change.root) or change.root
        results = change.root / change.target.file if change.first_batch and change.target.file else None
        self._files = ChangeFiles.of(self._top, results, is_committed=options.trigger.needs_baseline)
        self._config = change.root / find_config(options.config).name
        self._ref = ref
        self.suite: Suite | None = None
        self._reads = Reads()
        self._taken_over: set[Path] = set()  # What the base has written, and the change has read.
        self._is_explained = False  # It is known why it cannot be used.
        self._workplace: Workplace | None = None
        self._built: set[Path] = set()  # The change's files outside git that the base had before it ran.
        self.usages: list[Usage] = []  # Of every trial that was taken for it.

    @functools.cached_property
    def commit(self) -> str:
        """Its hash, once it has been fetched. Raises EvalgateError."""
        return fetched_commit(self._top, self._ref, self._variables)

    @property
    def edited_workflow(self) -> str | None:
        """Why it would inherit the change: from the variables and the steps of an edited workflow."""
        path, commit = self._options.baselines.workflow, self.commit  # One that cannot be had raises here.
        is_edited = path and edited_since(self._top, commit, path, **self._variables)
        return f"the change edits `{path}`, which would set up the base too" if is_edited else None

    @property
    def differs_beyond_cases(self) -> bool:
        """Whether the change edits anything but its files of cases."""
        diff = edited_since(self._top, self.commit, **self._variables)
        origins = {re.split(r":\d|, ", case.origin)[0] for case in self._change.cases}
        return any(shown(path) not in origins for path in diff)

    @property
    def _budget(self) -> float | None:
        """The change's, less what its runner has spent already."""
        budget, batch = self._change.settings.budget, self._change.first_batch
        return budget and max(0.0, budget - (batch.pending_spend if batch else 0.0))

    def _former_config(self, tree: Worktree) -> Path:
        """The suite's file in the worktree. A commit without a suite gets the files that it lacks."""
        if not (path := tree.moved(self._config)).exists():
            if former := former_path(self._top, self.commit, self._config, self._variables):
                return tree.moved(former)
            answers = self._change.target.file and (self._change.root / self._change.target.file).resolve()
            for new in {*self._files.tracked, self._config}:
                if new.is_file() and new != answers and not tree.moved(new).exists():
                    _copy(new, tree)
        return path

    def _load(self, workplace: Workplace, path: Path, recordings: Recordings) -> Suite:
        config = read_config(path, self._options.overrides)
        left = self._budget and max(0.0, self._budget - self._options.shared_limits.spent)
        config = replace(config, settings=config.settings.model_copy(update={"budget": left}))
        if target := config.settings.target:
            workplace.prepare(target, config.root)
            is_own = target.interpreter not in (None, self._change.target.interpreter)
            interpreter = (
                target.interpreter if is_own and "/" not in str(target.interpreter) else workplace.interpreter
            )
            target = target.model_copy(update={"interpreter": interpreter, "build": None})
            config = replace(config, settings=config.settings.model_copy(update={"target": target}))
        with workplace.entered(), workplace.guard.watching():
            return load_suite(config, lambda: recordings)

    @contextlib.contextmanager
    def _explaining(self, *, lets_outages_through: bool = False) -> Iterator[None]:
        """Whatever keeps it from running is a reason not to use it."""
        try:
            yield
        except Interrupted:
            raise
        except EvalgateError as error:
            if lets_outages_through and isinstance(error, CouldNotRun | MissingKey):
                raise
            place = f"{self._workplace.tree.path}/" if self._workplace else "\0"
            raise BaseFailed(str(error).replace(place, "")) from None

    def _take(
        self, suite: Suite, selection: Selection, recordings: Recordings, plan: TrialPlan | None = None
    ) -> RunRecord:
        own = RunOptions(
            selection=selection, shared_limits=self._options.shared_limits, watcher=self._options.watcher
        )
        run = run_trials(suite, own, recordings=recordings, plan=plan)
        self.usages += [trial.usage for result in run.report.results for trial in result.trials]
        return run

    def load(self, recordings: Recordings) -> Suite:
        """Makes the worktree, and loads its suite. Raises UnusableBase."""
        with self._explaining():
            tree = self.enter_context(temporary_worktree(self._top, self.commit, self._variables))
            tree.complete(self._top, self._variables)
            self._workplace = Workplace(tree, self._files, self._change, self._options.baselines)
            suite = self._load(self._workplace, self._former_config(tree), recordings)
        # The two sides share their limits.
        own = self._change.settings
        limits = {"concurrency": own.concurrency, "waves": own.waves, "budget": self._budget}
        limits |= {} if isinstance(suite.target, StoredOutputs) else {"max_repeats": None}
        self.suite = suite = suite.with_settings(**limits)
        self._built = {path for path in self._files.outside_git if tree.moved(path).exists()}
        return suite

    def run(
        self, suite: Suite, selection: Selection, recordings: Recordings, plan: TrialPlan | None = None
    ) -> RunRecord:
        """Takes the trials of its suite, and checks that they were its own code's. Raises UnusableBase."""
        workplace = self._workplace
        assert workplace
        target, guard = suite.target, workplace.guard
        is_guarded = isinstance(target, PythonTarget | PytestTarget) or not target.runs_code
        try:
            with self._explaining(lets_outages_through=bool(plan)), workplace.entered(), guard.watching():
                run = self._take(suite, selection, recordings, plan)
        finally:
            guard.check(runs_programs=not is_guarded or bool(target.setup or self._change.target.build))
        if found := line_of_the_change(run, workplace.differing, workplace.tree):
            line, path = clip(found[0], 200), guard.shown(found[1])
            raise UnusableBase(f"it sent the line '{line}', which only the change's {path} has. {INSTALL}")
        return run

    def take_again(
        self, stored: Mapping[str, CaseResult], numbers: Mapping[str, range], recordings: Recordings
    ) -> dict[str, list[Trial]]:
        """By today's id, those trials of the stored cases that it has too. Raises UnusableBase."""
        if not self.suite:
            with self._explaining():
                if why := self.edited_workflow:
                    raise UnusableBase(why)
            self._options.watcher.say(
                f"The result is in doubt, so the base commit {self.commit[:7]} is run too."
            )
        suite = self.suite or self.load(recordings)
        by_id = {each.id: at for at, each in enumerate(suite.outline)}
        by_fingerprint = {each.fingerprint: at for at, each in enumerate(suite.outline)}
        positions = {
            case_id: at
            for case_id, old in stored.items()
            for at in (by_fingerprint.get(old.fingerprint), by_id.get(case_id))
            if at is not None and suite.outline[at].is_same_case(old)
        }
        ids = {case_id: suite.cases[at].id for case_id, at in positions.items()}
        plan = TrialPlan(
            sorted({*positions.values()}),
            0,
            {ids[each]: (numbers[each].stop, 0) for each in ids},
            EarlierTrials(suite, None),
            {at: numbers[each].start for each, at in positions.items()},
        )
        recordings = replace(recordings, salts={ids[each]: recordings.salts[each] for each in ids})
        results = (
            self.run(suite, Selection(among=[*ids.values()]), recordings, plan).report.by_id if ids else {}
        )
        return {
            each: results[own].trials[numbers[each].start :]
            for each, own in ids.items()
            if len(results[own].trials) == numbers[each].stop
            and (results[own].scorers.keys() == stored[each].scorers.keys() or not results[own].is_scored)
        }

    @contextlib.contextmanager
    def noting_reads(self) -> Iterator[None]:
        """For the change's trials, to learn which files outside git they use."""
        workplace = self._workplace
        left, stale = (workplace.left_outside(), workplace.stale) if workplace else ({}, {})
        with noting_reads([*left, *stale, *self._files.outside_git, *self._files.stand_ins], self._reads):
            start = time.time()
            yield
            self._files.turns.append((start, time.time()))
        # One that both write, such as a counter, is a shared resource and no answer of the base's.
        untouched = left.items() & workplace.left_outside().items() if workplace else ()
        self._taken_over |= {path for path, _ in untouched} & self._reads.read

    def _behaves_alike_in_a_worktree(self, run: RunRecord, recordings: Recordings) -> bool:
        """Runs the change itself in a worktree that is made as the base's was."""
        self._options.watcher.say("Running the change in a worktree too, to see what it needs outside git.")
        with temporary_worktree(self._top, commit_of(self._top) or self.commit, self._variables) as tree:
            tree.complete(self._top, self._variables)
            workplace = Workplace(
                tree, self._files, self._change, replace(self._options.baselines, setup=None)
            )
            for path in workplace.differing:
                _copy(path, tree)
            suite, results = self._load(workplace, tree.moved(self._config), recordings), run.report.by_id
            with workplace.entered():
                replaying = replace(recordings, earlier=recordings.earlier | run.recordings)
                there = self._take(suite.with_trials(1), Selection(among=results), replaying).report.by_id
                differing = [
                    each
                    for each in results
                    if each not in there or behaves_otherwise(results[each], there[each])
                ]
                differing.sort(key=lambda each: each in there and results[each].score == there[each].score)
                if not (again := Selection(among=differing[:CONFIRMED_CASES])).among:
                    return True
                there = self._take(
                    suite.with_trials(CONFIRMING_TRIALS), again, Recordings("off")
                ).report.by_id
        here = self._take(
            self._change.with_trials(CONFIRMING_TRIALS), again, Recordings("off")
        ).report.results
        return all(each.id in there and not behaves_otherwise(each, there[each.id]) for each in here)

    def _lacking(self, path: Path, verb: str) -> UnusableBase:
        entry = os.path.relpath(self._files.outside_git.get(path, path), self._change.root)
        return UnusableBase(
            f"the change's run {verb} `{path.relative_to(self._top)}`, which git does not hold. Under "
            f"`target`, add `build: COMMAND` to make it from each commit's files, or `shared: [{entry}]` "
            "if both commits may use it as it is"
        )

    def check_crossing(self) -> None:
        """Raises UnusableBase if the change has read what the base wrote."""
        if self._workplace and self._taken_over:
            raise self._workplace.overwrote(min(self._taken_over))

    def check_files(self, run: RunRecord, recordings: Recordings, *, has_run: bool) -> None:
        """Raises UnusableBase if the base lacks a file outside git that this run of the change needs."""
        if not self._workplace or self._is_explained:
            return
        self.check_crossing()
        for path in self._reads.read.intersection(stale := self._workplace.stale):
            raise CouldNotRun(
                f"The run loaded an installed copy of `{stale[path].relative_to(self._top)}` that lacks your "
                "edit. Install the project again, or as editable."
            )
        tree, entries = self._workplace.tree, self._files.outside_git
        if self._change.first_batch:  # It has run before any read could be noted.
            self._reads.unseen |= entries.keys()
        read, unseen = (
            sorted({self._files.stand_ins.get(path, path) for path in each} & entries.keys() - self._built)
            for each in (self._reads.read, self._reads.unseen)
        )
        for path in (each for each in read if not (has_run and tree.moved(entries[each]).exists())):
            raise self._lacking(path, "reads")
        # What is left may be a cache, which the base has begun for itself, or may not be used at all.
        unlisted = (each for each in self._files.too_large if not tree.moved(each).is_symlink())
        doubtful = [*read, *unseen, *unlisted]
        with self._explaining():
            if doubtful and not (has_run and self._behaves_alike_in_a_worktree(run, recordings)):
                raise self._lacking(doubtful[0], "may need")

    def as_baseline(self, run: RunRecord) -> Baseline:
        """Raises UnusableBase for a run that nothing may be compared with."""
        run = replace(run, report=replace(run.report, filtered=False))
        if why := run.why_no_baseline:
            raise BaseFailed(why)
        return Baseline(
            run, None if self.commit.startswith(self._ref) else self._ref, self.commit, was_evaluated=True
        )

    def unused(self, error: UnusableBase, stored: Baseline) -> Baseline:
        """What a run is left with when this commit could not be used."""
        self._is_explained = not isinstance(error, BaseFailed)
        name = (commit_of(self._top, self._ref) or self._ref)[:7]
        problem = f"The base commit {name} could not be used: {str(error).rstrip('.')}."
        return Baseline(
            passed_over=stored.latest, problem=f"{problem} {stored.problem}".strip(), lookup_failed=True
        )
