import math

import pytest

from tests.helpers.model_server import error, in_turn
from tests.helpers.scoring import result_of

SEARCH, BOOK = {"name": "search", "arguments": {"to": "Oslo", "day": 3}}, {"name": "book", "arguments": {}}
CALLED = {"output": "Done.", "tool_calls": [SEARCH, BOOK]}


def called(*calls):
    return {"output": "Done.", "tool_calls": list(calls)}


def pay(items):
    return {"name": "pay", "arguments": {"items": items}}


@pytest.mark.parametrize(
    ("kind", "options", "output", "expected", "score"),
    [
        ("exact_match", {}, " PARIS\n", "Paris", 1),
        ("exact_match", {"case_sensitive": True}, "PARIS", "Paris", 0),
        ("exact_match", {}, "b", ["a", "b"], 1),
        ("exact_match", {}, "true", True, 1),
        ("exact_match", {}, "0", 0, 1),
        ("exact_match", {"extract": r"^Answer: (\w+)$"}, "Hm.\nAnswer: b\nAnswer: c", "b", 1),
        ("includes", {}, "It is in Paris.", "paris", 1),
        ("includes", {"value": "Rome"}, "It is in Paris.", "paris", 0),
        ("includes", {"negate": True}, "It is in Paris.", "Rome", 1),
        ("includes", {"negate": True, "extract": "x(y)"}, "It is in Paris.", "Rome", 0),
        ("regex", {"pattern": r"\d{3}"}, "room 101.", None, 1),
        ("similarity", {}, " kitten", "sitting", 4 / 7),
        ("token_f1", {}, "The cat sat.", "a cat stood", 0.5),
        ("number", {}, "From 3 it fell to -1,234.50.", -1234.5, 1),
        ("number", {"tolerance": 0.1}, "about 3.1", "3", 1),
        ("number", {}, "答案是-5", -5, 1),
        ("number", {}, "1.234,56 €", 1234.56, 1),
        ("number", {}, r"\boxed{1{,}000}", 1000, 1),
        ("number", {}, "about 10 000", 10_000, 1),
        ("number", {}, "pages 10-20", 20, 1),
        ("json_field", {"field": "a.b"}, '{"a": {"b": null}}', "null", 1),
        ("json_field", {"field": "a.b"}, '{"a": {"b": null}}', "x", 0),
        ("json_schema", {"schema": {"required": ["a"]}}, "Sorry, see [1]", None, 0),
        ("command", {"command": ["sh", "missing.sh"], "negate": True}, "x", None, 0),
        ("number", {"negate": True}, "no idea", 3, 0),
        ("json_field", {"field": "a.b"}, 'Sure {so}:\n```json\n{"a": {"b": 2}}\n```', 2, 1),
        ("json_field", {"field": "a"}, {"a": "x"}, "y", 0),
        ("json_field", {"field": "a", "negate": True}, "no JSON", "y", 0),
        ("json_schema", {"schema": {"required": ["a"]}}, '{"a": 1}', None, 1),
        ("json_schema", {"schema": {"required": ["a"]}}, '{"b": 1}', None, 0),
        ("tool_calls", {"calls": ["book", {"name": "search", "arguments": {"to": "Oslo"}}]}, CALLED, None, 1),
        ("tool_calls", {"calls": ["book", "search"], "ordered": True}, CALLED, None, 0.5),
        ("tool_calls", {"calls": ["book", "book"]}, CALLED, None, 0.5),
        ("tool_calls", {"calls": ["search", SEARCH]}, CALLED | {"tool_calls": [SEARCH, "search"]}, None, 1),
        (
            "tool_calls",
            {"calls": [SEARCH | {"arguments": {"day": 3}}], "arguments": "exact"},
            CALLED,
            None,
            0,
        ),
        ("tool_calls", {"forbidden": ["book"]}, CALLED, None, 0),
        ("tool_calls", {"max_calls": 2}, CALLED, None, 1),
        ("tool_calls", {"value": "search, book", "ordered": True}, CALLED, None, 1),
        ("tool_calls", {"value": '{"name": "book"}'}, CALLED, None, 1),
        ("tool_calls", {"calls": [*"dabc"], "ordered": True}, called(*"axbcd"), None, 0.75),
        ("tool_calls", {"calls": [pay([{"a": 1}])]}, called(pay([{"a": 1, "b": 2}])), None, 1),
        ("tool_calls", {"calls": [pay([1])]}, called(pay([1, 2])), None, 0),
        ("tool_calls", {"calls": [pay([1])]}, called(pay([2])), None, 0),
        ("tool_calls", {"calls": [pay({"a": 1})]}, called(pay("a")), None, 0),
        ("tool_calls", {"forbidden": ["pay"]}, {"tool_calls": ["book"]}, None, 1),
        ("includes", {"case_sensitive": True}, "It is in Paris.", "paris", 0),
        ("includes", {"case_sensitive": True}, "It is in Paris.", "Paris", 1),
        ("token_f1", {}, "cat cat sat", "cat cat", 0.8),
        ("token_f1", {}, "A", "a", 1),
        ("token_f1", {}, "A", "the", 0),
        ("number", {}, "It is -5.", 5, 0),
        ("number", {}, "It is 5.", [4, 5], 1),
        ("json_field", {"field": "a"}, '{"a": true}', "TRUE", 1),
        ("json_field", {"field": "a"}, '{"a": 1}', "TRUE", 0),
        ("json_field", {"field": "a"}, '{"a": "X"}', '{"a": "X", "b": 2}', 1),
        ("json_field", {"field": "a"}, '{"b": null}', "null", 0),
        ("json_schema", {"schema": {"format": "date"}, "formats": True}, '"next Tuesday"', None, 0),
        ("json_schema", {"schema": {"format": "date-time"}, "formats": True}, '"2024-01-05"', None, 0),
        ("json_schema", {"schema": {"format": "uri"}, "formats": True}, '"mailto:a@b.invalid"', None, 1),
        ("json_schema", {"schema": {"items": {"type": "integer"}}}, "See [1]", None, 1),
        ("tool_calls", {"calls": ["book"], "max_calls": 1}, CALLED, None, 0),
        ("tool_calls", {"forbidden": ["book"]}, "No calls were seen.", None, 0),
    ],
)
def test_score(kind, options, output, expected, score):
    result = result_of({"type": kind, **options}, output, expected)
    assert (result.score, result.error) == (pytest.approx(score), None)


@pytest.mark.parametrize(
    ("returned", "score", "status"),
    [
        (True, 1, "passed"),
        ({"score": 0.5, "reason": "half"}, 0.5, "failed"),
        (-1, 0, "failed"),
        (math.nan, 0, "failed"),
        (math.inf, 0, "error"),
        ("yes", 0, "error"),
        (None, 0, "error"),
    ],
)
def test_what_a_function_returns(returned, score, status):
    result = result_of(lambda output, case: returned, "out")
    assert (result.score, result.status, result.output) == (score, status, "out")


def test_weights_add_up_without_float_error(project):
    values = {"a": ("c0", 0.7), "b": ("c0", 0.1), "c": ("x", 0.2), "d": ("x", 0)}
    scorers = [{"type": "includes", "name": name, "value": v, "weight": w} for name, (v, w) in values.items()]
    assert project.suite(scorers=scorers, threshold=0.8).run().exits(0).result["score"] == 0.8
    project.run("--set", "scorers.3.required=true").exits(1)


def test_own_scorers_see_the_whole_case(project):
    project.write(
        "checks.py",
        "def same(output, case):\n    return {'score': output == case.expected, 'reason': case.id}",
    )
    script = "import json, sys; d = json.load(sys.stdin); sys.exit(d['output'] != d['case']['expected'])"
    reads = ["python", "-c", script]
    scorers = [{"type": "python", "function": "checks:same"}, {"type": "command", "command": reads}]
    cases = [{"id": "a", "input": "x", "expected": "x"}, {"id": "b", "input": "x", "expected": "y"}]
    first, second = project.suite(cases, scorers=scorers).run().exits(1).results
    assert (first["scores"], second["scores"]) == ({"python": 1, "command": 1}, {"python": 0, "command": 0})
    assert second["details"]["python"]["reason"] == "b"


def test_a_scorer_that_raises_keeps_the_output(project):
    project.write("checks.py", "def broken(output, case):\n    raise KeyError('x')")
    result = project.suite(scorers=[{"type": "python", "function": "checks:broken"}]).run().exits(1).result
    assert (result["status"], result["output"]) == ("error", "c0")
    assert "KeyError" in result["error"]


def test_an_outage_of_a_scorers_own_model_is_waited_out(project, model):
    model.answer = in_turn(error(503), "fine")
    checks = """
        import openai
        def asks(output, case):
            messages = [{"role": "user", "content": output}]
            return bool(openai.OpenAI(max_retries=0).chat.completions.create(model="m", messages=messages))
    """
    project.suite(scorers=[{"type": "python", "function": "checks:asks"}]).write("checks.py", checks)
    project.run().exits(0)


def test_a_schema_that_refers_to_nothing_is_a_bad_configuration(project):
    project.recorded([{"output": "{}"}], scorers=[{"type": "json_schema", "schema": {"$ref": "other.json"}}])
    project.run().exits(2, "other.json")


def test_a_schema_may_be_a_file_whose_edit_is_noticed(project):
    project.write("schema.yml", "required: [a]")
    project.recorded([{"output": '{"a": 1}'}], scorers=[{"type": "json_schema", "schema": "schema.yml"}])
    project.run(out="base").exits(0)
    project.write("schema.yml", "required: [b]")
    project.run("--baseline", "base").exits(1, "the scorer json_schema was edited")


def test_a_scorers_error_is_no_rate_limit_for_quoting_one():
    def check(output, case):
        raise ValueError(f"unexpected: {output}")

    assert result_of(check, "429 rate limit").status == "error"
