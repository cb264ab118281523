import json

import pytest

from tests.helpers.model_server import error, in_turn
from tests.helpers.server import Server

pytestmark = pytest.mark.long

SCRIPT = [{"user": "one", "scorers": [{"type": "includes", "value": "1:one"}]}, "two"]
CASES = [{"id": f"c{n}", "turns": [*SCRIPT, f"c{n}"], "expected": f"5:c{n}"} for n in range(2)]
COUNTS = "def answer(messages):\n    return f\"{len(messages)}:{messages[-1]['content']}\"\n"
SIMULATED = {"id": "s", "simulated_user": {"goal": "Get a refund", "knows": "Order 4812", "max_turns": 3}}


def counted(messages):
    return f"{len(messages)}:{messages[-1]['content']}"


def move(message, done=False):
    return json.dumps({"message": message, "done": done})


def said(run):
    return [message["content"] for message in run.result["trials"][0]["messages"]]


@pytest.mark.parametrize("kind", ["python", "command", "http", "model"])
def test_each_turn_gets_the_messages_so_far(project, model, kind):
    model.answer = lambda call: counted(call.messages)
    project.write("bot.py", "import app, json, sys; print(app.answer(json.load(sys.stdin)))")
    with Server(lambda request: counted(request.body["input"])) as service:
        given = {
            "python": "app:answer",
            "command": "python bot.py",
            "http": {"url": service.url},
            "model": "openai/m",
        }
        run = project.suite(CASES, COUNTS, target={kind: given[kind]}).run().exits(0)
    assert said(run) == ["one", "1:one", "two", "3:two", "c0", "5:c0"]
    assert run.result["scores"] == {"exact_match": 1, "turn1.includes": 1}
    assert run.result["trials"][0]["ended"] == "script"


def test_a_session_is_one_cleanroom_and_a_retry_starts_from_the_first_turn(project):
    command = """
        echo "$EVALGATE_SESSION" >> "$EVALGATE_ROOT/sessions"; echo x >> turns
        [ $(wc -l < "$EVALGATE_ROOT/sessions") != 2 ] && wc -l < turns
    """
    cases = [{"turns": ["a", "b", "c"], "expected": "3"}]
    project.suite(cases, target={"command": command, "isolation": "cleanroom"}, retries=1).run().exits(0)
    sessions = project.lines("sessions")
    assert [sessions.count(each) for each in sessions] == [2, 2, 3, 3, 3]


def test_the_session_does_not_spoil_replay(project, model):
    target = {"model": "openai/m", "system": "Session {{ session }}"}
    project.suite([{"turns": ["a", "b"], "expected": "b"}], target=target)
    assert [project.run().exits(0).stats["live_calls"] for _ in range(2)] == [2, 0]


def test_the_timeout_is_for_each_turn(project):
    app = "import time\ndef answer(messages, case):\n    time.sleep(0.5)\n    return case['turn']"
    project.suite([{"turns": list("abcde"), "expected": "5"}], app, timeout=2).run().exits(0)


def test_a_failed_turn_is_named(project):
    app = "def answer(messages):\n    return 1 / (len(messages) - 3)"
    run = project.suite(CASES[:1], app).run().exits(1)
    assert "turn 2" in run.result["error"]


def test_judges_see_the_dialogue_and_tool_calls_all_turns(project, model):
    app = "def answer(messages):\n    return {'output': 'ok', 'tool_calls': [messages[-1]['content']]}"
    scorers = [
        {"type": "tool_calls", "calls": ["look", "pay"], "ordered": True, "max_calls": 2},
        {"type": "correctness"},
    ]
    cases = [{"turns": ["look", "pay"], "rubric": "Looks first"}]
    assert project.suite(cases, app, scorers=scorers, judge="openai/j").run().exits(0).result["score"] == 1
    [call] = model.take_calls()
    assert "look" in call.prompt
    assert "pay" in call.prompt


def test_the_comment_shows_the_dialogue_from_the_turn_that_differs(project):
    project.suite(CASES[:1], COUNTS, gate={"max_regression": 0}).run(out="base").exits(0)
    project.write("app.py", COUNTS.replace("len(messages)", "min(len(messages), 2)"))
    shown = project.run("--baseline", "base").exits(1).summary
    before, after = shown.partition("Before, from turn 2")[2].split("After, from turn 2")
    assert ("3:two" in before, "2:two" in after, "1:one" in before + after) == (True, True, False)


@pytest.mark.parametrize(
    ("moves", "dialogue", "ended"),
    [
        ([move("a"), move("yes", True)], ["a", "1:a", "yes", "3:yes"], "user"),
        ([move("a"), move("", True)], ["a", "1:a"], "user"),
        ([move("a")], ["a", "1:a", "a", "3:a", "a", "5:a"], "max_turns"),
    ],
)
def test_a_simulated_user_goes_on_to_an_end_and_is_replayed(project, model, moves, dialogue, ended):
    model.answer = in_turn(*moves)
    case = SIMULATED | {"expected": dialogue[-1], "rubric": "The secret rubric"}
    run = project.suite([case], COUNTS, simulator="openai/s").run().exits(0)
    assert (said(run), run.result["trials"][0]["ended"]) == (dialogue, ended)
    assert all("4812" in call.prompt and "secret" not in str(call.body) for call in model.take_calls())
    assert project.run().exits(0).stats["live_calls"] == 0


def test_max_turns_counts_the_script_and_check_counts_the_calls(project, model):
    model.answer = lambda call: move("more") if call.body["model"] == "s" else "ok"
    case = SIMULATED | {"turns": ["a", "b"], "expected": "ok"}
    project.suite([case], target={"model": "openai/m"}, simulator="openai/s")
    project.evalgate("check").exits(0, "without replay: 4")
    assert said(project.run().exits(0))[::2] == ["a", "b", "more"]
    assert len(model.take_calls()) == 4


@pytest.mark.parametrize("failure", ["I am no JSON", error(400)])
def test_a_simulators_failure_is_no_regression(project, model, failure):
    model.answer = lambda call: move("a", True)
    project.suite([SIMULATED | {"expected": "1:a"}], COUNTS, simulator="openai/s", gate={"max_regression": 0})
    project.run(out="base").exits(0)
    model.answer = lambda call: failure
    run = project.run("--baseline", "base", "--set", "cache=off")
    assert run.code != 0
    assert "max_regression" not in run.rules or run.code == 3
    assert run.result["trials"][0]["fault"] == "unjudged"


def test_another_simulator_makes_another_case(project, model):
    model.answer = lambda call: move("a", True)
    project.suite([SIMULATED | {"expected": "1:a"}], COUNTS, simulator="openai/s")
    assert (
        project.run().result["fingerprint"]
        != project.run("--set", "simulator=openai/t").result["fingerprint"]
    )
    project.suite([SIMULATED | {"expected": "1:a"}], COUNTS).run().exits(2, "simulator")


def test_shards_give_the_report_of_one_run(project):
    whole = project.suite(CASES, COUNTS).run(out="whole").exits(0)
    for shard in (1, 2):
        project.run("--shard", f"{shard}/2", out=f"shards/{shard}").exits(0)
    assert project.evalgate("gate", "shards", out="merged").exits(0).report == whole.report


@pytest.mark.slow
def test_a_cluster_holds_the_same_conversations(project, model):
    model.answer = lambda call: move("a", True)
    project.suite([*CASES, SIMULATED | {"expected": "1:a"}], COUNTS, simulator="openai/s")
    local = project.run(out="local").exits(0)
    assert project.finish(project.start("run", "--set", "executor=ray")).exits(0).report == local.report


def test_mt_bench_loads_as_it_is(project, model, data):
    model.answer = lambda call: f"Reply to {call.prompt[:20]}"
    scorers = [{"type": "regex", "pattern": "Reply"}]
    project.suite(str(data / "mt-bench/cases.jsonl"), target={"model": "openai/m"}, scorers=scorers)
    project.evalgate("check").exits(0, "80 cases", "without replay: 160")
    assert [project.run().exits(0).stats["live_calls"] for _ in range(2)] == [160, 0]
    second = [call.messages for call in model.take_calls() if len(call.messages) == 3]
    assert len(second) == 80
    assert all(reply["content"] == f"Reply to {first['content'][:20]}" for first, reply, _ in second)


@pytest.mark.parametrize(
    ("case", "phrase"),
    [
        ({"turns": "Hello"}, "should be a list"),
        ({"turns": [{"assistant": "Hi"}]}, "not the user's"),
        ({"turns": [{"user": "Hi", "scorer": []}]}, "scorers"),
        ({"simulated_user": {"knows": "x"}}, "needs a `goal`"),
    ],
)
def test_a_bad_conversation_is_refused_with_its_line(project, case, phrase):
    project.suite([case | {"expected": "x"}]).run().exits(2, "cases.jsonl:1", phrase)
