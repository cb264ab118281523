import json
import shlex

import pytest

from tests.helpers.agents import PLAIN_AGENT, RECORDED
from tests.helpers.model_server import Says, in_turn
from tests.helpers.server import Server

ASKED = {"id": "a1", "type": "function", "function": {"name": "look", "arguments": '{"at": 1}'}}
MESSAGES = [
    {"role": "user", "content": "c0"},
    {"role": "assistant", "content": None, "tool_calls": [ASKED]},
    {"role": "tool", "tool_call_id": "a1", "content": "found"},
    {"role": "assistant", "content": "Done."},
]
LOOK = {"name": "look", "arguments": {"at": 1}}
DIALOGUE = [
    {"role": "user", "content": "c0"},
    {"role": "assistant", "content": "", "tool_calls": [LOOK]},
    {"role": "tool", "content": "found", "name": "look"},
    {"role": "assistant", "content": "Done."},
]
SEES = "import json\ndef sees(output, case):\n    return {'score': 1, 'reason': json.dumps(vars(case))}"
SCORERS = [{"type": "python", "function": "checks:sees"}]
LOOP = (
    PLAIN_AGENT
    + """
    def answer(text):
        messages = [{"role": "user", "content": text}]
        while True:
            system = {"role": "system", "content": f"This is step {len(messages)}."}
            messages.append(post({"model": "m", "messages": [system, *messages]}))
            if not messages[-1].get("tool_calls"):
                return messages[-1]["content"]
            for call in messages[-1]["tool_calls"]:
                messages.append({"role": "tool", "tool_call_id": call["id"], "content": RESULT})
    RESULT = "found"
"""
)


def seen(run):
    return json.loads(run.result["details"]["python"]["reason"])


@pytest.mark.parametrize("kind", ["python", "recorded", "command", "http", "outputs"])
def test_the_dialogue_and_the_results_reach_scorers_and_the_report(project, model, kind):
    model.answer = in_turn(Says(calls=[("look", {"at": 1})]), "Done.")
    project.write("checks.py", SEES)
    project.write("outputs.jsonl", [{"id": "c0", "messages": MESSAGES}])
    app = f"def answer(text):\n    return {{'output': 'Done.', 'messages': {MESSAGES}}}"
    with Server(lambda request: {"messages": MESSAGES}) as server:
        target = {
            "python": {"python": "app:answer"},
            "recorded": RECORDED,
            "command": {"command": f"printf %s {shlex.quote(json.dumps(MESSAGES))}"},
            "http": {"http": {"url": server.url}},
            "outputs": {"outputs": "outputs.jsonl"},
        }[kind]
        run = project.suite(app=LOOP if kind == "recorded" else app, target=target, scorers=SCORERS).run()
    assert seen(run.exits(0))["messages"] == run.result["trials"][0]["messages"] == DIALOGUE
    assert seen(run)["tool_calls"] == run.result["tool_calls"] == [LOOK | {"result": "found"}]


@pytest.mark.parametrize("target", [{"command": "cat"}, {"model": "anthropic/m", "system": "Private."}])
def test_one_answer_is_a_dialogue_of_two(project, model, target):
    project.write("checks.py", SEES)
    run = project.suite(target=target, scorers=SCORERS).run()
    assert seen(run)["messages"] == [{"role": role, "content": "c0"} for role in ("user", "assistant")]
    assert (seen(run)["context"], "Private." in run.text("report.json")) == (None, False)


def test_a_new_scorer_sees_the_baselines_own_trace(project):
    row = {"messages": MESSAGES, "context": ["a", {"id": 7, "text": "b"}]}
    project.recorded([row], scorers=[{"type": "regex", "pattern": "."}], gate={"max_regression": 0}).run(
        out="base"
    )
    project.write(
        "checks.py",
        """
        def sees(output, case):
            found = case.tool_calls[0]["result"] == case.messages[2]["content"] == "found"
            return found and case.context == ["a", {"id": "7", "text": "b"}]
        """,
    )
    project.recorded([row | {"context": []}], scorers=SCORERS, gate={"max_regression": 0})
    assert project.run("--baseline", "base").exits(1).verdict["regression"] == 1


def test_an_agent_that_crashes_keeps_its_dialogue(project, model):
    model.answer = in_turn(Says(calls=[("look", {"at": 1})]))
    run = project.suite(app=LOOP.replace('RESULT = "found"', ""), target=RECORDED).run()
    assert (run.statuses, run.result["trials"][0]["messages"]) == (["error"], DIALOGUE[:2])


@pytest.mark.long
def test_ten_times_the_steps_take_about_ten_times_the_disk(project, model):
    def bytes_for(steps):
        model.answer = lambda call: Says(calls=[("look", {})]) if len(call.messages) < 2 * steps else "c0"
        run = project.run("--cache", "refresh", out=f"out-{steps}").exits(0)
        assert [len(call["result"]) for call in run.result["tool_calls"]] == [4000] * (steps - 1)
        return sum(path.stat().st_size for path in run.folder.rglob("*.json*"))

    project.suite(app=LOOP.replace('"found"', '"x" * 4000'), target=RECORDED)
    assert bytes_for(100) < 12 * bytes_for(10)
