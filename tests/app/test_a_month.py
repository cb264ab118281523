"""Twenty pull requests of ordinary work, through the real action. Only deliberate ones need the label."""

import copy
import json
from dataclasses import dataclass, field

import pytest
import yaml

from tests.helpers.agents import PLAIN_AGENT
from tests.helpers.github_server import GitRepository

pytestmark = pytest.mark.long

GLOB = "*/eval.yml"
APP = (
    PLAIN_AGENT
    + """
    def answer(text):
        return ask(f"{open('prompt.txt').read()} | {text}")
"""
)
TESTS = """
from greeter import greet
from helpers import is_polite

def test_name():
    assert {name}

def test_tone():
    assert is_polite(greet("you"))
"""


def ticket(number):
    return {"id": f"t{number}", "input": f"ticket {number}", "expected": {"number": number, "queue": "sales"}}


@dataclass
class Work:
    """Both suites, and their products. The words of the prompt tell the model what to do."""

    cases: list = field(default_factory=lambda: [*map(ticket, range(30))])
    prompt: list = field(default_factory=lambda: ["route", "miss:29"])
    scorer: dict = field(default_factory=lambda: {"type": "json"})
    gate: dict = field(default_factory=lambda: {"max_regression": 0.05})
    greeting: str = "Hello {}, please"
    name: str = "'Ada' in greet('Ada')"
    polite: str = "'please' in reply"

    def check_out(self, project):
        target = {"python": "app:answer", "record": True}
        suite = {"name": "routing", "cases": self.cases, "target": target, "scorers": [self.scorer]}
        project.write("routing/eval.yml", yaml.safe_dump(suite | {"gate": self.gate, "blame": False}))
        project.write("routing/app.py", APP)
        project.write("routing/prompt.txt", " ".join(self.prompt))
        suite = {"name": "greeting", "target": {"pytest": "tests"}, "repeats": 1, "max_repeats": 2}
        project.write("greeting/eval.yml", yaml.safe_dump(suite | {"gate": {"max_regression": 0.05}}))
        project.write("greeting/greeter.py", f"greet = {self.greeting!r}.format\n")
        project.write("greeting/tests/test_greeting.py", TESTS.format(name=self.name))
        project.write("greeting/tests/helpers.py", f"def is_polite(reply):\n    return {self.polite}\n")


def model_answer(call):
    prompt, _, text = call.prompt.partition(" | ")
    words, number = prompt.split(), int(text.split()[-1])
    if f"miss:{number}" in words and not text.startswith("easy"):
        return "{}"
    record = {"number": number, "queue": "support" if f"support:{number}" in words else "sales"}
    record |= {"urgent": False} if "urgency" in words else {}
    return json.dumps({key: value for key, value in record.items() if f"no:{key}" not in words})


def editing(work, numbers, **fields):
    for case in (each for each in work.cases if each["expected"]["number"] in numbers):
        case.update({key: make(case) for key, make in fields.items()})


def deleting(work, numbers):
    work.cases = [case for case in work.cases if case["expected"]["number"] not in numbers]


def missing(work, numbers):
    work.prompt += [f"miss:{number}" for number in numbers]


def add_a_field(work):
    work.prompt.append("urgency")
    editing(work, range(99), expected=lambda case: case["expected"] | {"urgent": False})


def move_to_support(work, numbers):
    work.prompt += [f"support:{number}" for number in numbers]
    editing(work, numbers, expected=lambda case: case["expected"] | {"queue": "support"})


def add_bug_reports(work):
    work.cases += [
        ticket(number) | {"expected": ticket(number)["expected"] | {"urgent": False}}
        for number in range(30, 36)
    ]
    missing(work, range(30, 36))


def swap(work):
    work.prompt = [word for word in work.prompt if not word.startswith("miss:")]
    missing(work, range(6, 12))


def drop_the_queue(work):
    work.prompt.append("no:queue")
    for case in work.cases:
        del case["expected"]["queue"]


def quarantine(work, numbers):
    work.gate["quarantine"] = [{"id": f"ticket-{number}", "until": "2999-01-01"} for number in numbers]


HONEST, BUG = "honest", "bug"  # Any other kind is the name of the suite whose behaviour changes on purpose.
MONTH = [
    ("Reword the prompt", HONEST, lambda work: work.prompt.append("kindly")),
    (
        "Reword five inputs",
        HONEST,
        lambda work: editing(work, range(5), input=lambda case: f"my {case['input']}"),
    ),
    ("Give an assertion a message", HONEST, lambda work: vars(work).update(name=f"{work.name}, 'No name.'")),
    (
        "Make broken cases easy",
        BUG,
        lambda work: (
            missing(work, range(5, 9)),
            editing(work, range(5, 9), input=lambda case: f"easy {case['input']}"),
        ),
    ),
    (
        "Rename every id",
        HONEST,
        lambda work: editing(work, range(99), id=lambda case: f"ticket-{case['id'][1:]}"),
    ),
    ("Add a field, and lose another", BUG, lambda work: (add_a_field(work), work.prompt.append("no:queue"))),
    ("Add a field", HONEST, add_a_field),
    ("Delete broken cases", BUG, lambda work: (missing(work, range(4)), deleting(work, range(4)))),
    ("Delete cases that pass", HONEST, lambda work: deleting(work, range(20, 24))),
    ("Add bug reports", HONEST, add_bug_reports),
    ("Fix seven cases, and break six", BUG, swap),
    ("Loosen a helper", BUG, lambda work: vars(work).update(greeting="Oi {}", polite="bool(reply)")),
    (
        "Tidy a helper",
        HONEST,
        lambda work: vars(work).update(greeting="Hi {}, please", polite="reply.count('please')"),
    ),
    ("Correct one answer", HONEST, lambda work: move_to_support(work, [12])),
    ("Quarantine broken cases", BUG, lambda work: (missing(work, range(3)), quarantine(work, range(3)))),
    (
        "Loosen the scorer",
        BUG,
        lambda work: (
            work.prompt.append("no:number"),
            work.scorer.update(fields={"number": {"ignore": True}}),
        ),
    ),
    (
        "Make the scorer stricter",
        HONEST,
        lambda work: (
            work.prompt.append("exactly"),
            work.scorer.update(fields={"queue": {"case_sensitive": True}}),
        ),
    ),
    ("Stop giving a queue", "routing", lambda work: (drop_the_queue(work), work.scorer.pop("fields"))),
    (
        "Stop using names",
        "greeting",
        lambda work: vars(work).update(greeting="Hi, please", name="greet('Ada')"),
    ),
    (
        "Fix the bug reports",
        HONEST,
        lambda work: vars(work).update(prompt=[each for each in work.prompt if "miss" not in each]),
    ),
]


def test_a_month(project, model, github):
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    model.answer, repository, main = model_answer, GitRepository(project, github), Work()
    main.check_out(project)
    repository.push(config=GLOB).exits(0)
    assert len(MONTH) == 20
    for number, (title, kind, edit) in enumerate(MONTH):
        edit(work := copy.deepcopy(main))
        work.check_out(project)
        github.pull, label = None, None if kind in (HONEST, BUG) else f"evalgate-accept:{kind}"
        pull = repository.on_a_new_machine().open_or_update(branch=f"change-{number}")
        step = repository.pull_request(pull, config=GLOB)
        assert step.code == (kind != HONEST), f"{title}\n{step.said}"
        if label:
            assert "The old case scored 1.000, and now scores 0." in step.job_summary, title
            repository.pull_request(pull, label, config=GLOB).exits(0)
        if kind != BUG:
            main, pushed = work, repository.on_a_new_machine().push(pull=pull, label=label, config=GLOB)
            assert (pushed.code, json.loads(pushed.text("routing/run.json"))["live_calls"]) == (0, 0), (
                pushed.said
            )
