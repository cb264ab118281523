import asyncio
import time

import psutil
import pytest

from evalgate import Case, EvalgateError, gate, run_eval
from tests.helpers.project import numbered

CASES = [Case(id="a", input="1", expected="2"), {"id": "b", "input": "2", "expected": "4", "tags": ["even"]}]
EXACT = [{"type": "exact_match"}]


def double(text):
    return str(int(text) * 2)


def test_functions_and_mappings_score_together():
    def short(output, case):
        return case.id == "a"

    report = run_eval(CASES, target=double, scorers=[*EXACT, short], weights={"exact_match": 3})
    assert ([result.score for result in report.results], report.by_scorer["short"]) == ([1, 0.75], 0.5)
    assert gate(report, min_pass_rate=1).ok
    assert [reason.rule for reason in gate(report, min_mean_score=0.9).reasons] == ["min_mean_score"]


def test_a_baseline_is_a_report_or_a_folder(tmp_path):
    good = run_eval(CASES, double, EXACT, out=tmp_path)
    worse = run_eval(CASES, lambda text: "2", EXACT)
    for baseline in (good, tmp_path):
        assert gate(worse, baseline=baseline, max_regression=0.1).regression == 0.5
    assert gate(worse, baseline=good, max_regression=0.5).warnings == []


def test_it_works_within_a_running_loop_with_an_async_target():
    async def flaky(text, case):
        tried.append(case.id)
        return double(text) if tried.count(case.id) > 1 else 1 / 0

    async def notebook():
        return run_eval(CASES, flaky, EXACT, retries=1)

    tried = []
    assert asyncio.run(notebook()).passed == 2


@pytest.mark.parametrize(
    "options", [{"weights": {"exact": 1}}, {"weights": {"exact_match": -1}}, {"threshold": 70}, {"repeat": 2}]
)
def test_a_mistake_raises(options):
    with pytest.raises(EvalgateError):
        run_eval(CASES, double, EXACT, **options)


@pytest.mark.parametrize("case", ["text", Case(input={1, 2})])
def test_what_is_no_case_raises(case):
    with pytest.raises(EvalgateError, match=r"cases\[0\]"):
        run_eval([case], double, EXACT)


def test_the_secrets_of_one_call_are_not_those_of_the_next(monkeypatch):
    def output():
        return run_eval(CASES[:1], lambda text: "a-long-secret-4711", EXACT).results[0].output

    async def notebook():
        return output()

    monkeypatch.setenv("SERVICE_TOKEN", "a-long-secret-4711")
    assert output() == asyncio.run(notebook()) == "[redacted]"
    monkeypatch.delenv("SERVICE_TOKEN")
    assert output() == "a-long-secret-4711"


def test_limits_on_latency_and_cost_apply_to_a_report_in_memory():
    report = run_eval(CASES, lambda text: {"output": double(text), "usage": {"cost": 0.5}}, EXACT)
    assert gate(report, max_latency_p95=10, max_cost=1).ok
    assert [reason.rule for reason in gate(report, max_latency_p95=1e-9, max_cost=0.9).reasons] == [
        "max_cost",
        "max_latency_p95",
    ]


def test_a_function_scorer_sees_the_same_case_as_in_eval_yml(project, monkeypatch):
    source = "import json\ndef sees(output, case):\n    return {'score': 1, 'reason': json.dumps(vars(case))}"
    project.write("checks.py", source)
    run = project.suite(CASES[1:], scorers=[{"type": "python", "function": "checks:sees"}]).run()
    monkeypatch.chdir(project.path)
    exec(source, names := {})
    [result] = run_eval(CASES[1:], lambda text: text, [names["sees"]]).results
    assert result.details["sees"] == run.result["details"]["python"]
    assert result.trials[0].scores == {"sees": 1}


def test_a_call_leaves_no_file_open():
    before = {file.path for file in psutil.Process().open_files()}
    report = run_eval(CASES, lambda text: text * 100_000, EXACT)
    assert ({file.path for file in psutil.Process().open_files()}, len(report.results[0].output)) == (
        before,
        100_000,
    )


def test_reasons_name_the_failing_cases():
    cases = [Case(id=name, input=name, expected="good") for name in ("good", "bad", "worse")]
    report = run_eval(cases, str, [{"type": "exact_match"}])
    assert gate(report).reasons[0].endswith("Cases: bad, worse.")
    baseline = run_eval(cases, lambda text: "good" if text != "worse" else text, [{"type": "exact_match"}])
    assert gate(report, baseline=baseline, max_regression=0).reasons[0].endswith("Cases: bad.")


def test_a_scorer_that_asserts_scores_1_or_0():
    def is_short(output, case):
        assert len(output) < 3, "It is too long."

    async def is_lower(output):
        assert output.islower()

    report = run_eval([Case(input="hi"), Case(input="Hello")], str, [is_short, is_lower])
    assert [(each.status, each.score) for each in report.results] == [("passed", 1), ("failed", 0)]
    details = report.results[1].details
    assert details["is_short"]["reason"].startswith("It is too long.")
    assert "islower" in details["is_lower"]["reason"]


def test_one_that_merely_forgets_to_return_does_not_pass():
    def forgets(output):
        output.islower()

    def sometimes(output):
        assert output
        if output.isupper():
            return 0.5
        return None

    assert [run_eval([Case(input="hi")], str, [each]).errors for each in (forgets, sometimes)] == [1, 1]


def test_a_scorer_of_eval_yml_may_assert_too_unless_python_drops_assertions(project):
    project.write("checks.py", "def is_first(output, case):\n    assert output == 'c0'\n")
    run = project.suite(numbered(2), scorers=[{"type": "python", "function": "checks:is_first"}]).run()
    assert run.exits(1, "assert output == 'c0'").statuses == ["passed", "failed"]
    project.env["PYTHONOPTIMIZE"] = "1"
    assert project.run().statuses == ["error", "error"]


def test_an_async_target_that_blocks_past_the_timeout_is_an_error():
    async def blocks(text):
        time.sleep(0.2)
        return text

    report = run_eval([Case(input="a", expected="a")], blocks, [{"type": "exact_match"}], timeout=0.1)
    assert "timed out" in report.results[0].error
