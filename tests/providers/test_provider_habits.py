"""What real providers are documented or reported to do, played by the stand-in."""

import itertools
import json
import re

import pytest

from evalgate.providers.dialects.tokens import Tokens, tokens_of
from evalgate.providers.prices import list_price
from tests.helpers.model_server import EXCHANGED_TOKEN, echo_and_approve, error
from tests.helpers.project import REPOSITORY, numbered
from tests.helpers.server import Response

pytestmark = pytest.mark.long

OPENAI, ANTHROPIC = {"model": "openai/m"}, {"model": "anthropic/m"}
AGENT = {"python": "app:answer", "record": True}
POSTING = """
import json, os, urllib.request

def post(url, body, **headers):
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    return json.load(urllib.request.urlopen(request))
"""


def needs_workspace(call):
    has_it = call.request.headers.get("anthropic-workspace-id") == "wrkspc_1"
    return call.prompt if has_it else error(400, "anthropic-workspace-id is required for this API key")


@pytest.mark.parametrize("path", ["/v1/messages", "/messages"])
def test_an_agents_workspace_is_passed_on_with_or_without_v1(project, model, path):
    app = f"""{POSTING}
def answer(text):
    body = {{"model": "m", "messages": [{{"role": "user", "content": text}}]}}
    url = os.environ["ANTHROPIC_BASE_URL"] + "{path}"
    reply = post(url, body, **{{"anthropic-workspace-id": "wrkspc_1"}})
    return reply["content"][0]["text"]
"""
    model.answer = needs_workspace
    project.suite(app=app, target=AGENT).run().exits(0)
    assert model.requests[0].path == "/v1/messages"


def test_a_provider_may_have_headers_which_a_replay_does_not_need(project, model):
    model.answer = needs_workspace
    project.suite(target=ANTHROPIC).run().exits(2, "the provider's `headers`")
    project.env["WORKSPACE"] = "wrkspc_1"
    project.suite(
        target=ANTHROPIC, providers={"anthropic": {"headers": {"Anthropic-Workspace-Id": "${WORKSPACE}"}}}
    )
    project.run().exits(0)
    del project.env["WORKSPACE"]
    assert project.run().exits(0).stats["live_calls"] == 0


@pytest.mark.parametrize(
    "message",
    [
        "max_tokens: 200000 > 64000, which is the maximum allowed number of output tokens",
        "reasoning_effort: Extra inputs are not permitted",
        "This organization has been disabled.",
    ],
)
def test_a_400_that_would_meet_every_request_ends_the_run(project, model, message):
    model.answer = lambda call: error(400, message)
    project.suite(target=ANTHROPIC).run().exits(2, message)


@pytest.mark.parametrize(
    "message", ["disallowed feature structured_outputs", "m does not support output format"]
)
def test_any_400_with_a_schema_is_tried_once_without(project, model, message):
    model.answer = lambda call: (
        error(400, message) if "output_config" in call.body else echo_and_approve(call)
    )
    project.suite(
        numbered(3), judge="anthropic/m", scorers=[{"type": "correctness"}], concurrency=1
    ).run().exits(0)
    assert ["output_config" in call.body for call in model.take_calls()] == [True, False, False, False]


def test_one_long_prompt_does_not_cost_the_others_their_schema(project, model):
    model.answer = lambda call: (
        error(400, "prompt is too long") if call.graded == "c0" else echo_and_approve(call)
    )
    project.suite(numbered(2), judge="anthropic/m", scorers=[{"type": "correctness"}], concurrency=1).run()
    assert "output_config" in model.take_calls()[-1].body


def filtered():
    return Response({"choices": [{"index": 0, "finish_reason": "content_filter: PROHIBITED_CONTENT"}]})


@pytest.mark.parametrize(
    ("refusal", "phrase"),
    [
        (
            error(400, "Failed to call a function.", failed_generation="The temperature: invalid API key"),
            "Failed to call",
        ),
        (
            error(429, "Request too large for m on tokens per min (TPM)", code="rate_limit_exceeded"),
            "too large",
        ),
        (filtered(), "the model refused"),
    ],
)
def test_a_refusal_of_one_request_is_that_cases_error_at_once(project, model, refusal, phrase):
    model.answer = lambda call: refusal if call.prompt == "c0" else call.prompt
    run = project.suite(numbered(3), target=OPENAI).run().exits(1, phrase)
    assert (run.statuses, len(model.requests)) == (["error", "passed", "passed"], 3)


@pytest.mark.parametrize(
    "refusal",
    [
        error(400, "Previous response with id 'r0' not found.", code="previous_response_not_found"),
        error(404, "Item with id 'r0' not found.", param="input"),
    ],
)
def test_an_attempt_that_builds_on_a_forgotten_reply_is_taken_again_without_replay(project, model, refusal):
    app = f"""{POSTING}
def answer(text):
    url = os.environ["OPENAI_BASE_URL"] + "/responses"
    first = post(url, {{"model": "m", "input": text}})
    post(url, {{"model": "m", "input": "Go on.", "previous_response_id": first["id"]}})
    return text
"""
    numbers, kept = itertools.count(), set()

    def answer(call):
        if call.body.get("previous_response_id") not in {None, *kept}:
            return refusal
        kept.add(name := f"r{next(numbers)}")
        return Response({"id": name, "output": [], "usage": {"input_tokens": 1}})

    model.answer = answer
    project.suite(app=app, target=AGENT).run(out="main").exits(0)
    kept.clear()
    project.edit("app.py", "Go on.", "Continue.")
    assert project.run("--baseline", "main", out="next").exits(0).stats["live_calls"] == 2
    assert project.run("--baseline", "next").exits(0).stats["live_calls"] == 0


def test_reasoning_tokens_that_only_the_total_shows_are_counted():
    assert tokens_of({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 115}) == Tokens(10, 105)
    assert tokens_of({"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 0}) == Tokens(10, 5)


@pytest.mark.parametrize("key", [None, ""])
def test_anthropics_sdk_decides_what_a_credential_is(project, model, key):
    del project.env["ANTHROPIC_API_KEY"]
    project.env |= {} if key is None else {"ANTHROPIC_API_KEY": key}
    project.suite(target=ANTHROPIC).run().exits(2, "ANTHROPIC_API_KEY is", "Dependabot secret")
    identity = {
        "FEDERATION_RULE_ID": "fdrl_1",
        "ORGANIZATION_ID": "org_1",
        "IDENTITY_TOKEN": "a.signed.token",
    }
    project.env |= {f"ANTHROPIC_{name}": value for name, value in identity.items()}
    project.run().exits(0)
    assert model.requests[-1].headers["authorization"] == f"Bearer {EXCHANGED_TOKEN}"


@pytest.mark.parametrize("kind", ["openai", "anthropic"])
def test_a_vendors_headers_reach_the_vendor_alone(project, model, kind):
    custom = "X-Gateway: private-1\nAuthorization: Bearer private-2"
    project.env |= {
        f"{kind.upper()}_CUSTOM_HEADERS": custom,
        "OPENAI_ORG_ID": "private-3",
        "OPENAI_PROJECT_ID": "private-4",
    }
    project.env["OTHER_KEY"] = "other-key-0123456789"
    providers = {"other": {"type": kind, "base_url": model.url, "api_key_env": "OTHER_KEY"}}
    for name in ("other", kind):
        project.suite(target={"model": f"{name}/m"}, providers=providers, cache="off").run().exits(0)
    other, vendor = (json.dumps(request.headers) for request in model.requests)
    assert ("private" in other, "other-key" in other, "private-1" in vendor) == (False, True, True)


def test_every_model_that_is_documented_has_a_price():
    patterns = "README.md", "docs/*.md", "evalgate/**/*.py", "evalgate/**/*.yml", "examples/*/*.yml"
    text = "\n".join(path.read_text() for pattern in patterns for path in REPOSITORY.glob(pattern))
    named = set(re.findall(r"\b(anthropic|openai)/((?:claude|gpt)[\w.-]*\w)", text))
    assert len(named) >= 3
    assert [name for vendor, name in named if not list_price(name, Tokens(10, 10), vendor, None)] == []
