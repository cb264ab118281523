"""An edit to the suite is measured, by running the change on the old cases."""

import json

import pytest

from tests.helpers.agents import PLAIN_AGENT
from tests.helpers.model_server import error
from tests.helpers.project import numbered
from tests.helpers.shop import LIMIT

APP = """
def answer(text):
    open("asked", "a").write(text + "\\n")
    return "no" if text in open("wrong").read().split() else text.removeprefix("Say ")
"""
FIVE = [f"c{n}" for n in range(5)]
QUARANTINE = {"quarantine": [{"id": each, "until": "2999-01-01"} for each in FIVE]}


def edited(cases, **fields):
    return [
        case | {key: value.format(**case) for key, value in fields.items()} if case["id"] in FIVE else case
        for case in cases
    ]


def without_ids(cases):
    return [{key: value for key, value in case.items() if key != "id"} for case in cases]


CASES = numbered(25, owner="billing")
EDITS = {
    "reworded": (edited(CASES, input="Say {input}"), {}),
    "reworded under new ids": (edited(CASES, id="new-{id}", input="Say {input}"), {}),
    "all reworded": (without_ids([case | {"input": f"Say {case['input']}"} for case in CASES]), {}),
    "deleted": (CASES[5:], {}),
    "quarantined": (CASES, QUARANTINE),
}


def change(project, *options, cases=CASES, wrong=(), gate=LIMIT, app=APP, **settings):
    project.write("wrong", " ".join(wrong))
    project.write("asked", "")
    return project.suite(cases, app, gate=gate, **settings).run(*options)


@pytest.mark.parametrize(("cases", "gate"), EDITS.values(), ids=EDITS)
def test_an_edit_passes_unless_it_hides_a_break(project, cases, gate):
    change(project, "--out", "main")
    run = change(project, "--baseline", "main", cases=cases, gate=LIMIT | gate).exits(0, "quality held")
    assert "The change was also run on" in run.summary
    run = change(project, "--baseline", "main", cases=cases, gate=LIMIT | gate, wrong=FIVE).exits(1)
    assert (run.rules, [each for each, score in run.verdict["old_cases"].items() if not score]) == (
        ["gaps"],
        FIVE,
    )
    assert "5 failed):** `c0`" in run.summary and "Supposing" not in run.summary
    assert project.lines("asked").count("c0") == 2
    assert project.evalgate("gate", run.folder, "--baseline", "main", out="again").verdict == run.verdict
    assert "5 failed" in project.run("--baseline", "main", "--accept").exits(0).summary


def test_a_floor_holds_on_the_old_cases_too(project):
    change(project, "--out", "main", gate={})
    change(project, "--baseline", "main", cases=CASES[5:], gate={}).exits(0)
    assert change(project, "--baseline", "main", cases=CASES[5:], gate={}, wrong=FIVE).rules == ["gaps"]


def test_old_cases_that_crash_fail_only_gaps(project):
    change(project, "--out", "main")
    cases = [case | {"input": {"text": case["input"]}} for case in CASES]
    run = change(
        project, "--baseline", "main", cases=cases, app="def answer(given):\n    return given['text']"
    )
    assert (run.exits(1, "needs a look").rules, "25 crashed" in run.summary) == (["gaps"], True)


def test_a_new_answer_is_scored_the_old_way_without_being_asked_for_again(project):
    loose = {"scorers": [{"type": "regex", "pattern": "."}]}
    strict = {"scorers": [{"type": "regex", "pattern": r"c\d"}]}
    change(project, "--out", "main", **strict)
    polite = APP.replace('text.removeprefix("Say ")', 'text + "!"')
    change(project, "--baseline", "main", app=polite, **loose).exits(0, "25 passed")
    assert len(project.lines("asked")) == 25
    change(project, "--baseline", "main", wrong=FIVE, **loose).exits(1, "Scorer edited")


@pytest.mark.long
def test_a_scorers_old_code_comes_from_the_base_commit_and_never_from_a_report(project):
    settings = {"scorers": [{"type": "python", "function": "checks:right"}]}
    project.write("checks.py", "def right(output, case):\n    return case.expected in output\n")
    project.write(".gitignore", "main\nloose\n")
    change(project, "--out", "loose", **settings)
    project.commit()
    change(project, "--out", "main", **settings)
    project.edit("checks.py", "case.expected in output", "bool(output)")
    polite = APP.replace('text.removeprefix("Say ")', 'text + "!"')
    change(project, "--baseline", "main", app=polite, **settings).exits(0, "25 passed")
    change(project, "--baseline", "main", wrong=FIVE, **settings).exits(1, "5 failed")
    change(project, "--baseline", "loose", app=polite, **settings).exits(1, "Supposing a score of 0")


@pytest.mark.long
def test_old_cases_have_their_old_files(project):
    def run(*options, script="cat note.txt"):
        return project.suite("tasks", target={"command": script}, gate=LIMIT).run(*options)

    for name, text in (("input.txt", "Read it."), ("expected.txt", "old"), ("files/note.txt", "old")):
        project.write(f"tasks/a/{name}", text)
    project.suite("tasks", target={"command": "cat note.txt"}, gate=LIMIT).commit()
    for name in ("expected.txt", "files/note.txt"):
        project.write(f"tasks/a/{name}", "new")
    run("--base", "HEAD").exits(0, "1 passed")
    assert run("--base", "HEAD", script="echo new").exits(1).rules == ["gaps"]


@pytest.mark.parametrize("place", ["top", "nested"])
def test_a_field_is_added_and_the_others_are_compared_as_usual(project, place):
    def record(case, is_new, is_right=True):
        added = {"zip": 1} if is_new else {}
        return {
            "name": case["id"] if is_right else "",
            "city": {"is": "x"} | (added if place == "nested" else {}),
        } | (added if place == "top" else {})

    def run(is_new, wrong, *options):
        cases = [case | {"expected": record(case, is_new)} for case in numbered(20)]
        outputs = [{"output": record(case, is_new, n >= wrong)} for n, case in enumerate(cases)]
        return project.recorded(outputs, cases, scorers=[{"type": "json"}], gate=LIMIT).run(*options)

    run(False, 0, "--out", "main")
    run(True, 0, "--baseline", "main").exits(0, "quality held")
    broken = run(True, 10, "--baseline", "main").exits(1, "quality regressed")
    assert "scorers.json.name.max_regression" in broken.rules and "gaps" not in broken.rules
    assert len(broken.verdict["regressed"]) == 10


def test_metadata_that_the_target_reads_hides_nothing(project):
    app = (
        "def answer(text, case):\n    return text if case.metadata['owner'] in open('wrong').read() else 'no'"
    )
    change(project, "--out", "main", app=app, wrong=["billing"])
    cases = numbered(25, owner="sales")
    change(project, "--baseline", "main", app=app, cases=cases, wrong=["billing", "sales"]).exits(0)
    app += " + '!'"
    run = change(
        project,
        "--baseline",
        "main",
        app=app.replace("text if", "text + ' ' if"),
        cases=cases,
        wrong=["sales"],
    )
    assert run.exits(1, "Metadata edited").rules == ["gaps"]


def test_a_file_of_outputs_has_none_for_a_reworded_case(project):
    project.recorded([True] * 25, gate=LIMIT).run(out="main")
    run = project.recorded([True] * 25, edited(numbered(25), input="Say"), gate=LIMIT).run(
        "--baseline", "main"
    )
    assert "5 old cases could not be run. Supposing a score of 0" in run.exits(1).summary


def test_shards_share_the_old_cases(project):
    change(project, "--out", "main")
    for wrong, code in (((), 0), (FIVE, 1)):
        for shard in "12":
            change(
                project,
                "--baseline",
                "main",
                "--shard",
                f"{shard}/2",
                "--out",
                shard,
                cases=CASES[5:],
                wrong=wrong,
            )
        run = project.evalgate("gate", "1", "2", "--baseline", "main", out="merged").exits(code)
        assert sorted(run.verdict["old_cases"]) == FIVE


@pytest.mark.long
class TestWithAModel:
    APP = (
        PLAIN_AGENT
        + """
    def answer(text):
        return ask(f"{open('wrong').read()} | {text}")
"""
    )

    @pytest.fixture(autouse=True)
    def _main(self, project, model):
        def answer(call):
            named, _, case = call.prompt.partition("| ")
            return "no" if case in [*named.split(), *self.provider_fails] else case.removeprefix("Say ")

        self.provider_fails, model.answer = [], answer
        self.settings = {"app": self.APP, "target": {"python": "app:answer", "record": True}}
        self.settings |= {"providers": {"openai": {"max_wait": 0}}, "blame": False}
        project.write(".gitignore", "main\nevalgate-out\n")
        change(project, **self.settings)
        project.commit()
        change(project, "--out", "main", **self.settings)

    def run(self, project, *options, **edits):
        return change(project, "--baseline", "main", "--base", "HEAD", *options, **edits, **self.settings)

    def test_unchanged_calls_cost_nothing(self, project):
        assert self.run(project, cases=CASES[5:]).exits(0).stats["live_calls"] == 0
        assert self.run(project, cases=edited(CASES, input="Say {input}")).exits(0).stats["live_calls"] == 5

    def test_they_go_through_both_steps(self, project):
        self.provider_fails = FIVE
        self.run(project, cases=CASES[5:], wrong=["harmless"]).exits(0, "base commit")
        self.provider_fails = FIVE[:2]
        run = self.run(project, cases=CASES[5:], wrong=FIVE).exits(1, "dropped by 0.120")
        assert {len(each["trials"]) for each in json.loads(run.text("old-cases.json"))["results"]} == {2}
        again = self.run(project, "--replay", run.folder, cases=CASES[5:], wrong=FIVE)
        assert (again.rules, again.stats["live_calls"]) == (["gaps"], 0)

    def test_their_cost_counts(self, project, model):
        gate, cases = LIMIT | {"max_cost_increase": 0.2}, EDITS["all reworded"][0]
        self.settings["providers"] = {"openai": {"prices": {"m": {"input": 1, "output": 1}}}}
        change(project, "--out", "main", gate=gate, **self.settings)
        self.run(project, cases=cases, gate=gate).exits(0)
        self.settings["app"] = self.APP.replace("return ask(", "ask('First, ' + text)\n        return ask(")
        self.run(project, cases=cases, gate=gate).exits(
            1, "max_cost_increase: The cost of running each case once rose"
        )

    def test_a_suite_with_only_a_pairwise_judge_has_them_too(self, project):
        self.settings |= {"scorers": [], "gate": {"pairwise": {"criteria": "Better.", "judge": "openai/j"}}}
        change(project, "--out", "main", **self.settings)
        self.run(project, cases=CASES[15:]).exits(0, "15 old cases")

    def test_an_outage_on_them_is_inconclusive(self, project, model):
        usual = model.answer
        model.answer = lambda call: error(503) if call.prompt.split()[-1] in FIVE else usual(call)
        self.run(project, cases=CASES[5:], wrong=["harmless"]).exits(3)


@pytest.mark.parametrize("edit", ["deleted", "untagged"])
@pytest.mark.parametrize("way", ["baseline", "base", "shards"])
def test_a_run_of_one_tag_sees_the_cases_that_the_tag_has_lost(project, edit, way):
    tagged = [case | {"tags": ["smoke" if n < 10 else "other"]} for n, case in enumerate(CASES)]
    project.write(".gitignore", "main\nasked\nshards")
    change(project, "--out", "main", cases=tagged)
    project.commit()
    cases = tagged[5:-3] + (CASES[:5] if edit == "untagged" else [])

    def gated(wrong):
        options = ("--tag", "smoke", *(("--base", "HEAD") if way == "base" else ("--baseline", "main")))
        if way != "shards":
            return change(project, *options, cases=cases, wrong=wrong)
        for shard in "12":
            change(
                project,
                *options,
                "--shard",
                f"{shard}/2",
                "--out",
                f"shards/{shard}",
                cases=cases,
                wrong=wrong,
            )
        return project.evalgate("gate", "shards", "--baseline", "main", out="all")

    assert gated(()).exits(0, "quality held").verdict["removed"] == (FIVE if edit == "deleted" else [])
    assert ("gaps" if edit == "deleted" else "max_regression") in gated(FIVE).exits(1).rules


def test_a_result_that_has_only_lost_its_tag_passes(project):
    def results(tags):
        project.write("r.jsonl", [{"id": n, "score": 1, "tags": [tag]} for n, tag in enumerate(tags)])
        project.write("eval.yml", json.dumps({"target": {"results": "r.jsonl"}, "gate": LIMIT}))
        return project

    results("aaab").run(out="main")
    results("baab").run("--tag", "a", "--baseline", "main").exits(0, "3 of 3 cases passed")
