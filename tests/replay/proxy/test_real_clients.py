"""Real clients with their addresses in their code, where there is nothing but loopback."""

import json
import os
import shutil

import pytest

from tests.helpers import npm
from tests.helpers.namespace import has_only_loopback, rerun_in_namespace
from tests.helpers.project import numbered
from tests.helpers.shop import LIMIT

pytestmark = pytest.mark.slow

PYTHON = """
import os
KEY = os.environ["SHOP_LLM_KEY"]
{}
def answer(text):
    messages = [dict(role="system", content=open("prompt.txt").read()), dict(role="user", content=text)]
    return {}
"""
WHOLE = ".choices[0].message.content"
STREAM = "''.join(part.choices[0].delta.content or '' for part in {} if part.choices)"
IN_PYTHON = {
    "openai": (
        "import openai\n"
        "chat = openai.OpenAI(base_url='https://openrouter.ai/api/v1', api_key=KEY).chat.completions",
        "chat.create(model='openai/gpt-4o', messages=messages)" + WHOLE,
    ),
    "openai-stream": (
        "import openai\n"
        "chat = openai.OpenAI(base_url='https://api.openai.com/v1', api_key=KEY).chat.completions",
        STREAM.format("chat.create(model='gpt-4o', messages=messages, stream=True)"),
    ),
    "anthropic": (
        "import anthropic\nclient = anthropic.Anthropic(base_url='https://api.anthropic.com', api_key=KEY)",
        "client.messages.create(model='claude-sonnet-4-5', max_tokens=9, system=messages[0]['content'], "
        "messages=messages[1:]).content[0].text",
    ),
    "groq": (
        "import groq\nchat = groq.Groq(api_key=KEY).chat.completions",
        "chat.create(model='llama-3.3-70b-versatile', messages=messages)" + WHOLE,
    ),
    "mistral": (
        "from mistralai.client import Mistral\nchat = Mistral(api_key=KEY).chat",
        "chat.complete(model='mistral-large-latest', messages=messages)" + WHOLE,
    ),
    "huggingface": (
        "from huggingface_hub import InferenceClient\n"
        "client = InferenceClient(base_url='https://router.huggingface.co/together/v1', api_key=KEY)",
        "client.chat_completion(messages, model='openai/gpt-oss-120b')" + WHOLE,
    ),
    "litellm": (
        "import asyncio, litellm",
        "asyncio.run(litellm.acompletion('deepseek/deepseek-chat', messages, api_key=KEY))" + WHOLE,
    ),
    "requests": (
        "import requests\nURL = 'https://api.x.ai/v1/chat/completions'",
        "requests.post(URL, json=dict(model='grok-4', messages=messages), "
        "headers=dict(Authorization='Bearer ' + KEY)).json()['choices'][0]['message']['content']",
    ),
}
NODE = """
import fs from "node:fs";
const apiKey = process.env.SHOP_LLM_KEY ?? null.missing;
{}
export async function answer(text) {{
  const system = fs.readFileSync("prompt.txt", "utf8");
  return {};
}}
"""
IN_NODE = {
    "openai-node": (
        ["openai@7.79.0"],
        'import OpenAI from "openai";'
        'const { chat } = new OpenAI({ apiKey, baseURL: "https://api.deepseek.com" });',
        '(await chat.completions.create({ model: "deepseek-chat", messages: ['
        '{ role: "system", content: system }, { role: "user", content: text }] }))'
        ".choices[0].message.content",
    ),
    "ai-sdk-google": (
        ["ai@6.0.347", "@ai-sdk/google@3", "zod@4.6.7"],
        'import { createGoogleGenerativeAI } from "@ai-sdk/google"; import { streamText } from "ai";',
        'await streamText({ model: createGoogleGenerativeAI({ apiKey })("gemini-2.5-flash"), '
        "system, prompt: text }).text",
    ),
    "ai-sdk-openai-1": (
        ["ai@4.0", "@ai-sdk/openai@1.0", "zod@3"],
        'import { createOpenAI } from "@ai-sdk/openai"; import { generateText } from "ai";',
        '(await generateText({ model: createOpenAI({ apiKey })("gpt-4o"), system, prompt: text })).text',
    ),
}
CURL = r"""
system=$(awk '{printf "%s\\n", $0}' prompt.txt)
said='[{"role": "system", "content": "'$system'"}, {"role": "user", "content": "'$(cat)'"}]'
curl -sSf https://api.openai.com/v1/chat/completions -H "Authorization: Bearer ${SHOP_LLM_KEY:?}" \
  -d '{"model": "gpt-4o", "messages": '"$said}" | sed 's/.*"content": "\([^"]*\)".*/\1/'
"""
QUIET = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_DISABLE_TELEMETRY": "1"}


def target_of(client, project, installed):
    if client in IN_PYTHON:
        project.write("bot.py", PYTHON.format(*IN_PYTHON[client]))
        return {"python": "bot:answer", "interpreter": installed}
    if client in IN_NODE:
        project.write("bot.mjs", NODE.format(*IN_NODE[client][1:]))
        (project.path / "node_modules").symlink_to(f"{installed}/node_modules")
        return {"node": "bot.mjs:answer"}
    project.write("bot.sh", CURL)
    return {"command": "sh bot.sh"}


@pytest.mark.parametrize("client", [*IN_PYTHON, *IN_NODE, "curl"])
def test_it_is_priced_replays_without_a_key_and_has_its_edit_named(
    request, project, internet, program, client
):
    if not has_only_loopback() or "EVALGATE_TEST_CLIENT" not in os.environ:
        installed = request.getfixturevalue("python") if client in IN_PYTHON else program("curl")
        installed = npm.installed(project.scratch, *IN_NODE[client][0]) if client in IN_NODE else installed
        rerun_in_namespace(request, {"EVALGATE_TEST_CLIENT": str(installed)})
        return
    internet.answer = lambda call: "no" if "Be wrong" in json.dumps(call.body) else call.prompt
    project.env |= QUIET | {"SHOP_LLM_KEY": "Zq7targetsOwnKey4x9Lm2Pw"}
    project.write("prompt.txt", "Repeat.\nBe right.\n")
    target = target_of(client, project, os.environ["EVALGATE_TEST_CLIENT"]) | {"record": True}
    run = project.suite(numbered(4), target=target, gate=LIMIT, repeats=1, concurrency=2).run(out="main")
    assert run.exits(0, "4 of 4 cases passed", "4 live").stats["spend"] > 0
    project.edit("prompt.txt", "Be right", "Be wrong")
    [cause] = project.run("--baseline", "main").exits(1).verdict["causes"]
    assert (cause["finding"], cause["file"], cause["line"]) == ("cause", "prompt.txt", 2)
    project.edit("prompt.txt", "Be wrong", "Be right")
    del project.env["SHOP_LLM_KEY"]
    shutil.rmtree(project.path / ".evalgate")
    project.run("--baseline", "main").exits(0, "0 live, 4 replayed")
