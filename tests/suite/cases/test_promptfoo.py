import pytest
import yaml

from tests.helpers.tables import table

pytestmark = pytest.mark.long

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


@pytest.mark.parametrize(
    ("rows", "sent"),
    [
        ([["text", "label"], ["hi", "greet", "contains-any:greet,hello"], ["ho", "Bye", ""]], ["text"]),
        ([["text", "category"], ["ho", "Bye", "icontains:bye"]], ["text"]),
        ([["to", "amount"], ["USD", "5", "5"], ["EUR", "5", "4"]], ["to", "amount"]),
    ],
)
def test_a_variable_is_withheld_in_every_row_or_in_none(project, rows, sent):
    project.write("tests.csv", table([[*rows[0], "__expected"], *rows[1:]]))
    scorers = [{"type": "regex", "pattern": "."}]
    run = project.suite("tests.csv", "def answer(given):\n    return list(given)", scorers=scorers).run()
    assert [result["output"] for result in run.results] == [sent] * len(run.results)


@pytest.mark.parametrize(
    ("check", "status"),
    [
        (("contains", " no "), "failed"),
        (("contains-any", '"I know, a",c'), "passed"),
        (("contains-any", '"I know, b",c'), "failed"),
    ],
)
def test_spaces_and_quotes_in_a_value_keep_their_meaning(project, check, status):
    project.write(
        "tests.yaml",
        yaml.safe_dump([{"vars": {"q": "x"}, "assert": [{"type": check[0], "value": check[1]}]}]),
    )
    assert project.suite(
        "tests.yaml", "def answer(q):\n    return 'I know, a'", scorers=[]
    ).run().statuses == [status]


@pytest.mark.parametrize("column", ["gold", "true_answer", "criteria"])
def test_a_second_answer_or_a_misspelt_check_is_named(project, column):
    run = project.suite([{"question": "Cusco", "answer": "Cusco", column: "Lima"}]).run()
    run.exits(0, f"No scorer reads the column {column}")
