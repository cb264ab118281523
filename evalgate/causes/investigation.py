"""Tests the edits of a red run. docs/causes.md gives the method."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from evalgate.causes.arms import LEAST_VARIANCE, ROUNDS, Ablation, Arm, Contrast, Setup, Stopped, Z
from evalgate.causes.experiment import Experiment
from evalgate.causes.request_diffs import RequestDiff, as_cause, grouped, ids_in, in_order
from evalgate.core.cause import Cause, Experiments
from evalgate.core.result import sample
from evalgate.core.run import RunRecord
from evalgate.core.trial import TOLERANCE, at_least, mean
from evalgate.core.verdict import Change, Comparison
from evalgate.gating.statistics import variance
from evalgate.replay.sent_requests import requests_in
from evalgate.replay.undoing import Undo
from evalgate.util.values import Json, digest

MAX_CASES, FEWEST_CASES, MAX_REPLAYED = 10, 4, 100
LEAST_SHARE = 0.4  # Of the drop, that an arm must fix where there is noise.
HINT_OF_PROVIDER_CHANGE = 1.0  # Standard errors. It only starts the trials that settle it.


class Investigation:
    def __init__(
        self,
        ablation: Ablation,
        run: RunRecord,
        baseline: RunRecord,
        comparison: Comparison,
        seen: list[RequestDiff],
    ) -> None:
        self._ablation, self._run, self._baseline = ablation, run, baseline
        self._comparison, self._seen = comparison, seen
        unfit = {*comparison.changed, *run.stats.replayed_cases}
        self._changes = {change.new.id: change for change in comparison.changes if change.new.id not in unfit}
        sides = (side for change in comparison.changes for side in (change.old, change.new))
        self.is_noisy = any(variance(sample(side).values) for side in sides)
        self.found = Experiments()
        self.edits = grouped(seen)
        self.all_undone, self.control = Arm({}), Arm(dict.fromkeys(self._changes, ()))
        self.edits_matter = self.provider_may_have_changed = False
        self._findings: dict[int, dict[str, Json]] = {}  # By the number of the edit.
        self._cases: list[Change] = []
        self._replayed: set[str] = set()
        self._is_all_undone = True
        self._trials_left = 0

    @property
    def live_cases(self) -> list[str]:
        return [*self._changes]

    @property
    def is_explained_by_code(self) -> bool:
        return bool(self.found.in_code) and not self._cases

    def causes(self) -> list[Cause]:
        listed = (as_cause(edit, self._comparison, self._run.stats.ignore) for edit in self.edits)
        tested = (replace(cause, **self._findings.get(number, {})) for number, cause in enumerate(listed))
        return in_order(tested)

    def _dropped(self, comparison: Comparison) -> list[Change]:
        """The cases that dropped, the clearest first. Ties are mixed: neighbours often share a cause."""
        dropped = [change for change in comparison.regressed if change.new.id not in self._comparison.changed]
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
        self._trials_left = max(2 * self._run.report.total, MAX_CASES * len(self._cases))

    async def replay(self, ids: Iterable[str]) -> bool:
        """Replays the baseline's replies with all edits undone. Returns whether only the provider is left."""
        setups, best = [], {}
        for case_id in (each for each in ids if each not in self._replayed):
            self._replayed.add(case_id)
            old, stored = self._changes[case_id].old, self._baseline.transcripts_of(case_id)
            scores = [grade.score if grade else -1.0 for grade in old.grades[: len(stored)]]
            self._is_all_undone &= bool(scores)
            if scores:
                best[case_id], trial = max(scores), scores.index(max(scores))
                setups.append(Setup(case_id, trial, Experiment(replayed=requests_in(stored[trial]))))
        for setup, taken in zip(setups, await self._ablation(setups), strict=True):
            self._seen += [RequestDiff(setup.case_id, *each) for each in setup.experiment.found]
            now = sample(replace(self._changes[setup.case_id].new, trials=[taken])).values
            self._is_all_undone &= bool(now)
            self.found.in_code += [setup.case_id] if now and not at_least(now[0], best[setup.case_id]) else []
        self.all_undone.undos = self._undos(self._seen, self._changes)
        # What first shows in a later call may come back in a shape that no undo fits.
        in_first_call = (each for each in self._seen if not each.call and each.difference.undo)
        first = {(each.case_id, each.difference.undo) for each in in_first_call}
        is_certain = all((each.case_id, each.difference.undo) in first for each in self._seen)
        return self._is_all_undone and is_certain and not self.found.in_code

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

    def _shortfall(self) -> Contrast:
        """How far the cases stay below the baseline with all edits undone."""
        both = [(each, sample(each.old).values, self.all_undone.scores(each.new)) for each in self._cases]
        return Contrast.of([(old, now, self._spread(each, old, now)) for each, old, now in both])

    async def _take(self, arm: Arm, trials: int) -> None:
        """Takes an arm's trials. A noisy case may have been chosen by bad luck, so it is also rerun as is."""
        ids = [each.new.id for each in self._cases if arm is self.all_undone or arm.undos[each.new.id]]
        for_control = ids if self.is_noisy and arm is self.all_undone else []
        for own, wanted in ((arm, ids), (self.control, for_control)):
            self._trials_left -= sum(max(0, trials - len(own.trials[case_id])) for case_id in wanted)
            if self._trials_left < 0:
                raise Stopped("they would have cost more than two runs of the suite")
            await own.take(self._ablation, dict.fromkeys(wanted, trials))

    async def _helps(self, arm: Arm, whole: float) -> bool:
        """Whether the arm clearly raises the scores. `whole` is its gain if it fixed every case."""
        for trials in range(1, ROUNDS + 1):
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
        self._findings[number] = {"finding": "cause", "ignore": None, **ids}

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
        dropped = self._dropped(self._comparison)[:MAX_REPLAYED]
        # A case without calls may rest on those at import time, which no undo reaches.
        if "import" in self._run.stats.usage:
            dropped = [each for each in dropped if any(self._run.transcripts_of(each.new.id))]
        # A case that replayed the baseline's calls as they were has had the first experiment already.
        self.found.in_code = [each.new.id for each in dropped if each.new.id not in self._changes]
        live = (each.new.id for each in dropped if each.new.id in self._changes)
        is_only_the_provider_left = await self.replay(live)
        self.edits = grouped(self._seen)
        self._choose(dropped)
        if not self._cases:
            return
        drop = mean([each.before - each.after for each in self._cases])
        self.edits_matter = await self._helps(self.all_undone, drop)
        if self.is_noisy and not self.edits_matter and not self._shortfall().is_over():
            await self._take(self.all_undone, ROUNDS)
        has_hint = self._shortfall().is_over(Z if self.edits_matter else HINT_OF_PROVIDER_CHANGE)
        self.provider_may_have_changed = has_hint and is_only_the_provider_left
        if self.edits_matter:
            await self._find_the_edit()

    async def examine_the_rest(self, comparison: Comparison) -> None:
        """Looks for the edit behind the cases that still drop against today's provider."""
        self._choose(self._dropped(comparison))
        if self._cases and not self._findings and self._gain(self.all_undone).is_over():
            await self._find_the_edit()

    def find_harmless(self) -> None:
        """Marks edits as harmless, once it is known that the cases drop without them too."""
        ids = {each.new.id for each in self._cases} | {*self.found.in_code}
        for number, edit in enumerate(self.edits):
            if ids.intersection(ids_in(edit)) and all(each.difference.undo for each in edit):
                self._findings.setdefault(number, {"finding": "harmless"})
