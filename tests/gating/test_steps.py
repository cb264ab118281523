from collections import Counter

from evalgate.core.outcome import Trigger
from evalgate.core.run import RunRecord
from evalgate.gating.steps import further_for_verdict, steps
from tests.helpers.project import numbered
from tests.helpers.reports import context_of, report_of

SCRIPTED = """
import json

def answer(text, case):
    with open("asked", "a") as asked:
        asked.write(text + "\\n")
    return text if json.load(open("script.json")).get(text, "1111")[case.trial] == "1" else "no"
"""


def play(project, script, *arguments, out=None):
    """Gives the run, and how often each case was asked."""
    project.write("script.json", str(script).replace("'", '"'))
    project.write("asked", "")
    return project.run(*arguments, out=out), Counter(project.lines("asked"))


def test_the_steps():
    assert steps(1, 8) == [(1, 2), (2, 2), (2, 4), (3, 6), (4, 8)]
    assert steps(1, 4) == [(1, 2), (2, 2), (2, 4), (3, 4), (4, 4)]
    assert (steps(2, 5), steps(3, 3), steps(1, 11)[-1]) == ([(2, 4), (4, 4), (4, 5), (5, 5)], [], (6, 11))


def test_the_baseline_alone_says_which_cases_get_more_trials():
    baseline = report_of([[1, 0, 1, 0], [1] * 4, [1] * 4, [1]])
    report = report_of([1, 0, 1, 1, 1], max_repeats=4, max_regression=0.05)
    assert further_for_verdict(
        RunRecord(report), context_of(report, baseline).baseline, Trigger()
    ).pending == {"c0": 2, "c3": 2, "c4": 2}


def test_a_close_call_is_settled_on_the_flaky_cases(project):
    project.suite(numbered(20), SCRIPTED, max_repeats=4, gate={"max_regression": 0.04})
    play(project, {"c0": "1110"}, out="main")[0].exits(0)
    run, asked = play(project, {"c0": "0111"}, "--baseline", "main")
    assert run.exits(0).report["mean_score"] == 0.975
    assert asked == {"c0": 2, **{f"c{n}": 1 for n in range(1, 20)}}
    assert project.evalgate("gate", run.folder, "--baseline", "main", out="again").verdict == run.verdict


def test_a_failure_waits_for_two_trials_of_every_case(project):
    project.suite(numbered(4), SCRIPTED, max_repeats=4, gate={"max_regression": 0.05})
    play(project, {"c0": "1110"}, out="main")
    run, asked = play(project, dict.fromkeys(["c0", "c1", "c2"], "0000"), "--baseline", "main")
    assert (run.code, asked) == (1, {"c0": 2, "c1": 2, "c2": 2, "c3": 2})
