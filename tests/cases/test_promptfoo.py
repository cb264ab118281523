import pytest
import yaml

from tests.support.tables import table

MODEL = {"model": "openai/m"}
SAID = 'Hello Ann, {"age": 7}'
CHECKS = [
    ("equals", SAID, 1),
    ("contains", "ann", 0),
    ("icontains", "ann", 1),
    ("contains-any", ["Bob", "Ann"], 1),
    ("not-contains-any", ["Bob", "Ann"], 0),
    ("icontains-any", ["bob", "cy"], 0),
    ("contains-all", ["Hello", "Bob"], 0),
    ("icontains-all", ["hello", "ann"], 1),
    ("not-contains-all", ["Hello", "Bob"], 1),
    ("not-icontains-all", ["hello", "ann"], 0),
    ("starts-with", "Hello", 1),
    ("starts-with", "Ann", 0),
    ("regex", "^H", 1),
    ("is-json", None, 0),
    ("contains-json", None, 1),
    ("not-contains-json", None, 0),
    ("llm-rubric", "Is polite", 1),
    ("grade", "Is polite", 1),
]


def as_csv(project):
    def cell(kind, value):
        return kind if value is None else f"{kind}:{value if isinstance(value, str) else ','.join(value)}"

    rows = [[n, "file://said.txt", cell(kind, value)] for n, (kind, value, _) in enumerate(CHECKS)]
    return project.write("tests/a.csv", table([["id", "text", "__expected"], *rows]))


def as_yaml(project):
    tests = [
        {
            "description": str(n),
            "vars": {"text": "file://said.txt"},
            "assert": [{"type": kind, "value": value}],
        }
        for n, (kind, value, _) in enumerate(CHECKS)
    ]
    return project.write("tests/a.yml", yaml.safe_dump(tests))


@pytest.mark.parametrize("write", [as_csv, as_yaml])
def test_every_check_becomes_a_scorer(project, model, write):
    project.write("tests/said.txt", f"{SAID}\n")
    project.suite(str(write(project)), target=MODEL | {"prompt": "{{ text }}"}, scorers=[], judge="openai/j")
    assert [int(status == "passed") for status in project.run().statuses] == [
        passes for _, _, passes in CHECKS
    ]


def test_a_configurations_default_checks_hold_for_each_test(project):
    tests = [
        {"vars": {"text": text}, "assert": [{"type": "contains", "value": "a"}]} for text in ("ab", "ac")
    ]
    default = {"assert": [{"type": "not-contains", "value": "c"}]}
    project.write("promptfooconfig.yaml", yaml.safe_dump({"defaultTest": default, "tests": tests}))
    assert project.suite("promptfooconfig.yaml", scorers=[]).run().statuses == ["passed", "failed"]


@pytest.mark.parametrize(
    ("test", "phrase"),
    [
        ({"assert": [{"type": "javascript", "value": "true"}]}, "javascript"),
        ({"assert": [{"type": "contains", "value": "a", "transform": "output.x"}]}, "not supported"),
        ({"assert": [{"type": "equals", "value": "file://a.txt"}]}, "not supported"),
        ({"assert": [], "threshold": 0.5}, "threshold"),
        ({"vars": {"text": ["a", "b"]}}, "a test of each item"),
        ({"vars": {"text": "file://../outside.txt"}}, "no file in the suite's folder"),
        ({"vars": {"text": "file://app.py"}}, "is a script"),
    ],
)
def test_what_cannot_be_checked_is_refused(project, test, phrase):
    project.write("../outside.txt", "private")
    project.write("a.yml", yaml.safe_dump([{"vars": {"text": "a"}} | test]))
    project.suite("a.yml").run().exits(2, "a.yml:1", phrase)


@pytest.mark.parametrize(
    ("column", "check"), [("label", "spam"), ("kind", "spam"), ("kind", "icontains:{{kind}}")]
)
def test_the_answer_is_not_sent_to_the_target(project, model, column, check):
    project.write("a.csv", f"text,{column},__expected\nBuy now,spam,{check}\n")
    for target in (MODEL, {"python": "app:answer"}, {"command": "cat"}):
        assert "spam" not in str(
            project.suite("a.csv", target=target, scorers=[]).run().exits(1).result["output"]
        )
    project.evalgate("check").exits(0, f"Withheld from the target: the expected answer, {column}")
