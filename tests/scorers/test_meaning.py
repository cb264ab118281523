"""Scores that once said more than they should, each beside its ordinary neighbour."""

import pytest

from tests.helpers.model_server import Says
from tests.helpers.project import ECHO, numbered
from tests.helpers.scoring import result_of

JUDGED = {"judge": "openai/j"}


@pytest.mark.parametrize(
    ("expected", "output", "score"),
    [
        *[("2 working days", text, 0) for text in ("12 working days", "1.2 working days")],
        *[("5", text, 0) for text in ("50", "5.5", "5,000")],
        *[("5", text, 1) for text in ("$5.", "5kg", "4, 5, 6")],
        ("no", "order now", 0),
        ("no", "Now? No.", 1),
        ("can", "I can't", 0),
        ("Bob", "Bob's", 1),
        ("valid", "invalid", 0),
        ("ticket", "Two tickets", 1),
        ("café", "Cafés", 1),
        ("北京", "我在北京工作", 1),
        ("GPU", "这个GPU很快", 1),
        ("서울", "서울입니다", 1),
        ("(a)", "pick(a)", 1),
    ],
)
def test_includes_finds_words_and_numbers(expected, output, score):
    assert result_of({"type": "includes"}, output, expected).score == score
    assert result_of({"type": "includes", "anywhere": True}, output, expected).score == 1
    assert result_of({"type": "includes", "negate": True}, output, expected).score == 0


def test_promptfoos_contains_stays_a_substring(project):
    project.write("tests.csv", "q,__expected\ninvalid,contains:valid\n")
    project.suite("tests.csv", "def answer(variables):\n    return variables['q']", scorers=[]).run().exits(0)


@pytest.mark.parametrize(
    ("scorer", "output", "expected", "score"),
    [
        ({"type": "json_field", "field": "phone"}, '{"phone": null}', {"name": "Ada", "phone": None}, 1),
        ({"type": "json_field", "field": "phone"}, '{"phone": ""}', {"name": "Ada", "phone": None}, 0),
        ({"type": "json_field", "field": "phone"}, '{"phone": null}', {"name": "Ada"}, 0),
        ({"type": "exact_match"}, ["a", "b"], ["a", "b"], 1),
        ({"type": "exact_match"}, "b", ["a", "b"], 1),
        ({"type": "exact_match"}, ["b", "a"], ["a", "b"], 0),
        ({"type": "number"}, "12 500 kr", 12500, 1),
        ({"type": "number"}, "125 500,50 kr", 125500.5, 1),
        ({"type": "number"}, "100 200", 200, 1),
        ({"type": "json_schema", "schema": {"format": "date"}}, '"soon"', None, 0),
        ({"type": "json_schema", "schema": {"format": "date"}, "formats": False}, '"soon"', None, 1),
        ({"type": "json_schema", "schema": {"format": "our-own"}}, '"soon"', None, 1),
    ],
)
def test_structured_answers_and_numbers(scorer, output, expected, score):
    assert result_of(scorer, output, expected).score == score


def test_a_score_above_the_scale_is_never_full_marks(project):
    app = ECHO + "def nine(output, case):\n    return 9\n"
    project.suite(app=app, scorers=[{"type": "python", "function": "app:nine"}]).run().exits(
        2, "`out_of: 10`"
    )
    assert project.run("--set", "scorers.0.out_of=10").exits(0).result["score"] == 0.9
    assert result_of(lambda output, case: 1.000001, "a").score == 1


def test_a_judges_grade_above_the_scale_is_unusable(project, model):
    model.answer = lambda call: call.verdict(9)
    assert (
        project.suite(scorers=[{"type": "correctness"}], **JUDGED).run().exits(3).result["trials"][0]["fault"]
        == "unjudged"
    )


def test_a_mapping_without_an_output_is_not_searched_whole(project):
    app = "def answer(text):\n    return {'sources': ['c0'], 'answer': 'I do not know'}\n"
    project.suite(app=app, scorers=[{"type": "includes"}]).run().exits(2, "fields: {output: answer}")
    project.run("--set", "target.fields.output=answer").exits(1)
    project.run("--set", "target.fields.output='@'").exits(0)
    project.run("--set", "scorers=[{type: is_json}]").exits(0)


@pytest.mark.parametrize(("error", "status"), [(None, "passed"), ("boom", "error")])
def test_output_and_error_count_whatever_else_a_mapping_has(error, status):
    assert (
        result_of({"type": "exact_match"}, {"output": "a", "error": error, "latency": 1}, "a").status
        == status
    )


def test_of_returned_messages_the_assistants_new_text_is_the_answer(project):
    app = """
        def answer(messages):
            seen = messages[1]["content"] if len(messages) > 1 else "none"
            return messages + [{"role": "assistant", "content": text} for text in ("Hi.", seen)]
    """
    run = project.suite([{"turns": ["a", "b"], "expected": "Hi.\nHi.\nnone"}], app).run().exits(0)
    assert run.result["trials"][0]["messages"][1]["content"] == "Hi.\nnone"


@pytest.mark.parametrize(
    ("source", "status"), [("1 / 0", "error"), ("assert False", "passed"), ("exit(1)", "passed")]
)
def test_a_negated_command_that_crashes_is_an_error(project, source, status):
    project.write("check.py", source)
    scorers = [{"type": "command", "command": ["python", "check.py"], "negate": True}]
    assert project.suite(scorers=scorers).run().statuses == [status]


@pytest.mark.parametrize(
    ("source", "status"),
    [("import helper", "error"), ("import sys; sys.path.append('.'); import solution", "failed")],
)
def test_a_cleanrooms_scorer_that_lacks_its_helper_is_an_error(project, source, status):
    project.write("check.py", source)
    scorers, target = (
        [{"type": "command", "command": ["python", "check.py"]}],
        {"command": "cat", "isolation": "cleanroom"},
    )
    assert project.suite(target=target, scorers=scorers).run().statuses == [status]


def test_a_question_without_a_right_document_is_left_out_of_retrieval(project):
    cases = [case | {"expected_ids": ids} for case, ids in zip(numbered(2), (["d1"], []), strict=True)]
    rows = [{"output": f"c{n}", "context": [{"id": "d1"}]} for n in range(2)]
    project.recorded(rows, cases, scorers=[{"type": "retrieval"}, {"type": "includes"}]).run(
        out="main"
    ).exits(0)
    assert [[*each["scores"]] for each in project.run("--baseline", "main").exits(0).results] == [
        ["recall", "includes"],
        ["includes"],
    ]
    assert project.run("--set", "scorers=[{type: retrieval}]").exits(0, "left out: c1").report["total"] == 1


def test_each_of_mt_benchs_references_goes_with_its_turn(project):
    cases = [
        {"turns": ["a", "b"], "reference": references} for references in (["a", "b"], ["b", "a"], ["", "b"])
    ]
    run = project.suite(cases, "def answer(messages):\n    return messages[-1]['content']").run()
    assert [result["score"] for result in run.results] == [1, 0, 1]


def test_a_judge_sees_every_turns_context_and_each_calls_result(project, model):
    app = (
        "def answer(messages):\n    return {'output': 'ok', 'context': "
        "['passage ' + messages[-1]['content']]}"
    )
    project.suite([{"turns": ["one", "two"]}], app, scorers=[{"type": "faithfulness"}], **JUDGED).run().exits(
        0
    )
    assert "[1] passage one\n\n[2] passage two" in model.take_calls()[0].prompt
    row = {"output": "Saved.", "tool_calls": [{"name": "write_note", "arguments": {}, "result": "disk full"}]}
    project.recorded([row], scorers=[{"type": "correctness"}], **JUDGED).run().exits(0)
    assert "write_note {} → disk full" in model.take_calls()[0].prompt


@pytest.mark.parametrize(("made", "code"), [(["look_up", "delete"], 1), (["look_up"], 0)])
def test_a_call_that_the_gateway_saw_counts(project, model, made, code):
    app = """
        import json, os, urllib.request
        def answer(text):
            body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
            urllib.request.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body)
            return {"output": "Done.", "tool_calls": [{"name": "look_up"}]}
    """
    model.answer = lambda call: Says(calls=[(name, {}) for name in made])
    scorers = [{"type": "tool_calls", "forbidden": ["delete"], "max_calls": 1}]
    project.suite(app=app, target={"python": "app:answer", "record": True}, scorers=scorers).run().exits(code)


def test_a_table_from_pandas_in_a_markdown_fence(project):
    project.write("cases.csv", "```csv\ninput,expected,tags,metadata\na,a,['x'],{'page': 3}\n```\n")
    assert [result["tags"] for result in project.suite("cases.csv").run().exits(0).results] == [["x"]]
    project.edit("cases.csv", "3}", "}")
    project.run().exits(2, "cases.csv:3: in `metadata`")


@pytest.mark.parametrize("first", [0, 1])
def test_every_trial_in_a_file_of_outputs_counts(project, first):
    project.recorded([True]).write(
        "outputs.jsonl", [{"id": "c0", "trial": first + n, "output": f"c{n}"} for n in range(4)]
    )
    assert project.run().exits(1).result["score"] == 0.25
    assert project.run("--set", "max_repeats=2").result["score"] == 0.5


@pytest.mark.parametrize("in_git", [False, True])
def test_a_file_that_a_scorer_opens_is_part_of_it(project, in_git):
    app = """
        PROMPT = open("prompt.txt").read()
        def answer(text):
            open("last.txt", "w").write(PROMPT)
            return text + PROMPT
        def known(output, case):
            open("last.txt").read()
            return output in open(f"right/{case.id}.txt").read().split()
    """
    project.write("prompt.txt", "a")
    project.write("right/c0.txt", "c0a c0b")
    project.suite(
        app=app,
        scorers=[{"type": "python", "function": "app:known"}],
        gate={"max_regression": 0, "protect": True},
    )
    assert not in_git or project.commit()
    assert [*project.run(out="main").exits(0).report["scorer_files"]["python"]] == ["right/c0.txt"]
    project.write("prompt.txt", "b")
    project.run("--baseline", "main").exits(0)
    project.write("right/c0.txt", "c0a c0b wrong")
    project.run("--baseline", "main").exits(1, "the scorer python was edited")
    project.run(out="alone")
    project.evalgate("gate", "alone", "--baseline", "main", out="again").exits(1, "was edited")
