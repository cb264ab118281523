"""A dialect, a rule and a command are each one new file and one registration."""

import shutil

import pytest

from tests.helpers.project import REPOSITORY
from tests.helpers.server import Server

pytestmark = pytest.mark.long


def extend(project, file, source, registry, *edits):
    shutil.copytree(REPOSITORY / "evalgate", project.path / "copy/evalgate")
    project.env["PYTHONPATH"] = str(project.path / "copy")
    project.write(f"copy/evalgate/{file}", source)
    for old, new in edits:
        project.edit(f"copy/evalgate/{registry}", old, new)


def test_a_command(project):
    source = "def command(name: str) -> None:\n    print(f'Hello, {name}.')"
    entry = ("COMMANDS = {", 'COMMANDS = {"greet": "Say hello.",')
    extend(project, "app/commands/greet.py", source, "app/commands/__init__.py", entry)
    project.finish(project.start("--help")).exits(0, "Say hello.")
    project.finish(project.start("greet", "you")).exits(0, "Hello, you.")


def test_a_rule(project):
    page = (REPOSITORY / "docs/architecture.md").read_text()
    source = page.partition("## Add a rule")[2].partition("```python")[2].partition("```")[0]
    key = ("    protect: ", "    max_cases: int | None = None\n    protect: ")
    extend(project, "gating/rules/size.py", source, "core/gate_settings.py", key)
    project.recorded([True] + [False] * 9, gate={"max_cases": 10})
    assert project.finish(project.start("run")).exits(1, "every case must pass").rules == ["min_pass_rate"]
    project.recorded([True, True], gate={"max_cases": 1})
    assert project.finish(project.start("run")).exits(1, "it is too large").rules == ["max_cases"]


def test_a_vendors_dialect(project):
    source = """
        from evalgate.providers.dialects.dialect import ChatEndpoint, Completion, Dialect, ModelApi

        def read(reply):
            message = {"role": "bot", "content": [{"type": "act", "name": reply["act"]}]}
            return Completion(reply["said"], message, "stop", {"input_tokens": 7}, "m")

        def request(model, messages, params, schema):
            return "/say", {"model": model, "messages": messages}

        chats = [ChatEndpoint("/say", read, lambda events, _: events[-1])]
        api = ModelApi("acme", "", "ACME_URL", ["ACME_KEY"], chats, key_header="x-key", chat_request=request)
        DIALECT = Dialect(roles={"bot": "assistant"}, call_types=["act"], api=api)
    """
    entries = [("    anthropic,\n", "    acme,\n    anthropic,\n"), ("in (openai,", "in (acme, openai,")]
    extend(project, "providers/dialects/acme.py", source, "providers/dialects/kinds.py", *entries)
    agent = """
        import json, os, urllib.request

        def answer(text):
            body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
            return json.load(urllib.request.urlopen(os.environ["ACME_URL"] + "/say", body))["said"]
    """
    scorers = [{"type": "exact_match"}, {"type": "tool_calls", "calls": ["look"]}]
    with Server(lambda request: {"said": "c0", "act": "look"}) as vendor:
        project.env |= {"ACME_URL": vendor.url, "ACME_KEY": "acme-key-0123456789"}
        for target in ({"python": "app:answer", "record": True}, {"model": "acme/m"}):
            project.suite(app=agent, target=target, scorers=scorers, providers={"acme": {}})
            assert [project.finish(project.start("run")).exits(0).stats["live_calls"] for _ in "12"] == [1, 0]
        assert [request.headers["x-key"] for request in vendor.requests] == ["acme-key-0123456789"] * 2
