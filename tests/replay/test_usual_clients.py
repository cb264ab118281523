"""Clients that read other variables than the vendors' own, and MCP."""

import contextlib
import socket
import subprocess

import pytest

from tests.helpers.agents import RECORDED
from tests.helpers.model_server import KEY
from tests.helpers.project import numbered, wait_until
from tests.helpers.server import free_port

pytestmark = pytest.mark.slow

QUIET = {"LANGSMITH_TRACING": "false", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
LANGCHAIN = """
    from IMPORT as Chat
    def answer(text):
        model = Chat(model="MODEL")
        return model.invoke(text).text + "".join(part.text for part in model.stream(text))
"""
LITELLM = """
    import litellm
    def answer(text):
        asked = dict(model="MODEL", messages=[{"role": "user", "content": text}])
        parts = litellm.completion(stream=True, **asked)
        streamed = "".join(part.choices[0].delta.content or "" for part in parts)
        return litellm.completion(**asked).choices[0].message.content + streamed
"""
APPS = {
    "langchain-openai": LANGCHAIN.replace("IMPORT", "langchain_openai import ChatOpenAI").replace(
        "MODEL", "gpt-4o"
    ),
    "langchain-anthropic": LANGCHAIN.replace("IMPORT", "langchain_anthropic import ChatAnthropic").replace(
        "MODEL", "claude-sonnet-4-5"
    ),
    "llamaindex": """
        from llama_index.llms.openai import OpenAI
        def answer(text):
            model = OpenAI(model="gpt-4o")
            return model.complete(text).text + [*model.stream_complete(text)][-1].text
    """,
    **{
        f"litellm-{model.partition('/')[0]}": LITELLM.replace("MODEL", model)
        for model in ("openai/gpt-4o", "anthropic/claude-sonnet-4-5", "gemini/gemini-2.5-flash")
    },
}
MCP_SERVER = """
    import sys
    from mcp.server.mcpserver import MCPServer
    server = MCPServer("shop")

    @server.tool()
    def look_up(name: str) -> str:
        return name

    server.run("streamable-http", port=int(sys.argv[1]))
"""
MCP_CLIENT = """
    import os
    from mcp import Client
    async def answer(text):
        async with Client(os.environ["SHOP_URL"], mode="MODE") as client:
            [tool] = (await client.list_tools()).tools
            return (await client.call_tool(tool.name, {"name": text})).content[0].text
"""


@pytest.mark.parametrize("client", APPS)
def test_a_framework_is_recorded_priced_and_replayed(project, model, python, client):
    project.env |= QUIET
    target = RECORDED | {"interpreter": python}
    project.suite([{"input": "c0", "expected": "c0c0"}], APPS[client], target=target)
    stats = project.run(out="base").exits(0).stats
    assert stats["live_calls"] == len(model.take_calls()) == 2
    assert stats["spend"] > 0
    project.env = {name: value for name, value in project.env.items() if value != KEY}
    assert project.run("--baseline", "base").exits(0).stats["replayed_calls"] == 2


@contextlib.contextmanager
def serving(project, python, url):
    port = int(url.rpartition(":")[2])

    def is_up():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen([python, "server.py", str(port)], cwd=project.path, env=project.env) as server:
        try:
            wait_until(is_up)
            yield
        finally:
            server.kill()


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_mcp_replays_with_its_server_stopped_until_the_server_is_edited(project, python, mode):
    url = f"http://127.0.0.1:{free_port()}"
    project.write("server.py", MCP_SERVER)
    record = {"services": {"SHOP_URL": {"url": f"{url}/mcp", "depends_on": "server.py"}}}
    target = RECORDED | {"interpreter": python, "record": record}
    project.suite(numbered(2), MCP_CLIENT.replace("MODE", mode), target=target, gate={"max_regression": 0.05})
    with serving(project, python, url):
        project.run(out="base").exits(0)
    assert project.run("--baseline", "base").exits(0).stats["live_calls"] == 0
    project.edit("server.py", "return name", "return 'nothing'")
    project.run("--baseline", "base").exits(3, "SHOP_URL")
    with serving(project, python, url):
        project.run("--baseline", "base").exits(1, "quality regressed")
