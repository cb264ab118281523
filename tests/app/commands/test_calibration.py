import csv
import json

import pytest

LABELS = "input,output,score,judged\nq1,good,1,1\nq2,good,1,1\nq3,bad,0,0\nq4,good but wrong,0,1\n"


def test_a_judge_is_run_over_the_labels(project, model):
    model.answer = lambda call: call.verdict(2 if "good" in call.graded else 1, "Sounds right.")
    project.write("labels.csv", LABELS)
    arguments = ("calibrate", "labels.csv", "--judge", "openai/j", "--min-kappa")
    project.evalgate(*arguments, "0.5").exits(
        0, "75.00%", "0.5000", "labels.csv:5: people 0, judge 1", "Sounds right."
    )
    project.evalgate(*arguments, "0.6").exits(1)


def test_a_label_is_never_its_own_example(project, model):
    project.write("labels.csv", LABELS)
    project.suite(scorers=[{"type": "correctness", "judge": "openai/j"}], corrections="labels.csv")
    project.evalgate("calibrate", "labels.csv").exits(0)
    assert [call.prompt.count("A person graded") for call in model.take_calls()] == [3] * 4


def test_what_is_missing_is_named(project):
    project.write("labels.csv", LABELS)
    project.evalgate("calibrate", "labels.csv").exits(2, "There is no judge")
    project.evalgate("calibrate", "labels.csv", "--recorded", "jugded").exits(2, "judged")


def test_gpt4_against_people_on_nq301(project, data):
    columns = "output=answer,expected=gold,score=human"
    run = project.evalgate(
        "calibrate", data / "nq301/labels.jsonl", "--columns", columns, "--recorded", "gpt4", "--json"
    )
    result = json.loads(run.exits(0).stdout)
    assert (result["agreement"], result["kappa"]) == pytest.approx((0.8480, 0.6951), abs=5e-5)
    assert [cell["count"] for cell in result["confusion"]] == [582, 89, 137, 679]


JUDGED = ["correctness", "rubric", "conciseness", "faithfulness", "context_recall"]
RETRIEVING = """
def answer(given):
    calls = [{"name": "look", "arguments": {"n": 1}, "result": "x" * 40_000}]
    return {"output": "- Yes ", "context": [{"id": "d", "text": "It is so."}], "tool_calls": calls}
"""


@pytest.mark.long
@pytest.mark.parametrize("app", [RETRIEVING, "def answer(given):\n    return 'Yes'"], ids=["rich", "plain"])
def test_each_judge_is_asked_about_a_label_just_as_the_gate_asked_it(project, model, app):
    names = JUDGED if app == RETRIEVING else JUDGED[:3]
    scorers = [
        {"type": name} | ({"criteria": [{"name": "tone"}]} if name == "rubric" else {}) for name in names
    ]
    cases = [
        {"input": "Is it?", "expected": "Yes"},
        {"input": {"q": "Is it so?"}, "expected": ["Yes", "Ja"], "rubric": "Says yes."},
        {"turns": ["Hi", "Is it?"], "expected": "Yes"},
    ]
    project.suite(cases, app, scorers=scorers, judge="openai/j", cache="off").run()
    asked = {call.prompt for call in model.take_calls()}
    project.evalgate("label").exits(0)
    with (project.path / "labels.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = [row | {"score": 1} for row in csv.DictReader(file)]
    with (project.path / "done.csv").open("w", newline="") as file:
        csv.writer(file).writerows([[*rows[0]], *(row.values() for row in rows)])
    for name in names:
        project.evalgate("calibrate", "done.csv", "--scorer", name).exits(0, "Compared: 3")
    assert {call.prompt for call in model.take_calls()} == asked
