import filecmp
import json
import random
import re
import textwrap
import time

import pytest

from tests.helpers.agents import PLAIN_AGENT, RECORDED
from tests.helpers.model_server import Says, error, in_turn
from tests.helpers.project import numbered

pytestmark = pytest.mark.long


def shop_assistant(call):
    order, done = re.search(r"A\d+", call.prompt)[0], sum(m["role"] == "tool" for m in call.messages)
    steps = ["order_status", "refund_order"] if "refund" in call.prompt else ["order_status"]
    if done < len(steps):
        return Says(calls=[(steps[done], {"order": order})])
    return f"{random.choice([order, order, 'It'])} is handled, reference {random.random()}."


def test_the_example_agent_replays_and_pays_only_for_what_changed(project, model):
    model.answer = shop_assistant
    project.copy_example("agent")
    first, second = (project.run("--set", "max_repeats=1", out=name).exits(0) for name in "ab")
    assert (first.stats["live_calls"], second.stats["live_calls"]) == (84, 0)
    assert first.report["by_scorer"]["tool_calls"] == 1
    assert all(first.text(name) == second.text(name) for name in ("report.json", "outputs.txt"))
    assert len(filecmp.dircmp(first.folder / "cases", second.folder / "cases").same_files) == 40
    model.take_calls()
    project.edit("agent.py", "only after", "as soon as")
    project.run("--set", "max_repeats=1", "--baseline", "a")
    assert {call.prompt for call in model.take_calls()} == {
        f"Please refund order A1{n}0." for n in (1, 2, 3, 4)
    }


def test_every_api_passes_through_streamed_or_not(project, model):
    app = """
        import anthropic, openai
        a, o = anthropic.Anthropic(), openai.OpenAI()
        def answer(text):
            chat = {"model": "m", "messages": [{"role": "user", "content": text}]}
            with a.messages.stream(max_tokens=9, **chat) as stream:
                streamed = stream.get_final_text()
            chunks = list(o.chat.completions.create(stream=True, **chat))
            return [
                a.messages.create(max_tokens=9, **chat).content[0].text,
                streamed,
                o.chat.completions.create(**chat).choices[0].message.content,
                "".join(chunk.choices[0].delta.content or "" for chunk in chunks),
                o.responses.create(model="m", input=text).output_text,
                list(o.responses.create(model="m", input=text, stream=True))[-1].response.output_text,
                o.embeddings.create(model="e", input=text).data[0].embedding,
            ]
    """
    model.answer = lambda call: Says("hi", [("look", {"at": 1})])
    live = project.suite(app=app, target=RECORDED).run().result
    assert (live["output"], live["tool_calls"]) == (
        ["hi"] * 6 + [[0.5, 0.25]],
        [{"name": "look", "arguments": {"at": 1}}] * 6,
    )
    del project.env["OPENAI_API_KEY"], project.env["ANTHROPIC_API_KEY"]
    assert (project.run().result, len(model.requests)) == (live, 7)


def test_identical_calls_within_a_case_stay_apart(project, model):
    model.answer = in_turn("one", "two", "three")
    project.suite(app=PLAIN_AGENT + "    def answer(text): return [ask(text), ask(text)]", target=RECORDED)
    assert [project.run().result["output"] for _ in range(2)] == [["one", "two"]] * 2


def test_curl_is_replayed(project, model, program):
    program("curl")
    body = json.dumps({"model": "m", "messages": [{"role": "user", "content": "c0"}]})
    target = {"command": f"curl -s \"$OPENAI_BASE_URL/chat/completions\" -d '{body}'", "record": True}
    project.suite(target=target, scorers=[{"type": "includes"}])
    assert [project.run().exits(0).stats["live_calls"] for _ in range(2)] == [1, 0]


def test_an_outage_skips_the_case_however_the_agent_wraps_it(project, model):
    model.answer = lambda call: error(503)
    app = (
        PLAIN_AGENT
        + "    def answer(text):\n        try: return ask(text)\n        except Exception: return 'Sorry.'"
    )
    run = project.suite(app=app, target=RECORDED, providers={"openai": {"max_wait": 0}}).run().exits(3)
    assert run.statuses == ["skipped"]


def test_only_this_runs_workers_and_providers_are_served(project, model):
    app = (
        PLAIN_AGENT
        + """
    def answer(text):
        token = BASE.split("/")[3]
        codes = [BASE.split("/")[2].split(":")[0]]
        for base in (BASE.replace(token, "guess"), BASE.replace("OPENAI", "OTHER"), BASE + "/%2e%2e"):
            try: ask(text, url=base + "/chat/completions")
            except urllib.error.HTTPError as error: codes.append(error.code)
        return codes
    """
    )
    run = project.suite(app=app, target=RECORDED).run().exits(1, "`record` saw no model call")
    assert (run.result["output"], model.requests) == (["127.0.0.1", 403, 404, 404], [])


@pytest.mark.parametrize("isolation", ["none", "cleanroom"])
def test_each_call_is_in_its_own_cases_transcript(project, model, isolation):
    app = (
        PLAIN_AGENT
        + "    def answer(text, at=os.getcwd()): return ask(f'{text} {at} {os.getcwd()}').split()[0]"
    )
    project.suite(numbered(12), app, target=RECORDED | {"isolation": isolation}, concurrency=3)
    run = project.run().exits(0)
    for n in range(12):
        [[call]] = json.loads(next(run.folder.glob(f"cases/c{n}-*.transcript.json")).read_text())
        assert call["reply"]["text"].startswith(f"c{n} ")
    assert project.run().stats["live_calls"] == 0


@pytest.mark.slow
def test_real_transcripts_yield_every_tool_call_on_its_case(project, model, data):
    rows = [json.loads(line) for line in (data / "tau-airline/transcripts.jsonl").read_text().splitlines()]
    turns = {f"{r['id']}/{r['trial']}": [m for m in r["messages"] if m["role"] == "assistant"] for r in rows}

    def calls_of(message):
        functions = (call["function"] for call in message.get("tool_calls") or ())
        return [(function["name"], json.loads(function["arguments"])) for function in functions]

    def play(call):
        name, turn = call.prompt.split()
        return Says(turns[name][int(turn)].get("content"), calls_of(turns[name][int(turn)]))

    model.answer = play
    cases = [{"id": name, "input": {"name": name, "turns": len(said)}} for name, said in turns.items()]
    app = PLAIN_AGENT + "    def answer(x): return [ask(f\"{x['name']} {n}\") for n in range(x['turns'])]"
    results = (
        project.suite(cases, app, target=RECORDED, scorers=[{"type": "tool_calls", "max_calls": 99}])
        .run()
        .results
    )
    found = {r["id"]: [(call["name"], call["arguments"]) for call in r["tool_calls"]] for r in results}
    assert found == {name: [call for turn in said for call in calls_of(turn)] for name, said in turns.items()}
    assert sum(map(len, found.values())) == 1164


def test_an_agent_that_gives_up_during_an_outage_is_skipped(project, model):
    model.answer = lambda call: error(429, headers={"Retry-After": 30})
    app = "import socket; socket.setdefaulttimeout(1)\n" + textwrap.dedent(PLAIN_AGENT) + "answer = ask"
    assert project.suite(app=app, target=RECORDED).run().exits(3).statuses == ["skipped"]


def test_an_agent_that_gives_up_after_an_outage_sent_as_a_200_is_skipped(project, model):
    model.answer = in_turn("warm", error(200, "Overloaded", code=503))
    app = """
    import socket
    def answer(text):
        ask("warm up")
        socket.setdefaulttimeout(0.35)  # Ends within the first backoff.
        return ask(text)
    """
    run = project.suite(app=PLAIN_AGENT + app, target=RECORDED).run()
    assert run.exits(3).statuses == ["skipped"]


def test_a_rerun_does_not_get_a_slow_agent_under_its_timeout(project, model):
    model.answer = lambda call: time.sleep(0.8) or call.prompt
    app = PLAIN_AGENT + "    def answer(text): return ask(ask(ask(text)))"
    project.suite(app=app, target=RECORDED, timeout=2)
    assert all("timed out" in project.run().exits(1).result["error"] for _ in range(3))
