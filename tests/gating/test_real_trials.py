import itertools
import json
import random

import pytest

from benchmarks.verdicts import (
    GPT_35,
    Fitted,
    harmless,
    kinds_of_drop,
    rates,
    read_systems,
    red_pushes,
    stopped_in_time,
)
from tests.helpers.project import numbered

pytestmark = pytest.mark.long


@pytest.fixture
def systems(data):
    return [Fitted(read_systems(data)[name]) for name in GPT_35]


def test_harmless_changes_on_cruxeval_are_seldom_blocked_and_take_few_trials(systems):
    played = rates(harmless(systems[0]), draws=300)
    assert played.blocked <= 0.015
    assert played.trials <= 2.6


def test_each_kind_of_drop_on_cruxeval_is_caught(systems):
    for title, (changes, least) in kinds_of_drop(*systems).items():
        assert rates(changes, draws=100).blocked >= least - 0.03, title


def test_drift_is_stopped_and_noise_is_not_taken_for_it(systems):
    assert red_pushes(systems[0], 10) <= 0.005
    assert stopped_in_time(systems[0], 20) >= 0.9


def test_an_audits_interval_holds_the_benchmarks_rate_for_the_same_suite(project, systems):
    chance = random.Random(0)
    suite = systems[0].rates(systems[0].pick(50, chance), chance)
    rows = [
        {"id": f"c{n}", "trial": trial, "output": f"c{n}" if chance.random() < suite[n] else "no"}
        for n, trial in itertools.product(range(50), range(8))
    ]
    project.write("outputs.jsonl", rows)
    project.suite(
        numbered(50), target={"outputs": "outputs.jsonl"}, max_repeats=8, gate={"max_regression": 0.05}
    )
    low, high = json.loads(project.evalgate("audit", "--json").exits(0).stdout)["false_block_interval"]
    assert low - 0.002 <= rates(itertools.repeat((suite, suite)), draws=400).blocked <= high < 0.15
