import itertools
import json
import random

import pytest

from benchmarks.verdicts import GPT_35, harmless, kinds_of_fall, rates, read_systems
from tests.helpers.project import numbered

pytestmark = pytest.mark.long


def test_harmless_changes_on_cruxeval_are_seldom_blocked_and_take_few_trials(data):
    played = rates(harmless(read_systems(data)[GPT_35[0]], 50))
    assert played.blocked <= 0.026
    assert played.trials <= 1.5


def test_each_kind_of_fall_on_cruxeval_is_caught(data):
    for title, (changes, least) in kinds_of_fall(read_systems(data)).items():
        assert rates(changes, draws=1000).blocked >= least, title


@pytest.mark.parametrize("seed", range(3))
def test_an_audits_interval_holds_the_benchmarks_rate_for_the_same_suite(project, data, seed):
    cases = random.Random(seed).sample(read_systems(data)[GPT_35[0]], 50)
    rows = [
        {"id": f"c{n}", "trial": trial, "output": f"c{n}" if cases[n][trial] else "no"}
        for n, trial in itertools.product(range(50), range(10))
    ]
    project.write("outputs.jsonl", rows)
    project.suite(
        numbered(50), target={"outputs": "outputs.jsonl"}, max_repeats=4, gate={"max_regression": 0.05}
    )
    low, high = json.loads(project.evalgate("audit", "--json").exits(0).stdout)["false_block_interval"]
    assert low <= rates(harmless(cases, 50), draws=1500).blocked <= high < 0.15
