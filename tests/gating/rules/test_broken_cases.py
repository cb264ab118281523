import json
from collections import Counter

import pytest

from tests.helpers.agents import PLAIN_AGENT
from tests.helpers.project import numbered
from tests.helpers.reports import report_of, verdict_of
from tests.helpers.shop import LIMIT

SCRIPTED = """
import json

def answer(text, case):
    with open("asked", "a") as asked:
        asked.write(text + "\\n")
    return text if json.load(open("script.json")).get(text, "1111")[case.trial] == "1" else "no"
"""


def play(project, script, *arguments, out=None):
    """Gives the run, and how often each case was asked."""
    project.write("script.json", json.dumps(script))
    project.write("asked", "")
    return project.run(*arguments, out=out), Counter(project.lines("asked"))


@pytest.mark.parametrize(
    ("before", "after", "limit", "state"),
    [
        ([1, 0], [0, 1], 0, "failed"),
        ([1, 0], [0, 1], 1, "passed"),
        ([[1, 0], 1], [[0, 0], 1], 0, "passed"),
        ([[1, 1], 1], [[0, 1], 1], 0, "passed"),
        ([[1, "target"], 1], [[0, 0], 1], 0, "failed"),
        ([1, 1], ["target", 1], 0, "failed"),
        ([1, 1], ["skipped", 1], 0, "undecided"),
        ([1, 1], [[0, "unjudged"], 1], 0, "undecided"),
        ([1, 1], ["skipped", 1], 1, "passed"),
        ([0, 1], ["skipped", 1], 0, "passed"),
        ([1, 1, 1], ["skipped", 0, 1], 0, "failed"),
    ],
)
def test_what_counts_as_broken(before, after, limit, state):
    assert verdict_of(report_of(after, max_broken=limit), report_of(before)).checks[0].state == state


def test_it_can_be_accepted_warns_on_a_push_and_needs_a_baseline():
    report, baseline = report_of([0, 1], max_broken=0), report_of([1, 0])
    assert verdict_of(report, baseline, accepted=True).checks[0].waiver == "accepted"
    assert verdict_of(report, baseline, kind="push").checks[0].waiver == "warned"
    assert verdict_of(report, kind="pull_request").verdict == "inconclusive"


def critical(project):
    cases = numbered(40)
    cases[0]["tags"] = ["critical"]
    gate = {"max_regression": 0.2, "tags": {"critical": {"max_broken": 0}}}
    play(project.suite(cases, SCRIPTED, max_repeats=4, gate=gate), {"c1": "0000"}, out="main")[0].exits(0)


def test_a_gain_elsewhere_does_not_offset_a_critical_case(project):
    critical(project)
    run, asked = play(project, {"c0": "0000", "c2": "0000"}, "--baseline", "main")
    assert run.exits(1, "cases that passed now fail", "Cases: c0.").rules == ["tags.critical.max_broken"]
    assert (asked["c0"], asked["c1"], asked["c2"]) == (4, 1, 1)
    assert "| Broken cases of `critical` | – | 1 | ≤ 0 | ❌ |" in run.summary
    assert project.evalgate("gate", run.folder, "--baseline", "main", out="again").verdict == run.verdict


def test_a_case_that_passes_on_another_try_is_not_broken_and_its_retrials_stay_out_of_the_mean(project):
    critical(project)
    run, asked = play(project, {"c0": "0011"}, "--baseline", "main")
    assert (run.code, asked["c0"], run.result["score"], len(run.result["retrials"])) == (0, 3, 0, 2)
    project.evalgate("gate", run.folder, "--baseline", "main", out="again").exits(0)


def test_a_case_that_was_never_tried_again_is_not_called_broken():
    assert verdict_of(report_of([0], max_repeats=4, max_broken=0), report_of([1])).verdict == "inconclusive"


def swapped(broken, total=20):
    """Scores before and after a change that fixes as many cases as it breaks."""
    before = [1] * (total - broken) + [0] * broken
    return report_of(before[::-1], max_regression=0.05), report_of(before)


@pytest.mark.parametrize(("total", "most"), [(9, 0), (10, 1), (20, 2), (29, 2), (50, 5)])
def test_max_regression_implies_a_limit_of_twice_its_share(total, most):
    assert verdict_of(*swapped(most, total)).passed
    assert [each.rule for each in verdict_of(*swapped(most + 1, total)).reasons] == ["max_broken"]


def test_a_pass_names_its_breaks_and_only_a_failing_run_is_spared_their_trials(project):
    play(project.suite(numbered(50), SCRIPTED, max_repeats=4, gate=LIMIT), {}, out="main")
    run, asked = play(project, {"c0": "0000"}, "--baseline", "main")
    assert (run.exits(0, "quality held, but 1 case broke").verdict["broken"], asked["c0"]) == (["c0"], 4)
    assert "broke" not in play(project, {"c0": "0001"}, "--baseline", "main")[0].exits(0).summary
    run, asked = play(project, {f"c{n}": "0000" for n in range(9)}, "--baseline", "main")
    assert (run.exits(1).rules, asked["c0"]) == (["max_regression"], 2)


def test_no_settled_case_may_break_unless_max_broken_says_so(project, model):
    app = PLAIN_AGENT + "\n    def answer(text):\n        return ask(text)\n"
    project.suite(numbered(25), app, target={"python": "app:answer", "record": True}, gate=LIMIT)
    project.run(out="main")
    project.run("--set", "gate.max_broken=1", out="roomy")
    project.edit("app.py", "return ask(text)", "return ask(text).replace('c7', 'x')")
    run = project.run("--baseline", "main").exits(1, "the code broke them")
    assert (run.rules, run.stats["live_calls"]) == (["max_broken"], 0)
    project.run("--baseline", "roomy", "--set", "gate.max_broken=1").exits(0, "but 1 case broke")
    assert project.run("--baseline", "main", "--set", "gate.max_broken=1").rules == ["baseline_rules"]
