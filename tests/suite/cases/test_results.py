import json
import subprocess
import sys

import pytest
import yaml

HOLD = {"max_regression": 0.05}


def gated(project, file, **settings):
    project.write("eval.yml", yaml.safe_dump({"target": {"results": str(file)}, "gate": HOLD} | settings))
    return project


def by_id(run):
    return {result["id"]: result for result in run.results}


def test_promptfoos_own_files(project, data):
    before = gated(project, data / "promptfoo-results/before.json").run(out="main").exits(0)
    after = gated(project, data / "promptfoo-results/after.json").run("--baseline", "main").exits(1)
    assert [round(run.report["mean_score"], 4) for run in (before, after)] == [0.8333, 0.5833]
    assert [len(result["trials"]) for result in after.results] == [2] * 6
    moved = {key: len(after.verdict[key]) for key in ("regressed", "improved", "added", "removed", "changed")}
    assert moved == {"regressed": 3, "improved": 1, "added": 0, "removed": 0, "changed": 0}
    assert by_id(after)["shipping (topic=ship)"]["status"] == "error"
    assert 'Expected output to contain "5 working days"' in after.summary
    assert project.evalgate("gate", after.folder, "--baseline", "main", out="again").verdict == after.verdict


def promptfoo(project, *results, prompts=({"provider": "bot", "raw": "Say {{q}}", "label": "Say {{q}}"},)):
    def whole(result):
        test = {"vars": {"q": result.get("q", "hi")}, "assert": result.get("checks", [{"type": "is-json"}])}
        graded = {"score": 1, "success": True, "gradingResult": {"reason": "Because."}}
        return {"promptIdx": 0, "testCase": test, "response": {"output": "{}"}} | graded | result

    document = {"results": {"results": [*map(whole, results)], "prompts": [*prompts]}}
    project.write("out.json", json.dumps(document))
    return gated(project, "out.json")


def test_promptfoos_success_says_whether_a_case_passed(project):
    limited = {"q": "c", "failureReason": 2, "error": "API error: 429 Too Many Requests"}
    run = promptfoo(
        project, {"q": "a", "score": 0.2}, {"q": "b", "score": 0.9, "success": False}, limited
    ).run()
    assert (run.statuses, run.report["mean_score"]) == (["passed", "failed", "skipped"], 0.55)


def test_an_edited_assertion_is_an_edited_case_and_two_assertions_are_no_repeats(project):
    promptfoo(project, {"q": "a"}, {"q": "b"}).run(out="main")
    assert promptfoo(project, {"q": "a"}, {"q": "b", "checks": []}).run("--baseline", "main").verdict[
        "changed"
    ] == ["q=b"]
    assert promptfoo(project, {"checks": []}, {}).run().report["total"] == 2


def test_providers_and_prompts_are_told_apart_but_never_by_a_prompts_text(project):
    labels = {"Say {{q}}": "p.txt: Say {{q}}", "Shout {{q}}": "loud"}
    prompts = [
        {"provider": each, "raw": raw, "label": label} for each in "ab" for raw, label in labels.items()
    ]
    run = promptfoo(project, *({"promptIdx": n} for n in range(4)), prompts=prompts).run()
    assert [*by_id(run)] == ["q=hi [a, prompt 1]", "q=hi [a, loud]", "q=hi [b, prompt 1]", "q=hi [b, loud]"]


PYTESTS = """
import pytest

class RateLimitError(Exception): pass

@pytest.fixture
def broken():
    raise ValueError("no database")

@pytest.mark.parametrize("n", range(3))
def test_answer(n):
    assert n < 3, "HTTP 429 is the wrong answer"

class TestOdd:
    def test_setup(self, broken): pass
    def test_later(self): pytest.skip("not today")
    def test_limited(self): raise RateLimitError("Error code: 429")
"""


def run_pytest(project, source, *options):
    project.write("test_bot.py", source)
    command = [sys.executable, "-B", "-m", "pytest", "--junitxml=out.xml", *options]
    subprocess.run(
        command,
        cwd=project.path,
        env=project.env | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
    )
    return gated(project, "out.xml", gate=HOLD | {"max_skipped": 0.5})


@pytest.mark.long
def test_what_pytest_writes(project):
    before = run_pytest(project, PYTESTS).run(out="main").exits(0)
    assert before.statuses == ["passed"] * 3 + ["error", "skipped", "skipped"]
    after = run_pytest(project, PYTESTS.replace("n < 3", "n < 1").replace("range(3)", "range(2)")).run(
        "--baseline", "main"
    )
    assert after.exits(1, "HTTP 429 is the wrong answer").verdict["regressed"] == ["test_bot::test_answer[1]"]
    assert after.verdict["removed"] == ["test_bot::test_answer[2]"]
    run_pytest(project, "import missing").run("--baseline", "main").exits(
        2, "could not run the tests in test_bot"
    )


VITESTS = """
import { describe, expect, test } from "vitest";
describe("bot", () => {
  test("greets", () => expect("Hello <b>").toContain("Hello"));
  test("adds", () => expect(1 + 1).toBe(2));
  test.skip("later", () => {});
  test("limited", () => { throw new Error("429 Too Many Requests"); });
});
"""


@pytest.mark.slow
def test_what_vitest_writes(project, program):
    subprocess.run(
        [program("npm"), "install", "--silent", "--no-audit", "--prefix", project.path, "vitest@4.1.12"],
        check=True,
    )

    def run_vitest(source):
        project.write("bot.test.js", source)
        command = ["node_modules/.bin/vitest", "run", "--reporter=junit", "--outputFile=out.xml"]
        subprocess.run(command, cwd=project.path, env=project.env, capture_output=True)
        return gated(project, "out.xml", gate=HOLD | {"max_skipped": 0.5})

    assert run_vitest(VITESTS).run(out="main").exits(0).statuses == ["passed", "passed", "skipped", "skipped"]
    after = (
        run_vitest(VITESTS.replace("1 + 1", "429")).run("--baseline", "main").exits(1, "expected 429 to be 2")
    )
    assert after.verdict["regressed"] == ["bot.test.js::bot > adds"]
    for hook in ("beforeAll", "afterAll"):
        failing = VITESTS.replace("describe, e", f"{hook}, describe, e").replace(
            "{\n  test", f"{{ {hook}(() => {{ throw new Error('no'); }}); test"
        )
        assert run_vitest(failing).run().statuses == ["failed"] * 4
    run_vitest('import { test } from "vitest"; test("a", () => { Promise.reject(new Error("late")); });')
    project.run().exits(0)
    project.env["EVALGATE_RUNNER_EXIT_CODE"] = "1"
    project.run().exits(2, "outside the tests")
    run_vitest("import 'missing';").run().exits(2, "could not run the tests in bot.test.js")


JUNIT = '<testsuite><testcase classname="a" name="b"/></testsuite>'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("gone.xml", None, "There is no gone.xml"),
        ("out.xml", "", "out.xml:1: this is not whole XML"),
        ("out.xml", f"\n\n{JUNIT[:-5]}", "out.xml:3: this is not whole XML"),
        ("out.xml", "<testsuites/>", "holds no results"),
        ("out.xml", "<html/>", "this is not JUnit XML"),
        ("out.xml", f'<!DOCTYPE a [<!ENTITY e SYSTEM "eval.yml">]>{JUNIT}', "a DOCTYPE"),
        ("out.xml", "<testsuite>" * 101, "nested more than 100"),
        (
            "out.xml",
            JUNIT.replace('"a" name="b"/', '"Test suite failed to run" name="b.js"><error/></testcase'),
            "b.js",
        ),
        ("out.json", "", "holds no results"),
        ("out.json", '{"evalId": "e", "results": {"results": [', "this is not valid JSON"),
        ("out.json", '{"evalId": "e", "results": {"results": []}}', "holds no results"),
        (
            "out.json",
            '{"evalId": "e", "results": {"results": [{}]}}',
            "result 1: this is not as promptfoo writes it",
        ),
        (
            "out.json",
            '{"evalId": "e", "results": {"results": [], "stats": {"errors": 2}}}',
            "0 of the 2 results",
        ),
        ("out.csv", "id,score\na,\n", "out.csv:2: a result needs"),
        ("out.csv", "id,score\na,85\n", "out.csv:2: `score` gave 85, and full marks are 1"),
        ("out.csv", "id,score\na,1\na,0\n", "out.csv:3: a second result"),
    ],
)
def test_a_file_that_is_not_whole_is_never_a_pass(project, name, content, message):
    if content is not None:
        project.write(name, content)
    gated(project, name).run().exits(2, message)


def rows(project, *results, **settings):
    project.write("out.jsonl", [*results])
    return gated(project, "out.jsonl", **settings)


def test_rows_have_their_own_trials_scores_and_tags(project):
    run = rows(
        project,
        {"id": "a", "trial": 2, "scores": {"tone": 0, "facts": 1}, "tags": ["x"]},
        {"id": "a", "trial": 1, "scores": {"tone": 1, "facts": 1}, "tags": ["x"]},
        {"id": "b", "scores": {"tone": 1}, "input": "Hi", "output": "Hello"},
        {"id": "c", "error": "boom"},
        gate={"scorers": {"tone": {"min_mean_score": 0.6}}, "tags": {"x": {"min_mean_score": 0.75}}},
    ).run()
    assert [[trial["score"] for trial in result["trials"]] for result in run.results] == [[1, 0.5], [1], [0]]
    assert run.rules == ["scorers.tone.min_mean_score"]


def test_a_crash_of_a_case_with_scores_of_its_own_is_a_drop_and_no_weakening(project):
    both = {"id": "a", "scores": {"tone": 1}}, {"id": "b", "scores": {"facts": 1}}
    rows(project, *both).run(out="main")
    crashed = rows(project, both[0], {"id": "b", "error": "boom"}).run("--baseline", "main", out="crashed")
    assert crashed.exits(1).verdict["regressed"] == ["b"]
    assert rows(project, *both).run("--baseline", "main").exits(0).verdict["weakened"] == []


def test_listed_cases_need_a_result_and_further_scorers_see_the_output(project):
    cases = [{"id": name, "input": "Hi", "expected": "Hello"} for name in "ab"]
    run = rows(
        project, {"id": "a", "score": 1, "output": "Bye"}, cases=cases, scorers=[{"type": "includes"}]
    ).run()
    assert [(each["status"], each["score"]) for each in run.results] == [("failed", 0.5), ("error", 0)]


def test_the_action_gates_results(project, repository):
    rows(project, {"id": "a", "score": 1})
    repository.push().exits(0)
    rows(project, {"id": "a", "score": 0.5, "reason": "Too curt."})
    repository.pull_request().exits(1)
    assert "Too curt." in repository.github.comments[0]["body"]


def test_results_are_never_their_own_base(project):
    project.commit()
    rows(project, {"id": "a", "score": 1}).run("--base", "HEAD").exits(
        2, "out.jsonl, since that is not in git"
    )


def test_a_score_that_vanishes_is_a_weakening_and_a_new_case_without_it_is_none(project):
    both = {"id": "a", "scores": {"tone": 1, "facts": 1}}
    rows(project, both).run(out="main")
    assert (
        rows(project, both, {"id": "b", "scores": {"tone": 1}}).run("--baseline", "main").verdict["weakened"]
        == []
    )
    assert rows(project, {"id": "a", "scores": {"tone": 1}}).run("--baseline", "main").verdict["weakened"]


def test_a_run_that_stops_at_a_known_failure_is_no_pass(project):
    source = "def test_a(): pass\ndef test_b(): assert 0\ndef test_c(): pass\n"
    run_pytest(project, source).run(out="main")
    run_pytest(project, source, "-x").run("--baseline", "main").exits(3, "stopped at a failure")


@pytest.mark.parametrize(
    ("problem", "status"),
    [
        (
            """<error message='failed on setup with "openai.APIConnectionError: Connection error."'/>""",
            "skipped",
        ),
        ('<failure type="Error" message="Connection error."/>', "skipped"),
        ("<failure>Error: 529 Overloaded\n    at call (bot.js:1)</failure>", "skipped"),
        ('<failure type="TypeError" message="fetch failed"/>', "skipped"),
        ('<failure message="httpx.ConnectError: All connection attempts failed"/>', "skipped"),
        ('<failure message="ValueError: 503 items are left"/>', "failed"),
        ('<failure type="AssertionError" message="Connection error."/>', "failed"),
        ("<failure>Error: expect(received).toBe(expected) HTTP 503</failure>", "failed"),
    ],
)
def test_an_outage_in_a_test_is_told_from_its_failure(project, problem, status):
    project.write("out.xml", f'<testsuite><testcase name="a">{problem}</testcase></testsuite>')
    assert gated(project, "out.xml").run().statuses == [status]


RERUN = """
import itertools, pytest
tries = itertools.count()
def test_bad(): assert 0
def test_flaky(): assert next(tries)
@pytest.mark.xfail
def test_known(): assert 0
"""


@pytest.mark.long
def test_a_test_that_fails_all_its_reruns_scores_0_and_so_does_an_xfail(project):
    run = run_pytest(project, RERUN, "-p", "pytest_rerunfailures", "--reruns", "3").run().exits(0)
    assert [result["score"] for result in run.results] == [0, 1, 0]


@pytest.mark.long
def test_a_test_that_main_skips_too_blocks_nothing_and_a_new_skip_is_a_gap(project):
    def skipping(number):
        source = (
            f"import pytest\n@pytest.mark.parametrize('n', "
            f"range(6))\ndef test(n):\n    n < {number} and pytest.skip()"
        )
        return gated(run_pytest(project, source), "out.xml", gate=HOLD | {"min_pass_rate": 1})

    skipping(2).run(out="main").exits(0)
    project.run("--baseline", "main").exits(0, "quality held")
    run = skipping(3).run("--baseline", "main").exits(1, "needs a look")
    assert run.verdict["gaps"] == [{"id": "test_bot::test[2]", "why": "skipped"}]
    project.run("--baseline", "main", "--accept").exits(0)
    skipping(5).run().exits(3)
    project.write("test_other.py", "def test(): pass")
    run_pytest(project, "import pytest\npytest.importorskip('absent')").run("--baseline", "main").exits(
        1, "needs a look"
    )


@pytest.mark.long
def test_deleting_a_numbered_test_breaks_no_other(project):
    def with_cases(*right):
        source = (
            f"import pytest\n@pytest.mark.parametrize('case', "
            f"{[{'ok': each} for each in right]})\ndef test(case): assert case['ok']"
        )
        return gated(run_pytest(project, source), "out.xml", gate={"max_regression": 0.25, "max_broken": 1})

    with_cases(1, 0, 1, 1, 0).run(out="main")
    assert with_cases(0, 1, 1, 0).run("--baseline", "main").exits(0, "`ids=`").verdict["regressed"] == []
    assert len(with_cases(0, 0, 0, 1).run("--baseline", "main").exits(1).verdict["regressed"]) == 2


def test_what_node_writes(project, program):
    source = """
        import { describe, test } from "node:test";
        describe("one", () => { test("a", () => {}); test("later", { todo: true }, () => { throw 1; }); });
        describe("two", () => { test("a", () => { throw new Error("wrong"); }); });
        test("slow", () => { throw new Error("Request timed out."); });
    """
    command = [program("node"), "--test", "--test-reporter=junit", project.write("bot.test.mjs", source)]
    project.write("out.xml", subprocess.run(command, env=project.env, capture_output=True).stdout)
    statuses = {key: result["status"] for key, result in by_id(gated(project, "out.xml").run()).items()}
    assert [status for key, status in statuses.items() if key.endswith("test::a")] == ["passed", "failed"]
    assert (statuses["test::later"], statuses["test::slow"]) == ("skipped", "skipped")


@pytest.mark.slow
def test_what_jest_writes(project, program):
    packages = ["jest@30.5.2", "jest-junit@17.0.0"]
    subprocess.run(
        [program("npm"), "install", "--silent", "--no-audit", "--prefix", project.path, *packages], check=True
    )
    project.write("a.test.js", 'test("adds", () => {}); test.todo("later");')
    project.write("b.test.js", 'test("adds", () => expect(1).toBe(2));')
    variables = project.env | {"JEST_JUNIT_SUITE_NAME": "{filepath}"}
    subprocess.run(
        ["node_modules/.bin/jest", "--reporters=jest-junit"],
        cwd=project.path,
        env=variables,
        capture_output=True,
    )
    results = by_id(gated(project, "junit.xml").run().exits(0, "`test.todo` cannot be told"))
    assert [results[f"{file}.test.js::adds"]["score"] for file in "ab"] == [1, 0]


def test_other_ways_to_say_that_a_test_did_not_run(project):
    project.write(
        "out.xml",
        '<testsuite><testcase name="a" status="notrun"/><testcase name="b" status="run"/></testsuite>',
    )
    assert gated(project, "out.xml").run().statuses == ["skipped", "passed"]
    project.edit("out.xml", "</testsuite>", '<error message="panic"/></testsuite>')
    project.run().exits(2, "could not run the tests", "panic")


def test_a_refused_key_in_every_result_is_no_regression(project):
    failure = (
        '<testcase name="{}"><failure message="openai.AuthenticationError: Error code: 401"/></testcase>'
    )
    project.write("out.xml", f"<testsuite>{failure.format('a')}{failure.format('b')}</testsuite>")
    gated(project, "out.xml").run().exits(2, "denied access")
    promptfoo(project, {"failureReason": 2, "error": "API error: 401 Unauthorized"}).run().exits(
        2, "denied access"
    )


def test_promptfoos_scale_swapped_provider_fresh_variable_and_embedding_outage(project):
    promptfoo(project, {"score": 9}).run().exits(2, "`out_of: 10`")
    assert project.run("--set", "target.out_of=10").result["score"] == 0.9

    def second(provider, **result):
        prompts = [{"provider": each, "raw": "x", "label": "x"} for each in ("a", provider)]
        return promptfoo(project, {}, {"promptIdx": 1} | result, prompts=prompts)

    second("b").run(out="main")
    second("c", score=0, success=False).run("--baseline", "main").exits(1, "quality regressed")
    for out, options in (("first", ()), ("second", ("--baseline", "first"))):
        run = promptfoo(project, {"testCase": {"vars": {"q": "hi", "session": out}}}).run(*options, out=out)
    run.exits(1, "only in `session`")
    for reason, status in (
        ("API error: 429 Too Many Requests", "skipped"),
        ("Expected output to contain 429", "failed"),
    ):
        grading = {"componentResults": [{"pass": False, "reason": reason}]}
        assert promptfoo(
            project, {"score": 0, "success": False, "gradingResult": grading}
        ).run().statuses == [status]
