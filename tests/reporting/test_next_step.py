"""Each verdict that is not a pass says what to do."""

import pytest

from tests.helpers.agents import PLAIN_AGENT, RECORDED

HOLD = {"max_regression": 0.05}


@pytest.mark.parametrize(
    ("outputs", "code", "step"),
    [
        ([True, False], 1, "Compare the old and new answers of `c1`"),
        ([True, {"error": "KeyError"}], 1, "Fix the crash, starting with the case `c1`."),
        (
            [True, {"error": "Connection refused"}],
            3,
            "Wait out the outage or fix the error that is named, and run it again.",
        ),
        ([True], 1, "If these edits hide a break, undo them and fix it. If these edits are meant"),
    ],
)
def test_the_comment_and_the_terminal_give_it(project, outputs, code, step):
    assert "Next:" not in project.recorded([True, True], gate=HOLD).run(out="base").exits(0).summary
    run = project.recorded(outputs, gate=HOLD).run("--baseline", "base").exits(code)
    assert f"**Next:** {step}" in run.summary.partition("<details>")[0]
    assert run.stdout.splitlines()[-2].startswith(f"Next: {step}")


def test_show_has_the_baselines_output(project):
    project.recorded([True], gate=HOLD).run(out="base")
    assert (
        project.recorded([False], gate=HOLD).run("--baseline", "base").text("outputs.txt")
        == "=== case c0 ===\nno\n"
    )
    project.evalgate("show", "c0").exits(0, "Output in the baseline:\n  c0")


def test_a_date_that_breaks_the_cases_is_not_to_be_ignored(project, model):
    model.answer = lambda call: "no" if "1970" in str(call.messages) else call.prompt
    said = "[{'role': 'system', 'content': 'It is DAY.'}, {'role': 'user', 'content': text}]"
    app = PLAIN_AGENT + f"    answer = lambda text: post({{'messages': {said}}})['content']"
    project.suite(app=app.replace("DAY", "2026-12-29"), target=RECORDED, gate=HOLD).run(out="base")
    for day, is_advised in (("1970-01-01", False), ("2026-12-30", True)):
        run = project.suite(app=app.replace("DAY", day), target=RECORDED, gate=HOLD).run("--baseline", "base")
        assert ("ignore: [date]" in run.summary) == is_advised


def test_an_old_case_that_could_not_be_run_is_a_supposition_from_the_start(project):
    project.recorded([True] * 4, gate={"max_regression": 0.05}).run(out="main")
    run = project.recorded([True], gate={"max_regression": 0.05}).run("--baseline", "main").exits(1)
    lead = run.summary.partition("<details>")[0]
    assert "Supposing a score of 0" in lead and "only because" not in lead
    gate = {"max_regression": 0.4, "min_pass_rate": 0.95}
    project.recorded([True] * 10, gate=gate).run(out="main")
    run = project.recorded([False] + [True] * 4, gate=gate).run("--baseline", "main").exits(1)
    assert "if old cases that were not run score 0" in run.summary and "tried on" not in run.summary


@pytest.mark.parametrize(
    ("gate", "cases", "step"),
    [
        ({"max_regression": 0.05}, None, "Read why `c0` fails"),
        ({"max_regression": 0.05, "missing_baseline": "fail"}, None, "leaves a baseline"),
        ({"max_regression": 0.05, "protect": True}, 3, "Undo the edits to the suite."),
    ],
)
def test_a_rule_without_a_figure_has_a_step_of_its_own(project, gate, cases, step):
    if cases:
        project.recorded([True] * cases + [False], gate=gate).run(out="main")
    outputs = [bool(cases) or "missing_baseline" in gate] * 3
    run = project.recorded(outputs, gate=gate).run(*["--baseline", "main"] * bool(cases)).exits(1, step)
    assert "Bring the figure" not in run.summary


def test_the_command_for_the_failing_cases_fails_too_and_keeps_the_baseline(project):
    project.recorded([True] * 4, gate={"max_regression": 0.05}).run()
    project.recorded([True] * 2 + [False] * 2, gate={"max_regression": 0.05})
    against = ("--baseline", "evalgate-out/default")
    [command] = [line for line in project.run(*against).summary.splitlines() if line.startswith("evalgate ")]
    assert "max_regression" in project.evalgate(*command.split()[1:]).exits(1).rules
    project.run("--id", "c0").exits(0)
    project.run(*against).exits(1, "2 cases regressed")
