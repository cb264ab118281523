"""The real Claude Code and Codex, with a stand-in for their models."""

import json
import os

import pytest

from evalgate.targets.agent import AGENTS
from tests.helpers import npm
from tests.helpers.model_server import KEY, Says
from tests.helpers.namespace import has_only_loopback, rerun_in_namespace

pytestmark = pytest.mark.slow

SKILL = (
    "---\nname: invoice\ndescription: Works out invoices.\n---\n\nThe rate of VAT is 20 percent.\nBe brief.\n"
)
RULES = "Always answer in euros.\nNever guess.\n"
STEPS = {
    "claude-code": [("Skill", {"skill": "invoice"}), ("Bash", {"command": "ls -la; pwd; cat order.csv"})],
    "codex": [
        ("exec_command", {"cmd": "cat .agents/skills/invoice/SKILL.md"}),
        ("exec_command", {"cmd": "ls -la; pwd; cat order.csv"}),
    ],
}


@pytest.fixture(scope="module")
def agents(tmp_path_factory):
    if "EVALGATE_TEST_AGENTS" in os.environ:
        return os.environ["EVALGATE_TEST_AGENTS"]
    packages = [npm.CLAUDE_CODE, "@openai/codex@0.177.3"]
    return str(npm.installed(tmp_path_factory.mktemp("agents"), *packages) / "node_modules/.bin")


def worker(agent):
    """It loads the skill, looks at the order, and is right if it has been told all that it needs."""

    def answer(call):
        sent = json.dumps(call.body)
        done = sent.count('"type": "tool_result"') + sent.count('"type": "function_call_output"')
        if done < 2:
            return Says(calls=[STEPS[agent][done]])
        knows = all(each in sent for each in ("in euros", "20 percent", "chair,100"))
        return "120 euros" if knows else "I cannot tell."

    return answer


@pytest.mark.parametrize("agent", STEPS)
def test_a_task_is_replayed_and_an_edit_is_named(request, agents, project, model, agent):
    if not has_only_loopback() or "EVALGATE_TEST_AGENTS" not in os.environ:
        return rerun_in_namespace(request, {"EVALGATE_TEST_AGENTS": agents})
    project.env["PATH"] += os.pathsep + agents
    model.answer = worker(agent)
    case = {
        "id": 1,
        "prompt": "Invoice the order.",
        "expected_output": "120 euros",
        "files": ["evals/order.csv"],
    }
    project.write("invoice/evals/evals.json", json.dumps({"skill_name": "invoice", "evals": [case]}))
    project.write("invoice/evals/order.csv", "chair,100\n")
    project.write("invoice/SKILL.md", SKILL)
    project.write("AGENTS.md", RULES)
    target = {"agent": agent, "model": "m", "instructions": "AGENTS.md", "skills": ["invoice"]}
    scorers = [{"type": "skill_used", "weight": 0, "required": True}, {"type": "exact_match"}]
    project.suite("invoice/evals/evals.json", target=target, scorers=scorers, gate={"max_regression": 0.05})
    project.commit()

    first = project.run(out="base").exits(0)
    assert first.stats["live_calls"] == 3
    assert [call["name"] for call in first.result["tool_calls"]] == [name for name, _ in STEPS[agent]]
    assert {
        each.request.headers.get("x-api-key") or each.request.headers["authorization"][7:]
        for each in model.take_calls()
    } == {KEY}

    with_keys, project.env = project.env, {name: value for name, value in project.env.items() if value != KEY}
    assert project.run("--baseline", "base").exits(0).stats["replayed_calls"] == 3
    assert not model.requests

    project.env = with_keys
    for name, text, old in (
        ("AGENTS.md", RULES, "Always answer in euros."),
        ("invoice/SKILL.md", SKILL, "The rate of VAT is 20 percent."),
    ):
        project.edit(name, old, "Do as you like.")
        cause, *others = project.run("--baseline", "base").exits(1).verdict["causes"]
        # `ls` shows the new size of the edited file.
        listed = AGENTS[agent].instructions
        assert all(each["finding"] == "harmless" and listed in each["after"] for each in others)
        assert (cause["finding"], cause["before"], cause["file"]) == ("cause", old, name)
        project.write(name, text)
    return None
