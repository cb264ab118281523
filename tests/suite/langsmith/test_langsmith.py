import json

import pytest

from tests.helpers.langsmith_server import EXPERIMENT, LangSmith

pytestmark = pytest.mark.long

JUDGE = ("langsmith", "judge", "nightly", "--judge", "openai/j")


@pytest.fixture
def langsmith(project, request):
    with LangSmith(getattr(request, "param", 3)) as server:
        project.env |= server.variables
        yield server


def written(langsmith):
    own = (each for each in langsmith.feedback.values() if each["feedback_source"]["type"] == "model")
    return {each["run_id"]: each for each in own}


@pytest.mark.slow
@pytest.mark.parametrize("langsmith", [450], indirect=True)
def test_an_old_experiment_of_many_pages_is_judged_once(project, model, langsmith):
    limited, failed, empty, scored, corrected = langsmith.runs[:5]
    limited["error"], failed["error"], empty["outputs"] = "RateLimitError: 429", "KeyError: x", {}
    person = {"key": "correctness", "score": 0, "comment": "Too curt.", "feedback_source": {"type": "app"}}
    langsmith.add_feedback(person | {"run_id": scored["id"]})
    project.evalgate(*JUDGE).exits(0, "450 runs", "449 created", "correctness: mean 0.996")
    feedback = written(langsmith)
    assert limited["id"] not in feedback
    assert [
        (feedback[run["id"]]["score"], feedback[run["id"]]["comment"]) for run in (failed, empty, scored)
    ] == [
        (0, "Run failed: KeyError: x"),
        (0, "Empty output"),
        (1, "RUBRIC: Says a3 JUDGMENT: Because."),
    ]
    assert {each["session_id"] for each in feedback.values()} == {EXPERIMENT}
    assert sum("Too curt." in call.prompt for call in model.take_calls()) == 446

    feedback[corrected["id"]]["correction"] = {"score": 0.5}
    model.answer = lambda call: call.verdict(1)
    project.evalgate(*JUDGE).exits(0, "1 kept as corrected", "calibration: 2")
    assert len(langsmith.feedback) == 450
    assert (feedback[corrected["id"]]["score"], feedback[scored["id"]]["score"]) == (1, 0)


def test_a_dry_run_writes_nothing_and_a_lost_write_is_an_error(project, model, langsmith):
    project.evalgate(*JUDGE, "--dry-run").exits(0, "3 not written")
    langsmith.refuses_writes = True
    project.evalgate(*JUDGE).exits(2, "3 scores could not be written")
    assert not langsmith.feedback
    project.evalgate("langsmith", "judge", "weekly", "--judge", "openai/j").exits(2, "weekly")


def test_exported_files_need_no_server(project, model):
    with LangSmith(3) as exported:
        project.write("runs.jsonl", [*exported.runs, {"id": "child", "parent_run_id": "x"}])
        project.write("examples.json", json.dumps(exported.examples))
    arguments = ("runs.jsonl", "--examples", "examples.json", "--judge", "openai/j", "--dry-run")
    project.evalgate("langsmith", "judge", *arguments).exits(0, "3 runs: 3 judged")
    assert "Says a" in model.take_calls()[0].prompt
    assert (
        project.suite("examples.json", target={"langsmith": "runs.jsonl"}).run().exits(0).report["passed"]
        == 3
    )
    project.write("runs.jsonl", [{"error": "Auth", "message": "no key", "command": "runs list"}])
    project.run().exits(2, "langsmith-cli failed: no key")


def test_an_experiment_is_gated_like_any_suite(project, langsmith):
    project.write(
        "eval.yml", "target: {langsmith: nightly}\nscorers: [{type: exact_match}]\ngate: {max_regression: 0}"
    )
    project.run(out="base").exits(0)
    langsmith.runs[1]["outputs"] = {"output": "wrong"}
    assert project.run("--baseline", "base").exits(1).verdict["regressed"] == [langsmith.examples[1]["id"]]


def test_runs_are_graded_against_the_examples_as_they_were(project, langsmith):
    langsmith.edited_examples = [each | {"outputs": {"answer": "edited"}} for each in langsmith.examples]
    project.write("eval.yml", "target: {langsmith: nightly}\nscorers: [{type: exact_match}]\n")
    project.run().exits(0)


@pytest.mark.parametrize("langsmith", [1200], indirect=True)
def test_runs_come_in_large_pages_and_a_rate_limit_is_waited_out(project, langsmith):
    langsmith.largest_page, langsmith.refusals = 1000, 7
    project.write("eval.yml", "target: {langsmith: nightly}\nscorers: [{type: exact_match}]\n")
    assert project.run().exits(0).report["total"] == 1200
    assert sum(request.path.endswith("runs/query") for request in langsmith.requests) == 2 + 7
