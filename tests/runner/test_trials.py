import random
import shutil

import pytest

from tests.helpers.project import numbered

pytestmark = pytest.mark.long

SEQUENTIAL = {"max_repeats": 4, "gate": {"max_regression": 0.05}}


def trials_of(run):
    return {len(result["trials"]) for result in run.results}


@pytest.mark.parametrize(("broken", "code", "trials"), [(0, 0, 2), (1, 0, 2), (3, 1, 2)])
def test_a_certain_result_takes_few_trials(project, broken, code, trials):
    assert trials_of(project.recorded([True] * 20, **SEQUENTIAL).run(out="base")) == {4}
    project.recorded([False] * broken + [True] * (20 - broken), **SEQUENTIAL)
    assert trials_of(project.run("--baseline", "base").exits(code)) == {trials}


def test_an_unlucky_first_trial_is_tried_again(project):
    app = "def answer(text, case):\n    return 'no' if int(text[1:]) < 4 and case.trial == {} else text"
    project.suite(numbered(20), app.format(3), **SEQUENTIAL).run(out="base")
    run = project.suite(numbered(20), app.format(0), **SEQUENTIAL).run("--baseline", "base").exits(0)
    assert trials_of(run) == {2}
    assert "95% interval" in run.summary
    assert "smallest drop that this suite can detect" in run.summary
    assert "max_repeats" in project.run("--baseline", "base", "--set", "max_repeats=1").exits(1).summary


def test_untouched_cases_differ_by_exactly_0_and_a_rerun_changes_nothing(project, model):
    model.answer = lambda call: random.choice([call.prompt.strip(), "no"])
    project.suite(numbered(20), target={"model": "openai/m"}, **SEQUENTIAL).run(out="base")
    shutil.rmtree(project.path / ".evalgate")
    same = project.run("--baseline", "base").exits(0)
    assert (same.verdict["regression"], same.stats["live_calls"], trials_of(same)) == (0, 0, {4})
    edit = (
        "--set",
        "blame=false",
        "--set",
        "target.prompt={{ input }}{{ ' ' if input < 'c14' else '' }}",
        "--baseline",
        "base",
    )
    first, again = project.run(*edit, out="first"), project.run(*edit, out="again")
    assert set(first.verdict["regressed"] + first.verdict["improved"]) <= {
        "c0",
        "c1",
        "c10",
        "c11",
        "c12",
        "c13",
    }
    assert (again.verdict, again.stats["live_calls"]) == (first.verdict, 0)


def test_pass_at_k_is_the_chance_that_one_of_k_trials_passes(project):
    trials = {"once": [1, 0, 0], "twice": [1, 1, 0], "never": [0, 0, 0]}
    rows = [{"id": name, "trial": n, "output": each[n]} for name, each in trials.items() for n in range(3)]
    project.write("outputs.jsonl", rows)
    project.suite(
        [{"id": name, "input": name} for name in trials],
        target={"outputs": "outputs.jsonl"},
        scorers=[{"type": "number", "value": 1}],
        repeats=3,
    )
    assert project.run().report["pass_at_k"] == pytest.approx({"1": 1 / 3, "2": 5 / 9, "3": 2 / 3})
