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
