"""A pass that rests on the change's own edits is none, and an ordinary edit needs no label."""

import json

import pytest

from tests.helpers.project import numbered

LIMIT = {"max_regression": 0.05}
DROP = [False] * 5 + [True] * 15


@pytest.fixture
def main(project):
    project.recorded([True] * 20, gate=LIMIT).run(out="main").exits(0)
    return "--baseline", "main"


def edited(total, among, **fields):
    return [case | fields if n < among else case for n, case in enumerate(numbered(total))]


SAME_CASES = {
    "renamed": [case | {"id": f"new-{case['id']}"} for case in numbered(20)],
    "renumbered": [case | {"id": f"c{(n + 1) % 20}"} for n, case in enumerate(numbered(20))],
    "a column": numbered(20, owner="billing"),
    "a note": edited(20, 5, note="flaky"),
    "tags": edited(20, 5, tags=["hard"]),
}


@pytest.mark.parametrize("cases", SAME_CASES.values(), ids=SAME_CASES)
def test_cases_stay_paired_across_a_harmless_edit(project, main, cases):
    run = project.recorded(DROP, cases, gate=LIMIT).run(*main).exits(1, "quality regressed")
    assert (run.verdict["regression"], run.verdict["gaps"]) == (0.25, [])
    project.recorded([True] * 20, cases, gate=LIMIT).run(*main).exits(0, "quality held")


@pytest.mark.parametrize(
    ("outputs", "cases", "why"),
    [
        ([True] * 20, edited(20, 8, expected="wrong"), "expected edited"),
        ([True] * 20, edited(20, 8, input="easier"), "input edited"),
        ([True] * 12, numbered(20)[8:], "removed"),
    ],
)
def test_gaps_that_could_hide_a_drop_need_a_look(project, main, outputs, cases, why):
    run = project.recorded(outputs, cases, gate=LIMIT).run(*main).exits(1, "needs a look")
    assert (run.rules, run.verdict["gaps"]) == (["gaps"], [{"id": f"c{n}", "why": why} for n in range(8)])
    assert "regress" not in run.summary.replace("max_regression", "")
    assert "`c7`" in run.summary
    assert "accept them with `--accept`" in run.summary
    project.run(*main, "--accept").exits(0)


def test_a_scorer_that_is_removed_beside_a_drop_needs_a_look(project):
    easy = {"type": "regex", "pattern": "."}
    project.recorded([True] * 20, scorers=[{"type": "exact_match"}, easy], gate=LIMIT).run(out="main")
    assert project.recorded(DROP, scorers=[easy], gate=LIMIT).run("--baseline", "main").rules == ["gaps"]
    project.recorded([True] * 20, scorers=[easy], gate=LIMIT).run("--baseline", "main").exits(0)


@pytest.mark.parametrize(
    "eased",
    [
        LIMIT | {"warn": True},
        {"max_regression": 0.5},
        {"min_pass_rate": 0.1},
        LIMIT | {"protect": False, "warn": True},
    ],
)
def test_a_change_is_held_to_the_baselines_rules(project, main, eased):
    assert "baseline_rules" in project.recorded(DROP, gate=eased).run(*main).exits(1).rules
    project.run(*main, "--accept").exits(0)
    project.recorded([True] * 20, gate=eased).run(*main).exits(0)


def test_a_lower_threshold_does_not_save_a_floor(project):
    settings = {"scorers": [{"type": "similarity"}], "gate": {"min_pass_rate": 1}}
    project.recorded([True], **settings).run(out="main")
    project.recorded([{"output": "c9"}], threshold=0.4, **settings)
    assert project.run("--baseline", "main").exits(1).rules == ["baseline_rules"]


def test_a_floor_that_main_misses_too_may_be_eased(project):
    project.recorded(DROP, gate={"min_pass_rate": 0.9}).run(out="main").exits(1)
    project.recorded(DROP, gate={"min_pass_rate": 0.5}).run("--baseline", "main").exits(0)
    project.recorded([False] * 9 + [True] * 11, gate={"min_pass_rate": 0.5}).run("--baseline", "main").exits(
        1
    )


def test_a_baseline_with_protect_false_lets_edits_pass(project):
    project.recorded([True] * 20, gate=LIMIT | {"protect": False}).run(out="main")
    project.recorded([False, True], gate={"max_regression": 0.5}).run("--baseline", "main").exits(0)


def test_ordinary_upkeep_needs_no_label(project):
    outputs = [{"output": "right after all"}] + [False] * 9 + [True] * 40
    project.recorded(outputs, gate=LIMIT).run(out="main")
    for new_outputs, cases in (
        (outputs + [False] * 30, numbered(80)),
        (outputs[:-1], numbered(49)),
        (outputs[10:], numbered(50)[10:]),
        (outputs, edited(50, 1, expected="right after all")),
    ):
        project.recorded(new_outputs, cases, gate=LIMIT).run("--baseline", "main").exits(0, "quality held")


def test_an_outage_leaves_gaps_that_are_inconclusive(project, main):
    project.recorded([{"error": "HTTP 502"}] * 2 + [True] * 18, gate=LIMIT | {"max_skipped": 0.5})
    assert project.run(*main).exits(3).verdict["gaps"][0] == {"id": "c0", "why": "skipped"}


@pytest.mark.long
def test_an_edited_scorer_in_a_cleanroom_is_compared_with_its_stored_scores(project):
    project.write("checks.py", "def right(output, case):\n    return output == case.expected\n")
    target = {"python": "app:answer", "isolation": "cleanroom"}
    project.suite(
        numbered(3), target=target, scorers=[{"type": "python", "function": "checks:right"}], gate=LIMIT
    )
    project.run(out="main").exits(0)
    project.edit("checks.py", "return output", "# Exact.\n    return output.strip()")
    project.run("--baseline", "main").exits(0, "quality held")
    project.edit("app.py", "return text", "return text if text == 'c0' else 'no'")
    project.run("--baseline", "main").exits(1, "quality regressed")


def test_an_edit_to_an_installed_scorer_is_seen(project):
    source = project.scratch / "shared_checks.py"
    source.write_text("def right(output, case):\n    return output == case.expected\n")
    project.env["PYTHONPATH"] = str(project.scratch)
    scorers = [{"type": "python", "function": "shared_checks:right"}]
    project.recorded([True], scorers=scorers, gate=LIMIT | {"protect": True}).run(out="main")
    project.run("--baseline", "main").exits(0)
    source.write_text("def right(output, case):\n    return True\n")
    project.run("--baseline", "main").exits(1, "the scorer python was edited")


def test_cases_that_failed_may_go_although_they_had_some_marks(project):
    settings = {"scorers": [{"type": "exact_match"}, {"type": "regex", "pattern": "."}], "gate": LIMIT}
    project.recorded(DROP, **settings).run(out="main")
    project.recorded(DROP[5:], numbered(20)[5:], **settings).run("--baseline", "main").exits(0)


@pytest.mark.parametrize("gate", [{"min_pass_rate": 0.9}, {"min_macro_f1": 0.9}, {}], ids=str)
def test_a_floor_that_main_misses_too_can_be_accepted_unless_the_change_is_worse(project, gate):
    def run(outputs, *options):
        return project.recorded(outputs, scorers=[{"type": "label"}], gate=gate).run(*options)

    run(DROP, "--out", "main").exits(1, "quality is below the bar")
    same = run(DROP, "--baseline", "main").exits(1, "main is below the bar", "accept this change")
    assert "Main is at fault" in same.summary
    run(DROP, "--baseline", "main", "--accept").exits(0)
    worse = run([False, *DROP[:-1]], "--baseline", "main", "--accept").exits(1)
    assert "at fault" not in worse.summary


def test_a_skills_own_files_are_under_test_although_a_case_lists_them(project):
    def run(*options):
        evals = [{"id": 1, "prompt": "a", "expected_output": "Hi", "files": ["SKILL.md", "evals/in.txt"]}]
        project.write("skill/evals/evals.json", json.dumps({"evals": evals}))
        settings = {"target": {"command": "cat SKILL.md in.txt"}, "scorers": [{"type": "includes"}]}
        project.suite("skill/evals/evals.json", **settings, gate=LIMIT | {"protect": True})
        return project.run(*options)

    project.write("skill/SKILL.md", "Hi there")
    project.write("skill/evals/in.txt", "one")
    run("--out", "main").exits(0)
    project.write("skill/SKILL.md", "Hi, there")
    run("--baseline", "main").exits(0, "quality held")
    project.write("skill/SKILL.md", "Bye")
    run("--baseline", "main").exits(1, "quality regressed")
    project.write("skill/SKILL.md", "Hi there")
    project.write("skill/evals/in.txt", "two")
    assert "protect" in run("--baseline", "main").exits(1).rules


@pytest.mark.parametrize("is_of_each_case", [False, True])
def test_the_comment_says_what_a_stricter_rubric_does_to_main(project, model, is_of_each_case):
    def run(rubric, *options, **gate):
        cases = numbered(20, **{"rubric": rubric} if is_of_each_case else {})
        scorer = (
            {"type": "correctness"}
            if is_of_each_case
            else {"type": "rubric", "criteria": [{"name": "tone", "description": rubric}]}
        )
        return project.suite(cases, scorers=[scorer], judge="openai/judge", gate=LIMIT | gate).run(*options)

    def judge(call):
        is_rejected = "Be strict" in json.dumps(call.body) and call.graded in ("c3", "c4")
        return call.verdict(1 if is_rejected else call.top_grade)

    model.answer = judge
    run("Be kind.", "--out", "main")
    run("Be kind.", "--out", "protected", protect=True)
    summary = run("Be strict.", "--baseline", "main").exits(0).summary
    assert "the baseline goes from 1.000 to 0.900. Cases that then fail: c3, c4." in summary
    assert "weaken" not in summary
    assert run("Be strict.", "--baseline", "protected", protect=True).exits(1).rules == ["protect"]
