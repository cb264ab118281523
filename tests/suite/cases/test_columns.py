"""No column that looks like an answer, a check or a part of the input is dropped or guessed in silence."""

import json

import openpyxl
import pytest

from tests.helpers.project import REPOSITORY

pytestmark = pytest.mark.long

SEES = "def answer(text, case):\n    return {'input': text, 'metadata': case.metadata}"
MODEL = {"model": "openai/m"}
JUDGED = {"scorers": [{"type": "correctness", "judge": "openai/j"}]}


def test_an_old_answer_is_not_taken_for_the_truth(project):
    project.suite([{"question": "Capital?", "answer": "Cusco", "ground_truth": "Lima"}], SEES)
    project.run().exits(2, "answer, ground_truth could each be", "columns: {expected: ground_truth}")
    result = project.run("--set", "cases={path: cases.jsonl, columns: {expected: ground_truth}}").result
    assert (result["expected"], result["output"]["metadata"]) == ("Lima", {})


@pytest.mark.parametrize("column", ["ground_truth", "GroundTruth", "Expected Answer", "expectedOutput"])
def test_the_truth_is_read_in_any_spelling_and_stays_in_the_metadata(project, column):
    project.write(
        "checks.py", f"def kept(output, case):\n    return case.metadata['{column}'] == case.expected"
    )
    project.suite(
        [{"input": "Capital?", column: "Lima"}], SEES, scorers=[{"type": "python", "function": "checks:kept"}]
    )
    result = project.run().exits(0).result
    assert (result["expected"], result["output"]["metadata"]) == ("Lima", {})


@pytest.mark.parametrize(
    ("row", "target", "warning"),
    [
        (
            {"input": "Which?", "choices": ["a", "b"], "target": "A"},
            MODEL,
            "The column choices is no part of the input",
        ),
        (
            {"input": "Which?", "choices": ["a"], "target": "A"},
            MODEL | {"prompt": "{{ input }} {{ choices }}"},
            None,
        ),
        (
            {"instruction": "Add.", "input": "1, 2", "expected": "3"},
            MODEL,
            "The column instruction is no part",
        ),
        ({"instruction": "Add 1 and 2.", "output": "3"}, MODEL, "`columns: {expected: output}`"),
        ({"question": "Who?", "context": "Ann.", "answer": "Ann"}, MODEL, "The column context is no part"),
        ({"input": "q", "answers": ["a", "b"]}, MODEL, "No scorer reads the column answers"),
        (
            {"input": "q", "expected": "a", "expected_tools": ["look"]},
            MODEL,
            "No scorer reads the column expected_tools",
        ),
        (
            {"input": "q", "expected": "a", "retrieval_context": ["x"]},
            MODEL,
            "reads the column retrieval_context",
        ),
        ({"input": "q", "expected": "a", "label": "x", "level": 2}, MODEL, None),
    ],
)
def test_a_column_that_nothing_uses_is_named(project, model, row, target, warning):
    warnings = project.suite([row], target=target, **JUDGED).run().report["warnings"]
    assert [warning in each for each in warnings] == ([True] if warning else [])


def test_squads_answers_and_deepevals_columns_are_used(project, model):
    row = {
        "question": "Who?",
        "answers": {"text": ["Ann", "Ann Lee"], "answer_start": [0, 0]},
        "expected_tools": [{"name": "look", "inputParameters": {"for": "Ann"}, "output": None}],
        "retrieval_context": ["Ann Lee wrote it."],
    }
    scorers = [{"type": "exact_match"}, {"type": "tool_calls"}, {"type": "faithfulness", "judge": "openai/j"}]
    answer = {"output": "Ann Lee", "tool_calls": [{"name": "look", "arguments": {"for": "Bob"}}]}
    run = project.recorded([answer], [row | {"id": "a"}], scorers=scorers).run()
    assert (run.result["scores"], run.report["warnings"]) == (
        {"exact_match": 1, "tool_calls": 0, "faithfulness": 1},
        [],
    )
    assert "Ann Lee wrote it." in model.take_calls()[0].prompt


def test_check_shows_the_columns_and_what_is_withheld_and_columns_passes_it_on(project):
    project.write("cases.csv", "Question,ideal,expected_delivery,previous_answers,level\nq,a,May,b,2\n")
    project.suite("cases.csv", SEES).evalgate("check").exits(
        0,
        "Columns of cases.csv:\n  Question → input\n  ideal → expected\n  expected_delivery → metadata",
        "Withheld from the target: the expected answer, expected_delivery, previous_answers\n",
    )
    columns = {"input": ["Question", "previous_answers"], "metadata": ["expected_delivery"]}
    for passed in (columns, columns | {"metadata": "expected_delivery"}):
        run = project.suite({"path": "cases.csv", "columns": passed}, SEES).run()
        assert (run.result["output"], run.report["warnings"]) == (
            {
                "input": {"Question": "q", "previous_answers": "b"},
                "metadata": {"expected_delivery": "May", "level": "2"},
            },
            [],
        )


@pytest.mark.parametrize(("name", "separator"), [("a.tsv", "\t"), ("a.csv", ";")])
def test_commas_in_texts_are_no_separator_and_the_hint_names_the_text(project, name, separator):
    project.write(name, "number|label|text\n1|greeting|Hi, yes, no, well\n".replace("|", separator).encode())
    project.suite(name).run().exits(2, "its columns are number, label, text", "columns: {input: text}")


def test_a_cell_may_hold_several_answers_or_messages(project, model):
    messages = json.dumps(
        [{"role": "system", "content": "Echo."}, {"role": "user", "content": "NYC"}]
    ).replace('"', '""')
    answers = '"[""NYC"",""New York""]"'
    project.write("a.csv", f'input,expected\n"{messages}",{answers}\n{answers},{answers}\n1,"[1, 2]"\n')
    assert project.suite("a.csv", target=MODEL).run().statuses == ["passed", "passed", "failed"]


def test_numbers_in_a_workbook_are_read_as_shown(project):
    cells = [
        (0.15, "0%"),
        (2.5, "0.00"),
        (421, "00000"),
        (-1234.565, '"$"#,##0.00'),
        (0.1, "General"),
        (7, '0 "kg"'),
    ]
    book = openpyxl.Workbook()
    book.active.append(["input", "expected"])
    for number, (value, number_format) in enumerate(cells, 2):
        book.active.append([f"q{number}", value])
        book.active.cell(number, 2).number_format = number_format
    book.save(project.path / "a.xlsx")
    run = project.suite("a.xlsx").run().exits(1, "a.xlsx, cell B7 is read as 7")
    assert [result["expected"] for result in run.results] == [
        "15%",
        "2.50",
        "00421",
        "-$1,234.57",
        "0.1",
        "7",
    ]


def test_a_prompt_is_not_a_file_url(project, model):
    project.write("p.txt", "Say {{ input }}.\r\n")
    project.suite(target=MODEL | {"prompt": "file://p.txt"}).run().exits(2, "eval.yml:", "{file: p.txt}")
    run = project.suite(target=MODEL | {"prompt": {"file": "p.txt"}, "system": {"file": "p.txt"}}).run()
    assert (run.result["output"], model.take_calls()[0].messages[0]["content"]) == ("Say c0.", "Say c0.")
    project.run("--set", "target.prompt.file=q.txt").exits(2, "q.txt cannot be read")


def test_a_baseline_from_before_these_corrections_shows_no_change(project, model):
    """Written by 1.0, which misread each of its cases or outputs."""
    for path in (REPOSITORY / "tests/fixtures/format-1-misread").rglob("*.*"):
        project.write(path.relative_to(REPOSITORY / "tests/fixtures/format-1-misread"), path.read_bytes())
    run = project.run("--baseline", "stored").exits(0, "quality held", "scored again")
    assert [run.verdict[key] for key in ("regressed", "improved", "changed", "weakened")] == [[]] * 4
    stored = json.loads((project.path / "stored/report.json").read_text())
    assert all(old["score"] != new["score"] for old, new in zip(stored["results"], run.results, strict=True))
