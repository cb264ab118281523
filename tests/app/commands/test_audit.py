import json

import pytest

from tests.helpers.model_server import error
from tests.helpers.project import numbered

pytestmark = pytest.mark.long

FLAKY = 'def answer(text, case):\n    return "no" if text in ("c0", "c1") and case.trial % 2 else text\n'
MODEL = {"model": "openai/gpt-4o-mini", "prompt": "{{ input }}"}
CLOCKED = """
import time
from openai import OpenAI

def answer(text):
    messages = [{"role": "system", "content": str(time.time_ns())}, {"role": "user", "content": text}]
    return OpenAI().chat.completions.create(model="gpt-4o-mini", messages=messages).choices[0].message.content
"""


def audited(project, *arguments):
    return json.loads(project.evalgate("audit", "--json", *arguments).exits(0).stdout)


def test_a_stable_suite_is_never_blocked_and_leaves_no_report(project):
    found = audited(project.suite(numbered(20), gate={"max_regression": 0.12}))
    assert (found["false_block_rate"], found["flaky"], found["caught_fall"]) == (0, [], 0.15)
    assert (found["pull_request_trials"], found["replays"], found["pull_request_cost"]) == (2, None, None)
    assert not (project.path / "evalgate-out").exists()


def test_a_flaky_suite_is_told_which_settings_to_use(project):
    found = audited(project.suite(numbered(6), FLAKY, max_repeats=1, gate={"max_regression": 0.05}))
    low, high = found["false_block_interval"]
    # With one trial a side, each of the two cases breaks with a chance of 4/8 × 4/7.
    assert low < 0.49 < high
    assert abs(found["false_block_rate"] - 0.49) < 0.05
    assert (found["flaky"], found["settings"]["max_repeats"]) == (["c0", "c1"], 8)
    assert audited(project.suite(numbered(6), FLAKY, gate={"max_regression": 0.05}))["false_block_rate"] < 0.1


def test_the_trials_are_live_each_time_and_the_second_run_is_free(project, model):
    project.suite(numbered(3), target=MODEL, gate={"max_regression": 0.05}).run().exits(0)
    model.take_calls()
    project.evalgate("audit", "--trials", "4").exits(
        0, "replays every call", "8.00 trials a case, about $0.0005", "Settings: keep"
    )
    assert len(model.take_calls()) == 12


def test_a_prompt_that_is_new_each_time_does_not_replay(project, model):
    project.suite(numbered(2), CLOCKED, target={"python": "app:answer", "record": True})
    project.evalgate("audit", "--trials", "2").exits(0, "does not replay 2 cases", "system prompt")


def test_it_stays_within_the_budget(project, model):
    project.suite(numbered(3), target=MODEL, concurrency=1, budget=0.0002)
    project.evalgate("audit").exits(0, "3 trials of 3 cases", "no more trials were taken")
    assert len(model.take_calls()) == 10
    project.evalgate("audit", "--set", "budget=0.00005").exits(3, "needs 2 trials of each case")


def test_an_outage_gives_no_figures(project, model):
    model.answer = lambda call: error(503)
    project.suite(target=MODEL, providers={"openai": {"max_wait": 0.1}})
    project.evalgate("audit", "--trials", "2").exits(3, "Too few trials were scored")


def test_nor_does_a_suite_that_scores_nothing(project):
    project.recorded([False]).evalgate("audit").exits(3, "Every case scores 0")
