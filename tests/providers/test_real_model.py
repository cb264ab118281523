"""Against a server that we did not write. Its model is too small for its answers to matter."""

import os

import pytest

from tests.helpers.model_server import ModelServer

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def real_server(project):
    if not os.environ.get("OPENAI_BASE_URL", "").startswith("http://127.0.0.1:"):
        pytest.skip("OPENAI_BASE_URL names no model server on loopback")
    with ModelServer() as stand_in:
        project.env |= {name: os.environ[name] for name in stand_in.variables if "GEMINI" not in name}


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_target_and_a_judge(project, provider):
    judge = {"model": "openai/smol", "params": {"temperature": 0, "max_tokens": 500}}
    run = project.suite(
        [{"input": "What is the capital of France?", "expected": "Paris"}],
        target={"model": f"{provider}/smol", "params": {"max_tokens": 20, "temperature": 0}},
        scorers=[{"type": "includes"}, {"type": "rubric", "judge": judge, "criteria": [{"name": "correct"}]}],
    ).run()
    assert (run.result["error"], run.result["scores"]["includes"]) == (None, 1)
    assert run.result["details"]["rubric"]["grades"]["correct"] in range(1, 6)
    assert run.stats["usage"]["target"]["output_tokens"] > 0


def test_a_simulated_conversation_comes_to_an_end(project):
    smol = {"model": "openai/smol", "params": {"temperature": 0, "max_tokens": 200}}
    run = project.suite(
        [{"simulated_user": {"goal": "Find out the capital of France", "max_turns": 3}}],
        target=smol | {"params": {"temperature": 0, "max_tokens": 40}},
        simulator=smol,
        scorers=[{"type": "regex", "pattern": "."}],
    ).run()
    assert run.exits(0).result["trials"][0]["ended"] in ("user", "max_turns")
    assert project.run().exits(0).stats["live_calls"] == 0
