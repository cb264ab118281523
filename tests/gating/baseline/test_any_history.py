"""Random histories of pushes, pull requests, reruns and faults, through the real action.

EVALGATE_HISTORIES sets how many there are, for a long run.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass, replace

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.helpers.simulated_team import CASES, COIN, RIGHT, WRONG, Commit, Faults, Team

LIMIT = {"max_regression": 0.05}  # One case of eight is well over it.
GATES = [LIMIT, LIMIT | {"max_skipped": 0.5}, LIMIT | {"min_pass_rate": 0}, LIMIT | {"protect": True}]
CHECKED = Counter()


def some_cases(chance):
    return frozenset(chance.sample(CASES, chance.choice([1, 2, 3, 4, 7, 8])))


def some_faults(chance, kinds=("target_down", "judge_down", "judge_babbles")):
    hit = chance.sample(kinds, chance.choice([0, 1, 1, 2]))
    return Faults(**{kind: some_cases(chance) for kind in hit}, github_down=chance.random() < 0.12)


def push_faults(chance):
    return some_faults(chance, ("target_down", "target_crashes", "judge_down", "judge_babbles"))


@dataclass
class Job:
    commit: Commit
    faults: Faults
    step: object
    mains: list  # For a pull request, the pushes that it came after.
    accepted: bool = False

    @property
    def is_healthy(self):
        return not self.faults and self.step.artifact and not self.step.artifact["expired"]


class History(RuleBasedStateMachine):
    team = last = None

    @initialize(seed=st.integers(0, 2**32))
    def start(self, seed):
        chance = random.Random(seed)
        self.chance, self.versions, self.pushes = chance, 0, []
        self.team = Team(chance.random() < 0.7, chance.choice(GATES))
        self.main = Commit(0, dict.fromkeys(CASES, RIGHT), dict.fromkeys(CASES, 0))
        self._push(self.main, Faults())

    def teardown(self):
        if self.team:
            self.team.stack.close()

    def _changed(self, truths):
        """Main with another product, and at times with edited cases or another judge."""
        chance, commit = self.chance, self.main
        if truth := chance.choice(truths):
            self.versions += 1
            can_be = truth != "same" and (truth != COIN or self.team.is_recorded)
            changes = dict.fromkeys(some_cases(chance), truth) if can_be else {}
            commit = replace(commit, version=self.versions, truth=commit.truth | changes)
        if chance.random() < 0.12:
            commit = replace(
                commit, edits=commit.edits | {case: commit.edits[case] + 1 for case in some_cases(chance)}
            )
        return replace(commit, judge=chance.choice(["one", "other"])) if chance.random() < 0.2 else commit

    def _push(self, commit, faults):
        self.main, self.last = commit, Job(commit, faults, self.team.check_out(commit, faults).push(), [])
        self.pushes.append(self.last)
        CHECKED["pushes"] += 1

    @rule()
    def push(self):
        self._push(
            self._changed([None, "same", "same", "same", RIGHT, RIGHT, WRONG, COIN]), push_faults(self.chance)
        )

    @rule()
    def pull_request(self):
        chance = self.chance
        commit = self._changed([None, "same", WRONG, WRONG, WRONG, COIN])
        commit = replace(commit, judge="harsh") if chance.random() < 0.05 else commit
        faults, accepted = some_faults(chance) if chance.random() < 0.5 else Faults(), chance.random() < 0.05
        CHECKED["pull requests"] += 1
        self.team.github.pull = None
        repository = self.team.check_out(commit, faults)
        pull = repository.open_or_update(branch=f"change-{len(self.team.github.runs)}")
        step = repository.pull_request(pull, label="evalgate-accept" if accepted else None)
        self.last = Job(commit, faults, step, list(self.pushes), accepted)
        self._check_verdict(self.last)

    @precondition(lambda self: self.last)
    @rule()
    def rerun(self):
        first = self.last
        faults = some_faults(self.chance) if self.chance.random() < 0.3 else Faults()
        again = replace(
            first, faults=faults, step=self.team.check_out(first.commit, faults).rerun(first.step)
        )
        if first.mains:
            self._check_verdict(again)
            self._check_against_clean_run(first, again)
        else:
            self.pushes.append(again)
        if first.step.artifact and again.step.artifact:
            self._check_no_second_chance(first, again)
        self.last = again if again.step.artifact else first

    @precondition(lambda self: len(self.pushes) > 2)
    @rule()
    def expire(self):
        if artifact := self.chance.choice(self.pushes).step.artifact:
            artifact["expired"], self.last = True, None

    def _check_verdict(self, job):
        step, now = job.step, job.commit
        assert step.code in (0, 1, 3), step.said
        healthy = [number for number, push in enumerate(job.mains) if push.is_healthy]
        mains = [push.commit for push in job.mains[max(healthy, default=0) :]]
        unedited = [case for case in CASES if all(main.edits[case] == now.edits[case] for main in mains)]
        always_right = [case for case in CASES if all(main.truth[case] == RIGHT for main in mains)]
        dropped = [case for case in always_right if case in unedited and now.truth[case] == WRONG]
        may_have_risen = [case for case in CASES if case not in always_right and now.truth[case] != WRONG]
        if healthy and len(dropped) > len(may_have_risen) and not job.accepted:
            CHECKED["drops"] += 1
            assert "quality held" not in step.job_summary, step.said
            # Floors may decide alone only where edits have left too little to compare.
            if "min_pass_rate" not in self.team.gate or (unedited == CASES and now.judge != "harsh"):
                assert step.code != 0, step.said
        latest = max((n for n, push in enumerate(job.mains) if push.step.artifact), default=0)
        suites = (
            [push.commit for push in job.mains[latest:]]
            if not job.mains[latest].step.artifact["expired"]
            else []
        )
        is_same_suite = suites and all((main.edits, main.judge) == (now.edits, now.judge) for main in suites)
        is_no_worse = all(
            now.truth[case] == RIGHT or {main.truth[case] for main in mains} == {WRONG} for case in CASES
        )
        has_same_cases = all(main.edits == now.edits for main in mains)
        if is_no_worse and has_same_cases and (is_same_suite or "protect" not in self.team.gate):
            CHECKED["harmless changes"] += 1
            assert step.code != 1, step.said

    def _check_against_clean_run(self, *jobs):
        faulty, clean = sorted(jobs, key=lambda job: not job.faults)
        if faulty.faults and not clean.faults:
            CHECKED["runs with and without a fault"] += 1
            assert (faulty.step.code, clean.step.code) != (0, 1), faulty.step.said + clean.step.said

    def _check_no_second_chance(self, first, again):
        # A run that could not reach the baseline drew replies that the baseline has.
        if not self.team.is_recorded or first.faults.github_down:
            return
        CHECKED["reruns"] += 1
        for before, after in zip(first.step.results, again.step.results, strict=True):
            was_scored = before["trials"][0]["fault"] not in ("skipped", "unjudged")
            if was_scored and before["id"] not in first.faults.target_crashes:
                assert (after["score"] or 0) <= before["score"], first.step.said + again.step.said


def test_no_history_gives_a_wrong_green_or_a_wrong_red():
    limits = settings(
        max_examples=int(os.environ.get("EVALGATE_HISTORIES", 3)),
        stateful_step_count=12,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(History, settings=limits)
    print(dict(CHECKED))
    assert CHECKED["drops"] + CHECKED["harmless changes"]
