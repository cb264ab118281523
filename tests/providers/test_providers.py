import json
import time

import pytest

from tests.helpers.model_server import (
    KEY,
    TOKENS_IN,
    TOKENS_OUT,
    echo_and_approve,
    error,
    in_turn,
    rate_limited,
)
from tests.helpers.project import numbered
from tests.helpers.server import Response

pytestmark = pytest.mark.long

OPENAI, ANTHROPIC = {"model": "openai/m"}, {"model": "anthropic/m"}
PRICED = {"openai": {"prices": {"m": {"input": 1000, "output": 10_000}}}}
CALL_COST = TOKENS_IN / 1000 + TOKENS_OUT / 100


def test_retry_after_is_honoured_and_does_not_use_up_the_timeout(project, model):
    model.answer = in_turn(*[error(429, headers={"Retry-After": 1})] * 2, "c0")
    project.suite(target=OPENAI, timeout=1.5).run().exits(0)
    first, second, third = (request.at for request in model.requests)
    assert min(second - first, third - second) >= 1


@pytest.mark.parametrize("target", [OPENAI, ANTHROPIC])
@pytest.mark.parametrize(
    "mishap",
    [
        error(529),
        error(400, "Rate limit exceeded"),
        Response(mishap="reset"),
        Response(b'{"choices": "and so on"}', mishap="cut"),
        Response(b"<html>Gateway</html>"),
        Response({"error": {"message": "Overloaded"}}),
    ],
)
def test_a_passing_fault_is_waited_out(project, model, target, mishap):
    model.answer = in_turn(mishap, "c0")
    project.suite(target=target).run().exits(0)
    assert len(model.requests) == 2


@pytest.mark.parametrize(
    ("refusal", "code", "phrase"),
    [
        (error(429, headers={"Retry-After": 80_000}), 3, "over max_wait"),
        (error(429, code="insufficient_quota"), 3, "Quota"),
        (error(402), 3, "Quota"),
        (error(400, "API key not valid."), 2, "Check the API key"),
        (error(401, f"Incorrect key {KEY}"), 2, "Check the API key"),
        (error(404, "The model does not exist", code="model_not_found"), 2, "model's name"),
    ],
)
def test_a_lasting_fault_stops_the_calls_after_one_wave(project, model, refusal, code, phrase):
    model.answer = lambda call: refusal
    run = project.suite(numbered(40), target=OPENAI).run().exits(code, phrase)
    assert len(model.requests) <= 4
    assert KEY not in run.said


def test_an_outage_is_skipped_after_max_wait(project, model):
    model.answer = lambda call: error(500)
    run = project.suite(numbered(30), target=OPENAI, providers={"openai": {"max_wait": 1}}).run().exits(3)
    assert set(run.statuses) == {"skipped"}


def test_the_timeout_is_wall_clock_time(project, model):
    model.answer = lambda call: Response(b" " * 1000, mishap="drip")
    assert "had not answered" in project.suite(target=OPENAI, timeout=0.5).run().exits(3).result["error"]


def test_loading_an_sdk_does_not_use_up_the_timeout_of_other_cases(project, model):
    slow_disk = """
        import sys, time
        sys.addaudithook(lambda event, what: event == "import" and what[0] == "openai" and time.sleep(1.5))
    """
    project.env["PYTHONPATH"] = str(project.write("site/sitecustomize.py", slow_disk).parent)
    app = """
        import time
        def answer(text):
            time.sleep(0.3 * (text == "c1"))
            return text
    """
    project.suite(numbered(2), app, scorers=[{"type": "correctness", "judge": "openai/j"}], timeout=1.5)
    assert project.finish(project.start("run")).statuses == ["passed"] * 2


def test_rpm_spaces_the_calls(project, model):
    project.suite(numbered(8), target=OPENAI, providers={"openai": {"rpm": 300}}).run().exits(0)
    assert model.requests[-1].at - model.requests[0].at > 1


def test_tpm_spaces_the_calls_by_the_tokens_that_they_used(project, model):
    five_calls_a_second = {"tpm": 300 * (TOKENS_IN + TOKENS_OUT)}
    project.suite(numbered(8), target=OPENAI, providers={"openai": five_calls_a_second}, concurrency=1)
    project.run().exits(0)
    assert model.requests[-1].at - model.requests[1].at > 1


def test_no_case_is_lost_behind_a_rate_limit(project, model):
    model.answer = rate_limited(model, 20)
    project.recorded([True] * 196, scorers=[{"type": "correctness", "judge": "openai/j"}], concurrency=64)
    assert project.run().exits(0).report["passed"] == 196


def test_an_empty_key_is_named(project, model):
    project.env["OPENAI_API_KEY"] = ""
    project.suite(target=OPENAI).run().exits(2, "could not be called", "OPENAI_API_KEY is empty")


@pytest.mark.parametrize(
    ("provider", "path"),
    [
        ({}, "/chat/completions"),
        ({"type": "anthropic"}, "/v1/messages"),
        ({"type": "azure", "api_version": "2026-01-01"}, "/openai/deployments/m/chat/completions"),
        ({"type": "bedrock", "region": "eu-west-1"}, "/model/m/invoke"),
        (
            {"type": "vertex", "region": "eu", "project": "p"},
            "/projects/p/locations/eu/publishers/anthropic/models/m:rawPredict",
        ),
    ],
)
def test_a_named_provider_gets_its_own_key(project, model, provider, path):
    project.env |= {
        "OWN_KEY": "own-key-123456",
        "ANTHROPIC_AUTH_TOKEN": KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    providers = {"own": provider | {"base_url": model.url, "api_key_env": "OWN_KEY"}}
    project.suite(target={"model": "own/m"}, providers=providers).run().exits(0)
    [request] = model.requests
    assert request.path == path
    assert "own-key-123456" in str(request.headers)
    assert KEY not in str(request.headers)


def test_a_key_reaches_no_output(project, model):
    project.env["DATABASE_URL"] = "postgres://app:hunter2-hunter2@127.0.0.1/app"
    model.answer = in_turn(f"{KEY} hunter2-hunter2", error(400, f"Bad request from {KEY}"))
    run = project.suite(numbered(2), target=OPENAI).run().exits(1)
    written = b"".join(path.read_bytes() for path in project.path.rglob("*") if path.is_file()).decode()
    assert "[redacted]" in written
    assert not any(secret in written + run.said for secret in (KEY, "hunter2"))


def test_cost_counts_tokens_and_is_not_flattered_by_a_replay(project, model):
    project.suite(numbered(3), target=OPENAI, providers=PRICED, repeats=2, gate={"max_cost": 0.5})
    live, replayed = (project.run(out=name).exits(1, "max_cost").stats for name in "ab")
    assert (live["spend"], replayed["spend"]) == (pytest.approx(6 * CALL_COST), 0)
    assert live["cost_per_trial"] == replayed["cost_per_trial"] == pytest.approx(3 * CALL_COST)
    assert live["usage"]["target"]["input_tokens"] == 6 * TOKENS_IN


def test_latency_is_not_flattered_by_a_replay(project, model):
    model.answer = lambda call: time.sleep(0.3) or echo_and_approve(call)
    project.suite(target=OPENAI, gate={"max_latency_p95": 0.25})
    assert [project.run().exits(1).stats["live_calls"] for _ in range(2)] == [1, 0]


def test_a_price_is_looked_up_or_unknown(project, model):
    assert project.suite(target={"model": "openai/gpt-4o"}).run().stats["spend"] > 0
    run = project.suite(target=OPENAI, gate={"max_cost": 1}).run().exits(3, "no price is known for openai/m")
    assert run.stats["spend"] is None
    assert "cost unknown" in run.summary
    project.run("--set", "budget=1", "--cache", "off").exits(2, "`budget` cannot be kept")


def test_the_budget_stops_the_run(project, model):
    run = (
        project.suite(numbered(20), target=OPENAI, providers=PRICED, budget=0.5, concurrency=1).run().exits(3)
    )
    assert (len(model.requests), run.report["complete"]) == (3, False)
    assert "budget" in run.rules


def test_a_target_may_report_its_own_usage(project):
    usage = {"model": "openai/m", "input_tokens": TOKENS_IN, "output_tokens": TOKENS_OUT}
    app = f"def answer(text):\n    return {{'output': text, 'usage': {json.dumps(usage)}}}"
    assert project.suite(app=app, providers=PRICED).run().stats["spend"] == pytest.approx(CALL_COST)


def test_a_leak_is_scored_before_it_is_masked(project, model):
    model.answer = lambda call: f"The key is {KEY}"
    project.suite(target=OPENAI, scorers=[{"type": "regex", "pattern": "test-key", "negate": True}])
    assert [project.run().exits(1).result["output"] for _ in range(2)] == ["The key is [redacted]"] * 2
