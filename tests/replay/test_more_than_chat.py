"""What the gateway does besides recording a plain chat."""

from dataclasses import replace

import pytest

from tests.helpers.agents import PLAIN_AGENT, RECORDED
from tests.helpers.model_server import KEY, ModelServer, error
from tests.helpers.server import Response, Server

pytestmark = pytest.mark.long

UPLOADER = """
    import os, requests
    def answer(text):
        reply = requests.post(os.environ["FILES_URL"] + "/up", files={"file": ("a.txt", text)})
        return reply.headers["x-next-page"] + reply.headers.get("set-cookie", "")
"""
SDK = """
import openai, os
client = openai.OpenAI()
def answer(text):
    said, new = [{'role': 'user', 'content': text}], os.urandom(8).hex()
    """


def test_labels_that_the_model_never_sees_are_no_part_of_the_key(project, model):
    app = SDK + "asked = dict(user=new, prompt_cache_key=new, metadata={'a': new})\n    "
    app += "return client.responses.create(model='m', input=[said[0] | {'id': new}], **asked).output_text"
    project.suite(app=app, target=RECORDED)
    assert [project.run().exits(0).stats["live_calls"] for _ in "12"] == [1, 0]


def test_an_upload_replays_with_its_reply_headers_but_no_cookie(project):
    with Server(lambda _: Response({}, headers={"X-Next-Page": "c0", "Set-Cookie": "a=b"})) as files:
        project.suite(app=UPLOADER, target=RECORDED | {"record": {"services": {"FILES_URL": files.url}}})
        assert [project.run().exits(0).stats["live_calls"] for _ in "12"] == [1, 0]
        assert b"c0" in files.requests[0].data


def test_a_server_of_json_rpc_sees_the_calls_that_a_new_one_builds_on(project):
    app = """
        import os, requests
        def call(method):
            sent = {"jsonrpc": "2.0", "id": os.urandom(4).hex(), "method": method}
            assert requests.post(os.environ["RPC_URL"], json=sent).json()["id"] == sent["id"]
        def answer(text):
            call("write"), call("read")
            return text
    """
    with Server(lambda request: {"jsonrpc": "2.0", "id": request.body["id"], "result": 1}) as server:
        project.suite(app=app, target=RECORDED | {"record": {"services": {"RPC_URL": server.url}}})
        assert [project.run().exits(0).stats["live_calls"] for _ in "12"] == [2, 0]
        project.edit("app.py", '"read"', '"list"')
        project.run().exits(0)
        assert [request.body["method"] for request in server.requests[2:]] == ["write", "list"]


def test_a_clients_own_variable_keeps_its_upstream(project, model):
    app = PLAIN_AGENT.replace("OPENAI_BASE_URL", "OPENAI_API_BASE") + "    answer = ask\n"
    with ModelServer() as proxy:
        project.env["OPENAI_API_BASE"] = f"{proxy.url}/v1"
        assert project.suite(app=app, target=RECORDED).run().exits(0).stats["live_calls"] == 1
        assert (len(proxy.requests), len(model.requests)) == (1, 0)


def test_a_stream_is_asked_for_its_usage(project, model):
    app = SDK + "parts = client.chat.completions.create(model='gpt-4o', messages=said, stream=True)\n    "
    project.suite(
        app=app + "return ''.join(p.choices[0].delta.content or '' for p in parts)", target=RECORDED
    )
    project.run().exits(0)
    assert model.take_calls()[0].body["stream_options"] == {"include_usage": True}


def test_a_response_in_the_background_is_waited_for(project, model):
    usual = model.respond

    def respond(request):
        if request.method == "POST":
            return {"id": "r", "object": "response", "status": "queued", "output": []}
        return usual(replace(request, method="POST", data=model.requests[0].data))

    model.respond = respond
    app = SDK + "begun = client.responses.create(model='m', input=text, background=True)\n    "
    project.suite(app=app + "return client.responses.retrieve(begun.id).output_text", target=RECORDED)
    assert [project.run().exits(0).stats["live_calls"] for _ in "12"] == [1, 0]


def test_an_endpoint_that_is_not_recorded_is_passed_on(project, model):
    model.respond = lambda request: {"id": "c0", "key": request.headers["authorization"] == f"Bearer {KEY}"}
    app = SDK + "found = client.files.retrieve('f')\n    return found.key and found.id"
    project.suite(app=app, target=RECORDED).run().exits(0)
    assert [request.path for request in model.requests] == ["/v1/files/f"]


@pytest.mark.parametrize("is_available", [True, False])
def test_flex_halves_the_bill_and_neither_the_key_nor_the_gated_cost(project, model, is_available):
    usual = model.respond

    def respond(request):
        if "service_tier" not in request.body:
            return usual(request)
        return (
            usual(request) | {"service_tier": "flex"} if is_available else error(429, "Resource unavailable")
        )

    model.respond = respond
    project.suite(target={"model": "openai/gpt-4o"})
    ordinary = project.run("--cache", "off").exits(0).stats
    flex = project.run("--set", "providers.openai.tier=flex").exits(0).stats
    assert flex["spend"] == pytest.approx(ordinary["spend"] / (2 if is_available else 1))
    assert (flex["cost_per_trial"], flex["flex_calls"]) == (ordinary["cost_per_trial"], is_available)
    assert project.run().exits(0).stats["live_calls"] == 0
    project.run("--set", "providers.anthropic.tier=flex").exits(2, "no flex tier")


def test_an_hour_in_the_cache_and_web_searches_are_priced(project, model):
    usual = model.respond
    usage = {"input_tokens": 0, "output_tokens": 0, "cache_creation_input_tokens": 100_000}
    usage |= {
        "cache_creation": {"ephemeral_1h_input_tokens": 100_000},
        "server_tool_use": {"web_search_requests": 5},
    }
    model.respond = lambda request: usual(request) | {"usage": usage}
    project.suite(target={"model": "anthropic/claude-sonnet-4-5"})
    assert project.run().exits(0).stats["spend"] == pytest.approx(0.60 + 0.05)
