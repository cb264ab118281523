"""Where old cases come from: the baseline's report if it tells all of them, and else its commit."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from evalgate.core.case import Case
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.trial import ScorerInfo
from evalgate.gating.baseline.preparing import OTHER_DATA
from evalgate.process.git import commit_of, fetched_commit, former_path, top_of
from evalgate.process.worktrees import Worktree, temporary_worktree
from evalgate.runner.options import RunOptions
from evalgate.scorers.base import Scorer
from evalgate.scorers.kinds import AnyScorer
from evalgate.suite.assemble import assemble
from evalgate.suite.cases.from_rows import with_ids
from evalgate.suite.cases.sources import CaseReader
from evalgate.suite.definitions import defined
from evalgate.suite.file import CACHE_FOLDER, Config, find_config, read_config
from evalgate.suite.load import read_corrections
from evalgate.suite.schema import GateSection, RunSettings
from evalgate.suite.suite import Suite
from evalgate.util.errors import if_possible

# An old case that cannot be loaded is a gap, and no fault of the run.
if_loadable = functools.partial(if_possible, OSError, ValueError, TypeError, LookupError)


def is_as_it_was(now: CaseResult, old: CaseResult, *, has_its_files: bool = False) -> bool:
    """Whether a case of a loaded suite is the baseline's, with the same scorers."""

    def is_alike(info: ScorerInfo, was: ScorerInfo) -> bool:
        return has_its_files if was.fingerprint == OTHER_DATA else not was.is_edited_in(info)

    has_its_scorers = now.scorers.keys() == old.scorers.keys()
    return (
        now.fingerprint == old.fingerprint
        and has_its_scorers
        and all(is_alike(now.scorers[name], was) for name, was in old.scorers.items())
    )


class Sources(contextlib.ExitStack):
    """Its worktree is made when it is first needed, and lasts until it is closed."""

    def __init__(self, change: Suite, options: RunOptions, stored: RunRecord) -> None:
        super().__init__()
        self.change, self._options, self._stored = change, options, stored
        self.variables = options.baselines.git_variables

    @functools.cached_property
    def top(self) -> Path | None:
        return top_of(self.change.root)

    @functools.cached_property
    def commit(self) -> str | None:
        """The baseline's. Only a CI system, or `--base`, has one fetched."""
        sources, made_on = self._options.baselines, self._stored.stats.commit
        if not self.top:
            return None
        if made_on and (commit := commit_of(self.top, made_on)):
            return commit
        for ref in filter(None, [self.variables and made_on, sources.ref or sources.base_commit()]):
            with if_loadable():
                return fetched_commit(self.top, str(ref), self.variables)
        return None

    @functools.cached_property
    def checked_out(self) -> tuple[Worktree, Config] | None:
        """That commit's files, and its eval.yml."""
        if self.top and self.commit:
            with if_loadable():
                tree = self.enter_context(temporary_worktree(self.top, self.commit, self.variables))
                tree.complete(self.top, self.variables)
                path = self.change.root / find_config(self._options.config).name
                path = former_path(self.top, self.commit, path, self.variables) or path
                return tree, read_config(tree.moved(path), self._options.overrides)
        return None

    def settings(self, old: RunSettings) -> RunSettings:
        """The change's target and limits, with the old judges."""
        own = self.change.settings
        judging = {"judge": old.judge, "simulator": old.simulator, "providers": old.providers | own.providers}
        gate = GateSection.model_construct(pairwise=own.gate.pairwise)
        threshold = self._stored.report.settings.threshold
        return own.model_copy(update=judging | {"gate": gate, "threshold": threshold})

    def _assembled(
        self,
        cases: list[Case],
        scorers: Sequence[Scorer],
        config: Config | None = None,
        scorer_root: Path | None = None,
    ) -> Suite:
        change = self.change
        settings = self.settings(config.settings if config else change.settings)
        corrections = read_corrections(config) if config else change.corrections
        assert change.given_target
        return assemble(
            settings,
            change.root,
            cases,
            change.given_target,
            scorers,
            where=lambda *_: "",
            corrections=corrections,
            scorer_root=scorer_root,
        )

    def _stored_case(self, old: CaseResult) -> Case | None:
        """A report of 1.2 has no definitions, but today's case may differ only in what that shows."""
        today = self._todays.get(old.id)
        shown = Case(old.id, old.input, old.expected, old.tags, origin="the baseline")
        cases = (defined(shown, each or {}) for each in (old.definition, today and today.definition))
        return next((case for case in cases if self.change.fingerprint(case) == old.fingerprint), None)

    @functools.cached_property
    def _todays(self) -> dict[str, CaseResult]:
        return {each.id: each for each in self.change.outline}

    def _from_the_report(self) -> Suite:
        report, change = self._stored.report, self.change
        by_method = {
            change.shared.infos[name].fingerprint: each for name, each in change.shared.scorers.items()
        }

        def scorer(name: str, info: ScorerInfo) -> Scorer:
            if same := by_method.get(info.fingerprint):
                return same.model_copy(
                    update={"name": name, "weight": info.weight, "required": info.required}
                )
            return TypeAdapter[Scorer](AnyScorer).validate_python(report.settings.scorers[name])

        cases = [*filter(None, map(self._stored_case, report.results))]
        suite = self._assembled(cases, [scorer(*each) for each in report.scorers.items()])
        # A report comes from an artifact, and so must not name code to run.
        known = {
            info.fingerprint for each in (change.shared, *change.own.values()) for info in each.infos.values()
        }

        def runs_other_code(case: Case) -> bool:
            own = suite.scorer_set(case)
            return any(
                each.codes and own.infos[name].fingerprint not in known for name, each in own.scorers.items()
            )

        return replace(suite, cases=[case for case in suite.cases if not runs_other_code(case)])

    def suites(self) -> Iterator[Suite]:
        """The baseline's suite with the change's target, from each source in turn."""
        loaded: list[Suite] = []
        with if_loadable():
            loaded.append(self._from_the_report())
        yield from loaded
        if not self.checked_out:
            return
        config, loaded = self.checked_out[1], []
        with if_loadable():
            reader = CaseReader(config.root, self.change.root / CACHE_FOLDER, config.where)
            cases = with_ids(reader.read(config.settings.cases or []))
            for scorer_root in (None, config.root):
                with if_loadable():
                    loaded.append(self._assembled(cases, config.settings.scorers, config, scorer_root))
        yield from loaded
