import json

import pytest

from tests.helpers.project import numbered

pytestmark = pytest.mark.long

LIMIT = {"max_regression": 0.05}
BOTH = [{"type": "exact_match"}, {"type": "regex", "pattern": "."}]


def test_added_removed_and_edited_cases_are_listed_and_bring_no_gain(project):
    project.recorded([True, True, False, False], gate=LIMIT).run(out="base")
    cases = [
        *numbered(2),
        {"id": "c2", "input": "c2", "expected": "no"},
        {"id": "new", "input": "x", "expected": "x"},
    ]
    run = project.recorded([True] * 4, cases, gate=LIMIT).run("--baseline", "base").exits(0)
    listed = {key: run.verdict[key] for key in ("regression", "improved", "added", "removed", "changed")}
    assert listed == {"regression": 0, "improved": [], "added": ["new"], "removed": ["c3"], "changed": ["c2"]}
    assert "1 case removed: c3" in run.summary


@pytest.mark.parametrize(
    "change", ["scorers.0.weight=9", "threshold=0.2", "scorers.1.pattern=c", "scorers.0.required=true"]
)
def test_a_change_to_the_scoring_is_applied_to_the_baseline_too(project, change):
    project.recorded([True, False], scorers=BOTH, gate=LIMIT).run(out="base")
    run = project.run("--baseline", "base", "--set", change).exits(0, "baseline")
    assert (run.verdict["regression"], run.verdict["regressed"], run.verdict["improved"]) == (0, [], [])


def test_a_swapped_judge_scores_the_baseline_again_and_hides_no_regression(project, model):
    model.answer = lambda call: call.verdict(2 if call.body["model"] == "kind" and call.graded != "no" else 1)
    judged = {"scorers": [{"type": "correctness"}], "gate": LIMIT}
    project.recorded([True, True], judge="openai/harsh", **judged).run(out="base")
    model.take_calls()
    run = project.recorded([True, False], judge="openai/kind", **judged).run("--baseline", "base").exits(1)
    assert (run.verdict["regressed"], run.verdict["improved"], len(model.requests)) == (["c1"], [], 3)
    assert "was edited, or its judge" in run.summary
    assert (
        project.evalgate("gate", run.folder, "--baseline", "base", out="again").exits(1).verdict
        == run.verdict
    )


def test_an_edit_to_a_scorers_code_is_noticed_and_one_to_its_neighbour_is_not(project):
    app = "def answer(text):\n    return text\ndef check(output, case):\n    return 0.5\n"
    project.suite(app=app, scorers=[{"type": "python", "function": "app:check"}], gate=LIMIT).run(out="base")
    project.edit("app.py", "return text", "return text + '!'")
    assert project.run("--baseline", "base").verdict["weakened"] == []
    project.edit("app.py", "0.5", "1.0")
    verdict = project.run("--baseline", "base").verdict
    assert (verdict["weakened"], verdict["regression"]) == (["the scorer python was edited"], 0)


def test_a_scorer_that_needs_the_old_folder_is_left_out_of_both_sides(project):
    settings = {"target": {"command": "cat", "isolation": "cleanroom"}, "gate": LIMIT}
    project.suite(**settings).run(out="base")
    project.suite(scorers=[{"type": "exact_match"}, {"type": "command", "command": "false"}], **settings)
    assert project.run("--baseline", "base").exits(0, "could not be scored again").verdict["regression"] == 0


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ("gate.min_pass_rate=0.1", "min_pass_rate went from 0.5 to 0.1"),
        ("gate.max_regression=", "max_regression of 0.05 was removed"),
        ("gate.protect=false", "protect was switched off"),
        ("gate.max_skipped=0.5", "max_skipped went from"),
        ("gate.tags.a={warn: true}", "tags.a now only warns"),
        ("gate.tags.a={max_regression: 0.9}", "tags.a.max_regression went from"),
        ("threshold=0.1", "threshold went from"),
        ("scorers=[{type: exact_match}]", "regex was removed"),
        ("cases=[{id: c0, input: c0, expected: c0, tags: a}]", "1 case removed"),
    ],
)
def test_a_protected_suite_cannot_be_weakened_until_that_is_accepted(project, change, said):
    gate = LIMIT | {"min_pass_rate": 0.5, "protect": True, "tags": {"*": LIMIT}}
    project.recorded([True, True], numbered(2, tags=["a"]), scorers=BOTH, gate=gate).run(out="base")
    run = project.run("--baseline", "base", "--set", change).exits(1, said)
    assert run.rules[-1] == "protect"
    assert "accepted" in project.run("--baseline", "base", "--set", change, "--accept").exits(0).summary


def test_a_stricter_suite_is_no_weakening(project):
    project.recorded([True], gate=LIMIT | {"protect": True}).run(out="base")
    project.recorded(
        [True, True], scorers=BOTH, gate={"max_regression": 0, "min_pass_rate": 1, "protect": True}
    )
    assert project.run("--baseline", "base").exits(0).verdict["weakened"] == []


def test_a_corrupt_or_unrelated_baseline_is_no_silent_pass(project):
    base = project.recorded([True], gate=LIMIT | {"missing_baseline": "fail"}).run(out="base")
    project.write("cut.json", base.text("report.json")[:-30])
    project.run("--baseline", "cut.json").exits(2, "cut.json is damaged")
    project.run("--baseline", "nowhere").exits(2, "cannot be read")
    project.recorded(
        [True], [{"id": "x", "input": "x", "expected": "x"}], gate=LIMIT | {"missing_baseline": "fail"}
    )
    assert project.run("--baseline", "base").exits(1, "needs a look").rules == ["gaps"]


def test_the_trend_is_drawn_on_paired_cases(project):
    project.recorded([True] * 29 + [False] * 21, gate=LIMIT).run()
    for outputs in ([True] * 29, [True] * 28 + [False]):
        run = project.recorded(outputs, gate=LIMIT).run("--baseline", "evalgate-out/default").exits(0)
    assert "▆▆▁ 1.000 → 0.966" in run.summary


def test_a_new_scorer_that_fails_on_old_outputs_hides_no_regression(project):
    project.recorded([True], gate=LIMIT).run(out="base")
    project.write("checks.py", "import json\ndef parses(output, case):\n    return bool(json.loads(output))")
    scorers = [{"type": "python", "function": "checks:parses"}, {"type": "exact_match"}]
    run = project.recorded([{"output": "[1]"}], scorers=scorers, gate=LIMIT).run("--baseline", "base")
    assert run.exits(1, "could not be scored again with python").verdict["regression"] == 1


def test_a_change_to_a_scorers_data_is_an_edit(project):
    project.write("checks.py", "OK = ['c0']\ndef known(output, case):\n    return output in OK\n")
    project.suite(scorers=[{"type": "python", "function": "checks:known"}], gate=LIMIT).run(out="base")
    project.edit("checks.py", "def known", "OK.append('no')\ndef known")
    assert project.run("--baseline", "base").verdict["weakened"] == ["the scorer python was edited"]


def test_a_new_format_of_output_is_no_gain(project):
    project.recorded([True, True], gate=LIMIT).run(out="base")
    outputs, scorers = (
        [{"output": "So: c0"}, {"output": "So: no"}],
        [{"type": "exact_match", "extract": "So: (.*)"}],
    )
    run = project.recorded(outputs, scorers=scorers, gate=LIMIT).run("--baseline", "base").exits(1)
    assert (run.verdict["regressed"], run.verdict["improved"]) == (["c1"], [])


def test_an_output_that_did_not_change_is_scored_by_the_new_extract_alone(project):
    project.recorded([True, True], gate=LIMIT).run(out="base")
    run = project.run("--baseline", "base", "--set", "scorers.0.extract=(c1|0)").exits(0)
    assert (run.result["score"], run.verdict["regression"]) == (0, 0)


def test_a_baseline_that_todays_judge_could_not_score_is_no_gain(project, model):
    project.recorded([True] * 4, gate=LIMIT).run(out="base")
    model.answer = lambda call: (
        "Busy." if call.graded == "c0" else call.verdict(1 if call.graded == "no" else 2)
    )
    project.recorded([False] + [True] * 3, scorers=[{"type": "correctness", "judge": "openai/j"}], gate=LIMIT)
    project.run("--baseline", "base").exits(3, "the drop could be up to 0.250")


def test_a_corrected_scorer_is_no_regression_no_gain_and_no_weakening(project):
    gate = LIMIT | {"protect": True}
    stored = project.recorded([True, True, False], gate=gate).run(out="base").report
    stored["scorers"]["exact_match"]["revision"] -= 1
    for result, wrongly in zip(stored["results"], (0, 1, 1), strict=True):
        result["trials"][0]["scores"]["exact_match"] = wrongly
    project.write("old.json", json.dumps(stored))
    for run in (
        project.run("--baseline", "old.json"),
        project.evalgate("gate", "base", "--baseline", "old.json"),
    ):
        verdict = run.exits(0).verdict
        assert (verdict["regression"], verdict["regressed"] + verdict["improved"] + verdict["weakened"]) == (
            0,
            [],
        )
    project.recorded([False, True, False], gate=gate).run("--baseline", "old.json").exits(1, "scored again")


@pytest.mark.parametrize("depends_on", ["data/right.txt", ["data/*.txt"], ["data"]])
def test_depends_on_makes_a_change_to_a_scorers_file_an_edit(project, depends_on):
    project.write("checks.py", "def known(output, case):\n    return output in open('data/right.txt').read()")
    scorers = [{"type": "python", "function": "checks:known", "depends_on": depends_on}]
    project.recorded([True], scorers=scorers, gate=LIMIT | {"protect": True}).run().exits(
        2, "eval.yml:", "no file matches"
    )
    project.write("data/right.txt", "c0")
    project.run(out="base").exits(0)
    project.write("data/right.txt", "c0 no")
    project.recorded([False], scorers=scorers, gate=LIMIT | {"protect": True})
    assert project.run("--baseline", "base").exits(1).rules == ["gaps", "protect"]


def test_a_masked_output_that_cannot_be_scored_again_still_shows_its_drop(project):
    project.env["API_KEY"] = "c0-secret-123"
    cases = [{"id": "a", "input": "q", "expected": "c0-secret-123"}, *numbered(2)]
    project.recorded([True] * 3, cases, gate={"max_regression": 0}).run(out="base").exits(0)
    stricter = [{"type": "exact_match", "case_sensitive": True}]
    project.recorded([False, True, True], cases, scorers=stricter, gate={"max_regression": 0})
    project.run("--baseline", "base").exits(1, "quality regressed")


@pytest.mark.parametrize(
    ("scorer", "was", "now", "code"), [("includes", "Cusco", "Cusco", 0), ("exact_match", "Lima", "Cusco", 1)]
)
def test_a_mapping_that_the_baseline_scored_whole_is_taken_apart_first(project, scorer, was, now, code):
    cases = [{"id": "a", "input": "q", "expected": "Lima"}, *numbered(1)]
    whole = {"output": was, "context": ["Lima is the capital"]}
    settings = {"scorers": [{"type": scorer}], "gate": {"max_regression": 0}}
    project.recorded([{"output": whole}, True], cases, **settings).run(out="base").exits(0)
    app = f"def answer(text):\n    return {whole | {'output': now}} if text == 'q' else text"
    project.suite(cases, app, **settings).run("--baseline", "base").exits(code)


def test_scores_that_were_given_again_apply_to_no_other_baseline(project):
    project.recorded([True, True], gate=LIMIT).run(out="good")
    project.recorded([False, False], gate=LIMIT).run(out="bad")
    both = [{"type": "exact_match"}, {"type": "includes"}]
    run = project.recorded([False, False], scorers=both, gate=LIMIT).run("--baseline", "bad", out="new")
    assert list(run.stats["rescored"]) == ["c0", "c1"]
    regated = project.evalgate("gate", "new", "--baseline", "good", out="again").exits(1)
    assert regated.verdict["regressed"] == ["c0", "c1"]
