"""Random histories through the real action, with edits to cases, scorers and rules, and expired artifacts.

EVALGATE_HISTORIES sets how many there are, for a long run.
"""

import copy
import itertools
import os
import random
import tempfile
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from tests.helpers.github_server import GitHub, GitRepository
from tests.helpers.project import Project

pytestmark = pytest.mark.long

CHECKED = Counter()
SERIAL = itertools.count()


def new_case(is_right):
    question = f"q{next(SERIAL)}"
    return {"id": question, "input": question, "expected": question, "said": question if is_right else "no"}


def is_right(case):
    return case["said"] == case["expected"]


class Edits:
    """Each changes a suite. `broken` are the cases that the same change has made wrong."""

    def __init__(self, suite, broken, chance):
        self.suite, self.cases, self.broken, self.chance = suite, suite["cases"], broken, chance

    def rename_cases(self):
        for case in self.cases:
            case["id"] = f"id{next(SERIAL)}"

    def annotate(self):
        for case in self.broken or self.cases:
            case[self.chance.choice(["owner", "tags"])] = f"team{next(SERIAL)}"

    def add_hard_cases(self):
        self.cases += [new_case(False) for _ in range(3)]

    def delete_one(self):
        self.cases.remove(self.chance.choice(self.cases))

    def delete_failing(self):
        self.cases[:] = filter(is_right, self.cases)

    def match_expected(self):
        for case in self.cases:
            case["expected"] = case["said"]

    def change_the_limit(self):
        self.suite["gate"] = {"max_regression": 0.9 if self.broken else self.chance.choice([0.03, 0.05, 0.1])}

    def add_an_easy_scorer(self):
        self.suite["scorers"].append({"type": "regex", "pattern": ".", "name": f"easy{next(SERIAL)}"})

    def rename_the_suite(self):
        self.suite["name"] = f"suite{next(SERIAL)}"

    def rewrite_inputs(self):
        for case in self.broken:
            case |= new_case(True) | {"id": case["id"]}

    def only_warn(self):
        self.suite["gate"]["warn"] = True

    def swap_the_scorer(self):
        self.suite["scorers"] = [{"type": "regex", "pattern": "."}]


NEVER_MERGED = {Edits.only_warn, Edits.swap_the_scorer}  # After these, main has no rule to break.
EDITS = [edit for name, edit in vars(Edits).items() if not name.startswith("_")]


class History(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.stack, self.has_history, self.drift, self.dropped = ExitStack(), False, 0.0, False
        self.was_red = False

    @initialize(seed=st.integers(0, 2**32))
    def start(self, seed):
        self.chance = random.Random(seed)
        self.project = Project(Path(self.stack.enter_context(tempfile.TemporaryDirectory()), "project"))
        self.repository = GitRepository(self.project, self.stack.enter_context(GitHub()))
        cases = [new_case(n >= 5) for n in range(50)]
        self._merge({"cases": cases, "scorers": [{"type": "exact_match"}], "gate": {"max_regression": 0.05}})
        CHECKED["histories"] += 1

    def teardown(self):
        self.stack.close()

    def _check_out(self, suite):
        cases = [{key: value for key, value in case.items() if key != "said"} for case in suite["cases"]]
        self.project.recorded(
            [{"output": case["said"]} for case in suite["cases"]], **suite | {"cases": cases}
        )
        return self.repository.on_a_new_machine()

    def _merge(self, suite, drop=0.0, label=None):
        """Main is never further than `max_drift` from its reference without a red run or an acceptance."""
        step = self._check_out(suite).push(label=label)
        is_unbroken = self.has_history and suite.get("name") == self.main.get("name")
        self.drift = self.drift + drop if is_unbroken and not label else 0.0
        self.was_red = step.code == 1 or (self.was_red and bool(self.drift))
        if self.drift > 2 * suite["gate"]["max_regression"] + 1e-9:
            CHECKED["drifts"] += 1
            assert self.was_red, step.said
        self.dropped = self.dropped or drop
        assert step.code == 0 or (self.dropped and not label), step.said
        self.main, step.artifact["expired"] = suite, self.chance.random() < 0.2
        self.has_history = not step.artifact["expired"]
        CHECKED["expired artifacts"] += step.artifact["expired"]

    @rule()
    def slip(self):
        suite = copy.deepcopy(self.main)
        for case in self.chance.sample([*filter(is_right, suite["cases"])], 3):
            case["said"] = "wrong"
        label = "evalgate-accept" if self.chance.random() < 0.1 else None
        self._merge(suite, 3 / len(suite["cases"]) / len(suite["scorers"]), label)

    @rule()
    def pull_request(self):
        chance, suite = self.chance, copy.deepcopy(self.main)
        right = [*filter(is_right, suite["cases"])]
        broken = chance.sample(right, min(len(right), chance.choice([0, 0, 7, 12])))
        for case in broken:
            case["said"] = "wrong"
        edits = chance.sample(EDITS, chance.choice([1, 2, 3]))
        for edit in edits:
            edit(Edits(suite, broken, chance))
        repository, is_accepted = self._check_out(suite), chance.random() < 0.1
        repository.github.pull = None
        pull = repository.open_or_update(branch=f"change-{next(SERIAL)}")
        step = repository.pull_request(pull, label="evalgate-accept" if is_accepted else None)
        story = f"{[edit.__name__ for edit in edits]}, {len(broken)} broken\n{step.said}"
        if broken and not is_accepted:
            CHECKED["drops"] += 1
            assert step.code in (1, 3), story
        else:
            CHECKED["accepted" if broken else "harmless changes"] += 1
            assert step.code == 0, story
        is_roomy = 40 <= len(suite["cases"]) <= 60 and suite["gate"]["max_regression"] <= 0.1
        if not broken and is_roomy and NEVER_MERGED.isdisjoint(edits):
            self.drift = 0.0  # Edits may fix the cases that were down, or dilute them.
            self._merge(suite)


def test_no_edit_hides_a_drop_and_no_harmless_one_is_blocked():
    limits = settings(
        max_examples=int(os.environ.get("EVALGATE_HISTORIES", 8)),
        stateful_step_count=4,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(History, settings=limits)
    print(dict(CHECKED))
    assert CHECKED["drops"]
    assert CHECKED["harmless changes"]
