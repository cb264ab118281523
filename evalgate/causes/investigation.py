"""Tests the edits of a red run. docs/causes.md gives the method."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from evalgate.causes.arms import LEAST_VARIANCE, ROUNDS, Ablation, Arm, Contrast, Setup, Stopped, Z
from evalgate.causes.experiment import Experiment
from evalgate.causes.file_edits import FileEdits
from evalgate.causes.request_diffs import RequestDiff, as_cause, grouped, ids_in, in_order
from evalgate.core.cause import Cause, Experiments
from evalgate.core.result import sample
from evalgate.core.run import RunRecord
from evalgate.core.trial import TOLERANCE, at_least, mean
from evalgate.core.verdict import Change, Comparison, Verdict
from evalgate.gating.statistics import variance
from evalgate.replay.sent_requests import requests_in
from evalgate.replay.undoing import Undo
from evalgate.util.values import Json, digest

MAX_CASES, FEWEST_CASES, MAX_REPLAYED = 10, 4, 100
LEAST_SHARE = 0.4  # Of the drop, that an arm must fix where there is noise.


class Investigation:
    def __init__(
        self,
        ablation: Ablation,
        run: RunRecord,
        baseline: RunRecord,
        verdict: Verdict,
        seen: list[RequestDiff],
        files: FileEdits,
    ) -> None:
        self._ablation, self._run, self._baseline = ablation, run, baseline
        self._verdict, self._seen, self._files = verdict, seen, files
        self._comparison = comparison = verdict.comparison or Comparison()
        unfit = {*comparison.changed, *run.stats.replayed_cases}
        self._changes = {change.new.id: change for change in comparison.changes if change.new.id not in unfit}
        sides = (side for change in comparison.changes for side in (change.old, change.new))
        self.is_noisy = any(variance(sample(side).values) for side in sides)
        self.found = Experiments()
        self.edits = grouped(seen, files)
        self.all_undone, self.control = Arm({}), Arm(dict.fromkeys(self._changes, ()))
        self._findings: dict[int, dict[str, Json]] = {}  # By the number of the edit.
        self._cases: list[Change] = []
        self._fewest = min(2, run.report.settings.max_repeats)  # Trials, before a cause is named.
        self._trials_left = 0

    @property
    def is_explained_by_code(self) -> bool:
        return bool(self.found.in_code) and not self._cases

    def causes(self) -> list[Cause]:
        listed = (as_cause(edit, self._verdict, self._run.stats) for edit in self.edits)
        tested = (replace(cause, **self._findings.get(number, {})) for number, cause in enumerate(listed))
        return in_order(tested)

    def _dropped(self) -> list[Change]:
        """The cases that dropped, the clearest first. Ties are mixed: neighbours often share a cause."""
        dropped = [each for each in self._comparison.regressed if each.new.id not in self._comparison.changed]
        return sorted(
            dropped, key=lambda each: (each.is_noise, each.after - each.before, digest(each.new.id))
        )

    def _choose(self, dropped: Sequence[Change]) -> None:
        """Chooses the cases to experiment on, as many as two runs of the suite leave room for."""
        room = 2 * self._run.report.total // (3 + len(self.edits).bit_length())
        others = [
            each for each in dropped if each.new.id in self._changes and each.new.id not in self.found.in_code
        ]
        self._cases = others[: min(MAX_CASES, max(FEWEST_CASES, room))]
        self._trials_left = self._fewest * max(2 * self._run.report.total, MAX_CASES * len(self._cases))

    async def _replay(self, ids: Iterable[str]) -> None:
        """Replays the baseline's replies with all edits undone. What still drops is the code's."""
        setups, best = [], {}
        for case_id in ids:
            old, stored = self._changes[case_id].old, self._baseline.transcripts_of(case_id)
            if case_id in self._run.base_beside(self._baseline):  # Those replies are the stored run's.
                was = self._baseline.report.by_id[case_id]
                old = was if was.scorers == old.scorers else old
            if scores := [grade.score if grade else -1.0 for grade in old.grades[: len(stored)]]:
                best[case_id], trial = max(scores), scores.index(max(scores))
                setups.append(Setup(case_id, trial, Experiment(replayed=requests_in(stored[trial]))))
        for setup, taken in zip(setups, await self._ablation(setups), strict=True):
            self._seen += [RequestDiff(setup.case_id, *each) for each in setup.experiment.found]
            now = sample(replace(self._changes[setup.case_id].new, trials=[taken])).values
            # An answer from the app's own cache was given with the edits in place.
            is_undone = taken.usage.has_asked_a_model or not any(self._run.transcripts_of(setup.case_id))
            if now and is_undone and not at_least(now[0], best[setup.case_id]):
                self.found.in_code.append(setup.case_id)
        self.all_undone.undos = self._undos(self._seen, self._changes)

    @staticmethod
    def _undos(seen: Iterable[RequestDiff], ids: Iterable[str]) -> dict[str, list[Undo]]:
        undos: dict[str, list[Undo]] = {case_id: [] for case_id in ids}
        for each in seen:
            if (undo := each.difference.undo) and each.case_id in undos and undo not in undos[each.case_id]:
                undos[each.case_id].append(undo)
        return undos

    def _spread(self, change: Change, *samples: list[float]) -> float:
        if not self.is_noisy:
            return 0.0
        least = LEAST_VARIANCE * (change.before - change.after) ** 2
        return max(least, variance([score for each in samples for score in each]) or 0.0)

    def _gain(self, arm: Arm) -> Contrast:
        """How much higher the cases score in the arm than they do with no edit undone."""
        cases = []
        for each in self._cases:
            control, own = self.control.scores(each.new), sample(each.new).values
            cases.append((arm.scores(each.new), control or own, self._spread(each, control, own)))
        return Contrast.of(cases)

    async def _take(self, arm: Arm, trials: int) -> None:
        """Takes an arm's trials. A noisy case may have been chosen by bad luck, so it is also rerun as is."""
        ids = [each.new.id for each in self._cases if arm is self.all_undone or arm.undos[each.new.id]]
        for_control = ids if self.is_noisy and arm is self.all_undone else []
        for own, wanted in ((arm, ids), (self.control, for_control)):
            self._trials_left -= sum(max(0, trials - len(own.trials[case_id])) for case_id in wanted)
            if self._trials_left < 0:
                raise Stopped("they would have cost more than a few runs of the suite")
            await own.take(self._ablation, dict.fromkeys(wanted, trials))

    async def _helps(self, arm: Arm, whole: float) -> bool:
        """Whether the arm clearly raises the scores. `whole` is its gain if it fixed every case."""
        for trials in range(self._fewest, ROUNDS + 1):
            await self._take(arm, trials)
            contrast = self._gain(arm)
            if contrast.is_over() and (contrast.gain >= LEAST_SHARE * whole or not self.is_noisy):
                return True
            if not contrast.error or contrast.gain + contrast.error < whole / 2:
                break
        return False

    def _name(self, number: int, arm: Arm) -> None:
        saw_it = ids_in(self.edits[number])
        tried = [each for each in self._cases if arm.scores(each.new) and each.new.id in saw_it]
        fixed = [each for each in tried if mean(arm.scores(each.new)) > (each.before + each.after) / 2]
        ids = {"recovered": [each.new.id for each in fixed], "tried": [each.new.id for each in tried]}
        had_failed = all(each.old.status == "passed" != each.new.status for each in fixed)
        self._findings[number] = {"finding": "cause", "ignore": None, "had_failed": had_failed, **ids}

    async def _halve(self, suspects: list[int], whole: float) -> float:
        """Bisects the suspect edits, and returns the gain of those that it names as causes."""
        explained, middle = 0.0, len(suspects) // 2
        for half in (suspects[:middle], suspects[middle:]):
            arm = Arm(self._undos((each for number in half for each in self.edits[number]), self._changes))
            is_left = whole - explained > max(TOLERANCE, Z * self._gain(self.all_undone).error)
            if explained and not is_left:
                self._findings |= {number: {"finding": "harmless"} for number in half}
            elif len(half) > 1 and half[0] != suspects[0] and not explained:
                explained += await self._halve(half, whole)  # It is there or nowhere.
            elif not await self._helps(arm, whole - explained):
                self._findings |= {number: {"finding": "harmless"} for number in half}
            elif len(half) > 1:
                explained += await self._halve(half, self._gain(arm).gain)
            else:
                self._name(half[0], arm)
                explained += self._gain(arm).gain
        return explained

    async def _find_the_edit(self) -> None:
        ids = {each.new.id for each in self._cases}
        suspects = [
            number
            for number, edit in enumerate(self.edits)
            if any(each.case_id in ids and each.difference.undo for each in edit)
        ]
        if len(suspects) == 1:
            self._name(suspects[0], self.all_undone)
        try:
            if len(suspects) > 1:
                self.found.takes_several = not await self._halve(suspects, self._gain(self.all_undone).gain)
        finally:
            if not any(each["finding"] == "cause" for each in self._findings.values()):
                self._findings.clear()  # Undoing one alone changes nothing where it takes several.

    async def examine(self) -> None:
        dropped = self._dropped()[:MAX_REPLAYED]
        # A case without calls may rest on those at import time, which no undo reaches.
        if "import" in self._run.stats.usage:
            dropped = [each for each in dropped if any(self._run.transcripts_of(each.new.id))]
        # A case that replayed the baseline's calls as they were has had the first experiment already.
        self.found.in_code = [each.new.id for each in dropped if each.new.id not in self._changes]
        await self._replay(each.new.id for each in dropped if each.new.id in self._changes)
        self.edits = grouped(self._seen, self._files)
        self._choose(dropped)
        drops = [each.before - each.after for each in self._cases]
        if any(self.all_undone.undos[each.new.id] for each in self._cases) and await self._helps(
            self.all_undone, mean(drops)
        ):
            await self._find_the_edit()

    def find_harmless(self) -> None:
        """Marks edits as harmless, once it is known that the cases drop without them too."""
        ids = {each.new.id for each in self._cases} | {*self.found.in_code}
        for number, edit in enumerate(self.edits):
            if ids.intersection(ids_in(edit)) and all(each.difference.undo for each in edit):
                self._findings.setdefault(number, {"finding": "harmless"})
