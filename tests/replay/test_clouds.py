"""The clouds' real clients, through the gateway."""

import json
import shutil

import pytest

from tests.helpers.agents import RECORDED
from tests.helpers.clouds import AZURE_TOKEN, Clouds
from tests.helpers.model_server import ModelServer

pytestmark = pytest.mark.long

SAID = '[{"role": "user", "content": text}]'
CLAUDE = f"""
    import anthropic
    def answer(text):
        client, asked = anthropic.CLIENT(), dict(model="MODEL", max_tokens=9, messages={SAID})
        with client.messages.stream(**asked) as stream:
            return client.messages.create(**asked).content[0].text + stream.get_final_text()
"""
APPS = {
    "azure": f"""
        import openai
        def answer(text):
            client, asked = openai.AzureOpenAI(), dict(model="gpt-4o", messages={SAID})
            parts = client.chat.completions.create(stream=True, **asked)
            streamed = "".join(part.choices[0].delta.content or "" for part in parts)
            return client.chat.completions.create(**asked).choices[0].message.content + streamed
    """,
    "bedrock": CLAUDE.replace("CLIENT", "AnthropicBedrock").replace(
        "MODEL", "eu.anthropic.claude-sonnet-4-5-20250929-v1:0"
    ),
    "bedrock-boto3": """
        import boto3
        def answer(text):
            client = boto3.client("bedrock-runtime")
            said = [{"role": "user", "content": [{"text": text}]}]
            asked = dict(modelId="amazon.nova-pro-v1:0", messages=said)
            events = [each.get("contentBlockDelta") for each in client.converse_stream(**asked)["stream"]]
            streamed = "".join(each["delta"]["text"] for each in events if each)
            return client.converse(**asked)["output"]["message"]["content"][0]["text"] + streamed
    """,
    "vertex": CLAUDE.replace("CLIENT", "AnthropicVertex").replace("MODEL", "claude-sonnet-4-5@20250929"),
    "vertex-genai": """
        from google import genai
        def answer(text):
            client, asked = genai.Client(vertexai=True), dict(model="gemini-2.5-flash", contents=text)
            streamed = "".join(part.text for part in client.models.generate_content_stream(**asked))
            return client.models.generate_content(**asked).text + streamed
    """,
}
AZURE_IN_JAVASCRIPT = """
    import { AzureOpenAI } from "openai";
    const client = new AzureOpenAI(), messages = [{ role: "user", content: "c0" }];
    let said = (await client.responses.create({ model: "gpt-4o", input: "c0" })).output_text;
    const parts = await client.chat.completions.create({ model: "gpt-4o", messages, stream: true });
    for await (const part of parts) said += part.choices[0].delta.content ?? "";
    console.log(said);
"""
TWICE = [{"input": "c0", "expected": "c0c0"}]


@pytest.fixture
def clouds(project):
    with Clouds() as server:
        yield server


def records_and_replays(project, clouds, cloud):
    without_login = project.env | clouds.settings(cloud)
    project.env = without_login | clouds.login(cloud, project)
    first = project.run(out="base").exits(0)
    assert first.stats["live_calls"] == 2
    assert first.stats["spend"] > 0
    clouds.requests.clear()
    project.env = without_login
    shutil.rmtree(project.path / ".evalgate")
    assert project.run("--baseline", "base").exits(0).stats["replayed_calls"] == 2
    assert not clouds.requests


@pytest.mark.parametrize("client", APPS)
def test_a_client_is_recorded_and_replayed_without_a_login(project, clouds, client):
    project.suite(TWICE, APPS[client], target=RECORDED)
    records_and_replays(project, clouds, client.partition("-")[0])


@pytest.mark.slow
@pytest.mark.parametrize("has_openai_too", [False, True])
def test_javascripts_azure_client_never_reaches_openai(project, clouds, node_modules, has_openai_too):
    (project.path / "node_modules").symlink_to(node_modules / "node_modules")
    project.write(
        "app.mjs",
        AZURE_IN_JAVASCRIPT.replace(
            "AzureOpenAI()", 'AzureOpenAI({ endpoint: "" })' if has_openai_too else "AzureOpenAI()"
        ),
    )
    project.suite(TWICE, target={"command": ["node", "app.mjs"], "record": True})
    with ModelServer() as openai:
        del project.env["OPENAI_BASE_URL"]
        project.env |= openai.variables if has_openai_too else {}
        records_and_replays(project, clouds, "azure")
        assert not openai.requests


def test_a_wrong_signature_is_a_refused_key_and_no_regression(project, clouds):
    project.env |= (
        clouds.settings("bedrock") | clouds.login("bedrock", project) | {"AWS_SECRET_ACCESS_KEY": "x" * 20}
    )
    project.suite(TWICE, APPS["bedrock-boto3"], target=RECORDED).run().exits(2, "Bad signature")


def test_a_miss_without_a_login_says_so(project, clouds):
    project.env |= clouds.settings("bedrock")
    project.suite(TWICE, APPS["bedrock"], target=RECORDED).run().exits(2, "no login was found")


def test_a_judge_on_azure_takes_the_default_credentials(project, clouds):
    token = json.dumps({"accessToken": AZURE_TOKEN, "expires_on": 4_000_000_000})
    project.write("bin/az", f"#!/bin/sh\necho '{token}'\n").chmod(0o755)
    project.env |= clouds.settings("azure") | {"AZURE_TOKEN_CREDENTIALS": "AzureCliCredential"}
    project.env["PATH"] = f"{project.path / 'bin'}:{project.env['PATH']}"
    project.suite(scorers=[{"type": "correctness", "judge": "azure/gpt-4o"}], providers={"azure": {}})
    assert project.run().exits(0).stats["live_calls"] == 1
