"""Takes the change's trials on the old cases, turn by turn, and puts them into its ledger."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from evalgate.app.old_cases.old_tests import OldTests, Version
from evalgate.app.old_cases.part import Part, cut_down
from evalgate.app.old_cases.sources import Sources
from evalgate.core.baseline import Baseline
from evalgate.core.result import CaseResult
from evalgate.core.run import RunRecord
from evalgate.core.stats import RunStats
from evalgate.core.verdict import FurtherTrials, Gap
from evalgate.gating.baseline.alignment import align
from evalgate.gating.edits import gaps_to_measure
from evalgate.gating.steps import as_its_own_suite
from evalgate.replay.recordings import Recordings
from evalgate.runner.ledger import TrialLedger
from evalgate.runner.options import RunOptions
from evalgate.runner.running import to_the_end
from evalgate.suite.suite import Suite
from evalgate.targets.pytest import PytestTarget
from evalgate.targets.run import RunTarget
from evalgate.targets.stored import ResultsTarget, StoredOutputs
from evalgate.util.errors import CouldNotRun, EvalgateError, Interrupted, MissingKey
from evalgate.util.phrases import clip, count
from evalgate.util.values import digest


def _without(gaps: Sequence[Gap], parts: Sequence[Part]) -> list[Gap]:
    taken = {gap.old.id for part in parts for gap in part.gaps}
    return [gap for gap in gaps if gap.old.id not in taken]


class OldCases(contextlib.ExitStack):
    def __init__(
        self, ledger: TrialLedger, options: RunOptions, baseline: Baseline, recordings: Recordings
    ) -> None:
        super().__init__()
        assert baseline.run
        self._ledger, self._options, self._baseline, self._recordings = ledger, options, baseline, recordings
        self._change, self._stored = ledger.suite, baseline.run
        self._sources = self.enter_context(Sources(ledger.suite, options, baseline.run))
        self._parts: list[Part] = []
        self._dropped: list[Part] = []  # Their trials have been paid for, and do not count.
        self._tried: set[str] | None = None  # The ids of the gaps that have been looked into.
        self._tests = OldTests(self._sources, [case.id for case in baseline.run.report.results])
        self._unloadable: list[str] = []  # Files beside the tests, with which those cannot be collected.
        self.signal: int | None = None

    @cached_property
    def _may_have_gaps(self) -> bool:
        """Spares an unedited suite the work of looking."""
        todays, change = {each.id: each for each in self._change.outline}, self._change
        return isinstance(change.target, PytestTarget) or any(
            not (new := todays.get(old.id))
            or (new.fingerprint, new.scorers) != (old.fingerprint, (old.last_scored or old).scorers)
            for old in self._stored.report.results
        )

    def _new_gaps(self, run: RunRecord) -> list[Gap]:
        gaps = align(as_its_own_suite(run), self._stored).gaps
        if shard := run.report.shard:  # Each takes its share of the cases that none of them has.
            todays = {case.id for case in self._change.cases}
            gone = (each.last_scored or each for each in self._stored.report.results if each.id not in todays)
            own = (each for each in gone if int(digest(each.id), 16) % shard.count == shard.index - 1)
            gaps += [Gap("removed", each) for each in own if each.is_scored and run.would_have(each)]
        gaps = gaps_to_measure(gaps, self._baseline.latest)
        untried = (gap for gap in gaps if gap.old.id not in (self._tried or ()))
        return [gap for gap in untried if not (gap.measured or gap.why == "helper edited")]

    def _can_be_asked(self, gap: Gap) -> bool:
        """A file has answers only to today's inputs, and to those of cases that it has not dropped."""
        target = self._change.target
        if isinstance(target, RunTarget) or (
            isinstance(target, StoredOutputs) and gap.why == "metadata edited"
        ):
            return False
        if isinstance(target, ResultsTarget):
            return gap.why in ("scorer removed", "scorer edited")
        has_its_input = gap.new is None or gap.new.has_same_input(gap.old)
        return not isinstance(target, StoredOutputs) or (
            has_its_input and gap.old.id in self._change.stored_answers
        )

    def _part(self, suite: Suite | None, gaps: Sequence[Gap], version: Version | None = None) -> list[Part]:
        """One with those of the gaps that the suite has, or none."""
        own_suite, own = cut_down(suite, gaps, self._change, self._stored) if suite else (self._change, [])
        if not own:
            return []
        recordings = replace(self._recordings, earlier=self._recordings.earlier | self._ledger.recordings)
        part = Part(own_suite, own, self._options, self._baseline, recordings)
        part.version = version or part.version
        return [part]

    def _of_cases(self, gaps: Sequence[Gap]) -> list[Part]:
        parts, left = [], [*filter(self._can_be_asked, gaps)]
        for suite in self._sources.suites() if left else ():
            parts += self._part(suite, left)
            if not (left := _without(left, parts)):
                break
        return parts

    def _of_tests(self, gaps: Sequence[Gap], run: RunRecord) -> list[Part]:
        recordings, edited = self._stored.recordings, {gap.old.id for gap in gaps}
        suite = self._tests.suite(Version(), recordings) if gaps else None
        parts, has_loaded = self._part(suite, gaps), bool(suite)
        if self._tried is not None:
            return parts
        lacking_ones, old = _without(gaps, parts), self._stored.report.by_id
        kept = ((old.get(new.id), new) for new in run.report.counting.results if new.id not in edited)
        others = [
            Gap("helper edited", was.last_scored or was, new)
            for was, new in kept
            if was and (was.last_scored or was).is_scored
        ]
        for version in (
            self._tests.versions() if gaps_to_measure([*gaps, *others], self._baseline.latest) else ()
        ):
            # Old tests that cannot even be collected need old helpers, and must not be given the old product.
            if gaps and not (has_loaded or version.is_surely_of_tests):
                continue
            on_the_base = gaps if version.is_surely_of_tests else lacking_ones
            if wanted := on_the_base if version.is_the_base else [*gaps, *others]:
                suite = self._tests.suite(version, recordings)
                parts += self._part(suite, wanted, version)
                if not suite and version.is_surely_of_tests and not version.is_the_base:
                    self._unloadable += self._tests.names(version)
        return parts

    def _turn(self, part: Part, run: RunRecord) -> None:
        ledger, own = self._ledger, part.scheduler.ledger
        part.lend_answers(self._change, run)
        own.base, counts = ledger.base, True
        try:
            to_the_end(part.scheduler.to_the_end())
        except (CouldNotRun, MissingKey) as error:
            own.stop("interrupt", str(error))
        except Interrupted:
            raise
        except EvalgateError as error:
            cases, counts = count(len(part.gaps), "old case"), False
            ledger.about_old_cases = f"{cases} could not be run: {clip(str(error), 300)}"
        self.signal = part.scheduler.signal
        if own.stopped_by in ("budget", "lock") or self.signal:
            ledger.stop(own.stopped_by or "interrupt", own.stopped or "")
        elif not counts:
            self._drop(part)
            return
        if why := own.cut_short or own.stopped:
            ledger.cut_short = f"On the old cases: {why}"

    def _drop(self, part: Part) -> None:
        self._parts.remove(part)
        self._dropped.append(part)

    def take(self, wanted: FurtherTrials | None) -> bool:
        """Runs the old cases of new gaps, and takes the trials that are wanted. False if there were none."""
        ledger = self._ledger
        if ledger.stopped or ledger.cut_short or not self._may_have_gaps:
            return False
        gaps = self._new_gaps(run := ledger.record())
        is_pytest = isinstance(self._change.target, PytestTarget)
        new = self._of_tests(gaps, run) if is_pytest else self._of_cases(gaps)
        self._tried = {*(self._tried or ()), *(gap.old.id for gap in gaps)}
        if ids := {gap.old.id for part in new for gap in part.gaps}:
            self._options.watcher.say(f"Running the change on {count(len(ids), 'old case')} too.")
        self._parts += new
        parts, before = [*self._parts] if wanted else new, (len(ledger.for_old_cases), len(self._dropped))
        for part in parts:
            part.wanted = wanted or FurtherTrials()
            if not (ledger.stopped or ledger.cut_short):
                self._turn(part, run)
        crashed = [part for part in new if not part.version.is_surely_of_tests and part.has_crashed(run)]
        for part in [each for each in new if each in self._parts]:
            if not ledger.cut_short and part.has_run_other_code(run, others_crash=len(crashed) > 1):
                self._drop(part)
        self._keep(run)
        if wanted and before == (len(ledger.for_old_cases), len(self._dropped)):
            ledger.cut_short = ledger.cut_short or "Some old cases could not be run again."
        return bool(parts or wanted)

    def _keep(self, run: RunRecord) -> None:
        """Puts the results into the ledger. Of the versions of the files beside tests, the worst counts."""
        ledger, settled, costs = self._ledger, dict[Version, list[str]](), dict[str, float]()
        versions: dict[Version, dict[str, CaseResult]] = {Version(): {}}
        for part in self._parts:
            record = part.scheduler.ledger.record()
            versions.setdefault(part.version, {}).update(record.report.by_id)
            settled.setdefault(part.version, []).extend(record.stats.replayed_cases)
            costs = (record.stats.case_costs or {}) | costs if record.stats.target_models else costs
        plain = versions[Version()]
        # An old test may exist, or work, only with the old version of such a file.
        for version, results in versions.items():
            for key in results.keys() & (self._tried or set()):
                if key not in plain or (plain[key].has_error and version.is_surely_of_tests):
                    plain[key] = results[key]

        def loss(version: Version) -> float:
            usual = run.report.by_id | plain
            return sum(
                (usual[key].score or 0.0) - (each.score or 0.0) for key, each in versions[version].items()
            )

        worst = max(versions, key=loss)
        of_the_rest = (each for each in settled.get(Version(), ()) if each not in versions[worst])
        replayed, helpers = (
            [*settled.get(worst, ()), *of_the_rest],
            self._unloadable or self._tests.names(worst),
        )
        stats = RunStats(replayed_cases=replayed, case_costs=costs, edited_helpers=helpers)
        results = {} if self._unloadable else plain | versions[worst]
        ledger.old_cases = RunRecord(replace(self._stored.report, results=[*results.values()]), stats)
        ledger.for_old_cases = [
            each for part in (*self._parts, *self._dropped) for each in part.scheduler.ledger.usages()
        ]
