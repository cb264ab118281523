import json

import pytest
import yaml

SEARCH = "def answer(text):\n    return {'output': text, 'context': [{'id': text[:2], 'text': 't'}]}"
CALLS = """
    def answer(given, case):
        text = given if isinstance(given, str) else given[-1]["content"]
        calls = [{"name": "find", "arguments": {"what": text}}] if text != "bye" else []
        return {"output": text + case["metadata"].get("state", {}).get("mood", ""), "tool_calls": calls}
"""


def test_a_column_of_ids_may_name_documents_and_each_hint_leads_on(project):
    project.write("q.csv", "id,question\nd1,d1 one?\nd1,d1 two?\nd2,d3 three?\n")
    project.suite("q.csv", SEARCH, scorers=[{"type": "retrieval"}]).run().exits(2, "{expected_ids: id}")
    cases = {"path": "q.csv", "columns": {"expected_ids": "id"}}
    run = project.suite(cases, SEARCH, scorers=[{"type": "retrieval"}]).run().exits(1)
    assert run.statuses == ["passed", "passed", "failed"]


def test_columns_map_calls_and_turns(project):
    project.write("q.csv", 'script,wanted\n"[""hi"", ""bye""]",find\n')
    cases = {"path": "q.csv", "columns": {"turns": "script", "expected_calls": "wanted"}}
    assert (
        project.suite(cases, CALLS, scorers=[{"type": "tool_calls"}]).run().exits(0).result["output"] == "bye"
    )


def test_a_name_is_the_id_unless_it_repeats(project):
    cases = [{"name": name, "input": f"q{n}", "expected": f"q{n}"} for n, name in enumerate("abb")]
    assert [len(each["id"]) for each in project.suite(cases).run().exits(0).results] == [1, 12, 12]


@pytest.mark.parametrize(
    "columns", [("nl", "sql"), ("user_question", "query"), ("question", "query"), ("a", "b")]
)
def test_no_hint_takes_the_answer_for_the_input(project, columns):
    row = dict(
        zip(columns, ["Count the users", "SELECT COUNT(*) FROM users WHERE deleted_at IS NULL"], strict=True)
    )
    project.suite([row]).run().exits(2, f"{{input: {columns[0]}}}")


def test_sql_may_be_the_input(project):
    project.suite([{"query": "SELECT a FROM b", "expected": "SELECT a FROM b", "db": "x"}]).run().exits(0)


@pytest.mark.parametrize(
    ("evaluator", "right", "wrong"),
    [
        ("EqualsExpected", "Yes", "yes"),
        ({"Equals": "a"}, "a", "ab"),
        ({"Equals": {"value": {"a": 1}}}, {"a": 1}, {"a": 2}),
        ({"Contains": "ell"}, "hello", "HELLO"),
        ({"Contains": {"value": "ell", "case_sensitive": False}}, "HELLO", "bye"),
        ({"Contains": {"value": {"a": 1}}}, {"a": 1, "b": 2}, {"b": 1}),
        ({"IsInstance": "dict"}, {"a": 1}, '{"a": 1}'),
        ({"IsInstance": "str"}, "[1] says so", [1]),
        ({"Contains": "cat"}, ["cat"], ["category"]),
        ("EqualsExpected", {"a": "yes"}, {"a": "YES"}),
    ],
)
def test_the_evaluators_of_pydantic_evals_are_applied(project, evaluator, right, wrong):
    cases = [
        {"name": name, "inputs": it, "expected_output": right} for name, it in [("r", right), ("w", wrong)]
    ]
    project.write("set.yaml", yaml.safe_dump({"cases": cases, "evaluators": [evaluator]}))
    run = project.suite("set.yaml", scorers=[]).run().exits(1)
    assert {each["id"]: each["status"] for each in run.results} == {"r": "passed", "w": "failed"}


@pytest.mark.parametrize(
    ("row", "column"),
    [({"evaluators": [{"MaxDuration": 2}]}, "evaluators"), ({"must_contain": "x"}, "must_contain")],
)
def test_a_check_that_cannot_be_applied_is_an_error_with_a_way_out(project, row, column):
    project.suite([{"input": "a", "expected": "a"} | row]).run().exits(2, f"{{metadata: [{column}]}}")
    project.suite({"path": "cases.jsonl", "columns": {"metadata": [column]}}).run().exits(0)


def test_checks_above_the_cases_are_not_dropped(project):
    project.write("set.yaml", "checks: [polite]\ncases: [{input: a, expected: a}]")
    project.suite("set.yaml").run().exits(2, "its `checks` cannot be applied")


def said(text, what=None):
    content = {"parts": [{"text": text}]}
    calls = [{"id": "adk-1", "name": "find", "args": {"what": what}}] if what else []
    return {"userContent": content, "final_response": content, "intermediate_data": {"tool_uses": calls}}


def test_adks_eval_sets_in_each_form(project):
    old = {
        "query": "a",
        "reference": "a",
        "expected_tool_use": [{"tool_name": "find", "tool_input": {"what": "a"}}],
    }
    event = {"content": {"parts": [{"function_call": {"name": "find", "args": {"what": "e"}}}]}}
    cases = [
        {"eval_id": "talk", "conversation": [said("b", "b"), said("bye")]},
        {"eval_id": "too early", "conversation": [said("b"), said("bye", "b")]},
        {"eval_id": "other call", "conversation": [said("c", "d")]},
        {"eval_id": "state", "conversation": [said("bye")], "session_input": {"state": {"mood": "!"}}},
        {
            "eval_id": "events",
            "conversation": [said("e") | {"intermediate_data": {"invocation_events": [event]}}],
        },
    ]
    project.write("a.json", json.dumps([old]))
    project.write("b.json", json.dumps([{"name": "older", "data": [old, old]}]))
    project.write("c.json", json.dumps({"eval_set_id": "s", "eval_cases": cases}))
    project.suite("?.json", CALLS).run().exits(2, "Add `{type: tool_calls}`")
    run = (
        project.suite("?.json", CALLS, scorers=[{"type": "exact_match"}, {"type": "tool_calls"}])
        .run()
        .exits(1)
    )
    assert [each["id"] for each in run.results if each["status"] != "passed"] == [
        "too early",
        "other call",
        "state",
    ]
    assert len(run.results) == 7
    project.write("c.json", json.dumps({"eval_cases": [{"eval_id": "x", "conversation": [7]}]}))
    project.run().exits(2, "c.json, item 1")


@pytest.mark.parametrize("turns", [1, 2])
def test_an_adk_turn_without_the_users_text_is_named(project, turns):
    said = [{"user_content": {"parts": [{"text": text}]}} for text in ("hi", "")][-turns:]
    project.write("a.evalset.json", json.dumps({"eval_cases": [{"eval_id": "a", "conversation": said}]}))
    project.suite("a.evalset.json").run().exits(2, f"item 1: turn {turns} has no text from the user")
