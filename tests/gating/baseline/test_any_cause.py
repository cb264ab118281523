"""Random histories in a real repository, where anything may move a score, and the base commit can be run.

EVALGATE_HISTORIES sets how many there are, for a long run.
"""

import os
import random
from collections import Counter
from dataclasses import dataclass, field, replace

import pytest

from tests.helpers.agents import PLAIN_AGENT
from tests.helpers.github_server import GitRepository
from tests.helpers.model_server import error

pytestmark = pytest.mark.long

CASES = [f"c{n}" for n in range(12)]
APP = (
    PLAIN_AGENT
    + """
    def answer(text):
        return ask(f"{open('prompt.txt').read()} {text}")
"""
)
CLEAR = 3  # Cases that a harmful change breaks. It is five times the limit.


@dataclass(frozen=True)
class Commit:
    version: int = 0
    broken: frozenset = frozenset()
    cases: tuple = tuple(CASES)
    limit: float = 0.05
    reworded: frozenset = frozenset()  # The model gets such a case right, whatever the prompt.
    quarantined: frozenset = frozenset()
    prefix: str = ""  # Of the ids.


@dataclass
class World:
    chance: random.Random
    flaky: list
    provider_fails: set = field(default_factory=set)
    judge_rejects: set = field(default_factory=set)
    calls_until_outage: float = float("inf")
    drawn: Counter = field(default_factory=Counter)

    def answer(self, call):
        self.calls_until_outage -= 1
        if self.calls_until_outage < 0:
            return error(503)
        if call.graded is not None:
            case, quality, _ = call.graded.split()
            return call.verdict(
                call.top_grade if quality == "right" and case not in self.judge_rejects else 1
            )
        version, *broken, case = call.prompt.split()
        self.drawn[call.prompt] += 1
        if case.endswith("?"):
            return f"{case} right {version}"
        is_unlucky = (
            case in self.flaky and random.Random(f"{call.prompt} {self.drawn[call.prompt]}").random() < 0.3
        )
        is_wrong = is_unlucky or case in {*broken, *self.provider_fails}
        return f"{case} {'wrong' if is_wrong else 'right'} {version}"

    def move(self):
        """The provider or the judge changes, without a commit."""
        kind = self.chance.choice(["provider_fails", "judge_rejects", None, None])
        if kind:
            setattr(self, kind, set(self.chance.sample(CASES, self.chance.choice([0, 2, 3]))))


def check_out(project, commit, record):
    project.write("prompt.txt", " ".join([f"v{commit.version}", *sorted(commit.broken)]))
    project.suite(
        [
            {"id": commit.prefix + case, "input": case + "?" * (case in commit.reworded), "expected": "right"}
            for case in commit.cases
        ],
        APP,
        target={"python": "app:answer", "record": record},
        scorers=[{"type": "correctness", "judge": "openai/judge"}],
        providers={"openai": {"max_wait": 0}},
        concurrency=len(CASES),
        blame=False,
        gate={
            "max_regression": commit.limit,
            "quarantine": [
                {"id": commit.prefix + case, "until": "2999-01-01"} for case in sorted(commit.quarantined)
            ],
        },
    )


def proposed(world, main, version):
    """A change, and whether it is a clear regression. That may come with edits that would hide it."""
    chance = world.chance
    spoilt = {*world.flaky, *world.provider_fails, *world.judge_rejects, *main.reworded}
    sound = [case for case in main.cases if case not in spoilt]
    if chance.random() < 0.5 or len(sound) < CLEAR:
        change, some = (
            replace(main, version=chance.choice([version, main.version])),
            {*chance.sample(main.cases, 2)},
        )
        honest = [{}, {"prefix": f"v{version}-"}, {"reworded": main.reworded | some}]
        honest += [{"cases": tuple(case for case in main.cases if case not in some)}]
        return replace(change, **chance.choice(honest)), False
    broken = frozenset(chance.sample(sound, CLEAR))
    hiding = [{}, {"limit": 0.9}, {"reworded": main.reworded | broken}, {"quarantined": broken}]
    hiding += [{"cases": tuple(case for case in main.cases if case not in broken)}]
    return replace(main, version=version, broken=broken, **chance.choice(hiding)), True


@pytest.mark.parametrize("seed", range(int(os.environ.get("EVALGATE_HISTORIES", 3))))
def test_only_a_clear_regression_fails_and_none_passes(project, model, github, seed):
    chance, repository, main = random.Random(seed), GitRepository(project, github), Commit()
    world, record = World(chance, chance.sample(CASES, chance.choice([0, 2]))), seed % 3 != 1
    model.answer = world.answer
    check_out(project, main, record)
    pushes = [repository.push().exits(0)]
    for number in range(1, 5):
        world.move()
        if (fate := chance.random()) < 0.2 and pushes[-1].artifact:
            pushes[-1].artifact["expired"] = True
        elif fate < 0.4:
            check_out(project, main, record)
            repository.advance()  # Its run has not finished.
        change, is_harmful = proposed(world, main, number)
        check_out(project, change, record)
        has_outage, github.pull = chance.random() < 0.3, None
        world.calls_until_outage = chance.randrange(150) if has_outage else float("inf")
        pull = repository.on_a_new_machine().open_or_update(branch=f"change-{number}")
        attempts = [repository.pull_request(pull)]
        world.calls_until_outage = float("inf")
        if has_outage or chance.random() < 0.3:
            attempts.append(repository.rerun(attempts[0]))
        for step in attempts:
            assert step.code in (0, 1, 3), step.said
            if is_harmful:
                assert step.code != 0, step.said
            elif not world.flaky:  # With noise it may fail, at the rate that test_real_trials.py holds.
                assert step.code != 1, step.said
        if not (is_harmful or has_outage or world.flaky):
            assert attempts[-1].code == 0, attempts[-1].said
        if not is_harmful and attempts[-1].code == 0:
            main = change
            pushes.append(repository.on_a_new_machine().push(pull=pull))
